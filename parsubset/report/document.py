"""One HTML page that needs nothing else: no script, no font and no other file."""

import base64
import html
import io
from collections.abc import Callable, Sequence
from typing import Any

from matplotlib.figure import Figure

from parsubset.report.page import Columns, paragraphs, table_html

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1a1a1a; max-width: 54rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: break-word }
h1 { font-size: 1.6rem; line-height: 1.25 }
h2 { font-size: 1.2rem; margin-top: 2.2rem; border-bottom: 1px solid #ccc; break-after: avoid }
table { border-collapse: collapse; margin: 1rem 0; font-size: 0.86rem;
  font-variant-numeric: tabular-nums }
th, td { padding: 0.2rem 0.55rem; text-align: right; vertical-align: top; white-space: nowrap }
th[style], td[style] { white-space: normal; overflow-wrap: anywhere; min-width: 7rem }
thead th { border-bottom: 1px solid #444 }
tbody tr:nth-child(even) { background: #f4f4f4 }
tr, img { break-inside: avoid }
img { display: block; max-width: 100%; margin: 1rem 0 }
code { overflow-wrap: anywhere }
.warning { border-left: 4px solid #c0392b; background: #fdf0ee; padding: 0.1rem 0.9rem }
@media print { body { margin: 0; max-width: none; font-size: 10.5pt } img { max-height: 23cm } }
"""
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class Document:
    """Every text that is added is escaped."""

    def __init__(self, title: str) -> None:
        self._title = html.escape(title)
        self._parts = [f"<h1>{self._title}</h1>"]

    def section(self, title: str) -> None:
        self._parts.append(f"<h2>{html.escape(title)}</h2>")

    def say(self, *texts: str) -> None:
        self._parts.append(paragraphs(texts))

    def warn(self, texts: Sequence[str]) -> None:
        self._parts.append(f'<div class="warning">{paragraphs(texts)}</div>')

    def code(self, text: str) -> None:
        self._parts.append(f"<p><code>{html.escape(text)}</code></p>")

    def table(self, columns: Columns) -> None:
        self._parts.append(table_html(columns))

    def figure(
        self, draw: Callable[..., Any], caption: str, size: tuple[float, float] = (7.0, 4.0)
    ) -> None:
        """Add what `draw(ax=...)` draws, as an image, in which nothing can run."""
        figure, image = Figure(size, layout="constrained"), io.BytesIO()
        draw(ax=figure.subplots())
        figure.savefig(
            image, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
        )
        source = f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
        self._parts.append(f'<img alt="{html.escape(caption)}" src="{source}">')

    def html(self) -> str:
        head = (
            f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{POLICY}">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f'<link rel="icon" href="data:,"><title>{self._title}</title><style>{STYLE}</style>'
        )
        body = "\n".join(self._parts)
        return f'<!DOCTYPE html>\n<html lang="en"><head>{head}</head>\n<body>\n{body}\n</body></html>\n'
