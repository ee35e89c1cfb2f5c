"""One HTML page that needs nothing else: no script, no font and no other file."""

import base64
import html
import io
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import matplotlib
from matplotlib.figure import Figure

from parsubset.report.axes import PLAIN_NUMBERS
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
tbody { border-bottom: 1px solid #444 }
tbody tr:not(.level) { border-top: 1px solid #e4e4e4 }
.term td:first-child { font-weight: 600 }
.level td:first-child { padding-left: 1.6rem }
tr, figure { break-inside: avoid }
figure { display: inline-block; vertical-align: top; margin: 0.8rem 0; max-width: 100% }
figcaption { font-size: 0.86rem; color: #444; width: 0; min-width: 95% }
img { display: block; max-width: 100% }
.table { overflow-x: auto }
code { overflow-wrap: anywhere }
.warning { border-left: 4px solid #c0392b; background: #fdf0ee; padding: 0.1rem 0.9rem }
@media print { body { margin: 0; max-width: none; font-size: 10.5pt } img { max-height: 23cm }
  table { font-size: 8.5pt } .table { overflow: visible } }
"""
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>{style}</style>
</head>
<body>
<h1>{title}</h1>
{body}
</body>
</html>
"""
# The browser draws the letters, since it has fonts for every script. The salt keeps a page the
# same from run to run.
SVG_SETTINGS: Any = {"svg.fonttype": "none", "svg.hashsalt": "parsubset"}
NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])


class Row(NamedTuple):
    label: str
    cells: dict[str, str]  # by heading
    kind: str = ""  # a "term", or a "level" under one


class Document:
    """Every text that is added is escaped."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._parts: list[str] = []

    def section(self, title: str) -> None:
        self._parts.append(f"<h2>{html.escape(title)}</h2>")

    def say(self, *texts: str) -> None:
        self._parts.append(paragraphs(texts))

    def note(self, *texts: str) -> None:
        """Without the backticks that set off a name in a terminal."""
        self.say(*(text.replace("`", "") for text in texts))

    def warn(self, text: str) -> None:
        self._parts.append(f'<div class="warning">{paragraphs([text])}</div>')

    def code(self, text: str) -> None:
        self._parts.append(f"<p><code>{html.escape(text)}</code></p>")

    def table(self, columns: Columns) -> None:
        self._parts.append(f'<div class="table">{table_html(columns)}</div>')

    def outline(self, rows: Sequence[Row], headings: Sequence[str]) -> None:
        """A table without the columns that are empty."""
        columns = {name: [row.cells.get(name, "") for row in rows] for name in headings}
        columns = {name: cells for name, cells in columns.items() if any(cells)}
        labels, _, kinds = zip(*rows, strict=True)
        self._parts.append(f'<div class="table">{table_html({"": labels} | columns, kinds)}</div>')

    def figure(
        self, draw: Callable[..., Any], caption: str, size: tuple[float, float] = (7.5, 4.0)
    ) -> None:
        """Add what `draw(ax=...)` draws, as an image, in which nothing can run."""
        figure = Figure(size, layout="constrained")
        image = io.BytesIO()
        with matplotlib.rc_context(SVG_SETTINGS | PLAIN_NUMBERS), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            draw(ax=figure.subplots())
            figure.savefig(image, format="svg", metadata=NO_METADATA)
        source = "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
        caption = html.escape(caption)
        self._parts.append(
            f'<figure><img alt="{caption}" src="{source}">'
            f"<figcaption>{caption}</figcaption></figure>"
        )

    def html(self) -> str:
        title = html.escape(self._title)
        return PAGE.format(policy=POLICY, title=title, style=STYLE, body="\n".join(self._parts))
