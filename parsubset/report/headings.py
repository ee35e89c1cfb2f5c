"""What was fitted, in a line."""

from typing import TYPE_CHECKING

from parsubset.design.design import Design
from parsubset.report.text import count, joined, printable

if TYPE_CHECKING:
    from parsubset.results.model import Model

MOST_GAPS = 6  # columns in a note


def subject(design: Design) -> str:
    """The response, with its family and its event."""
    response = design.response
    details = [] if design.family.linear else [design.family.name]
    details += [
        f"{name} {value:g}"
        for name, value in design.family.settings.items()
        if isinstance(value, float)
    ]
    if response.event is not None:
        details.append(f"the event is {response.event!r}")
    if response.sampling:
        details.append("sampling weights")
    elif response.weights and not design.family.logarithmic:
        details.append("weights as counts")
    details += [f"clustered by {one.label}" for one in response.clusters]
    return printable(f"{response.name} ({'; '.join(details)})" if details else response.name)


def heading_of(design: Design, method: str) -> str:
    """What was done, to how much data."""
    candidates = count(design.encoding.candidates, "candidate")
    text = f"{method} for {subject(design)}: {candidates}, {count(design.n, 'row')}"
    if design.dropped:
        text += f" ({design.dropped:,} more dropped for missing values)"
    return text


def gaps_note(design: Design, model: "Model | None", noun: str = "model") -> list[str]:
    """Which columns cost the rows that were dropped, and whether this model could use any."""
    if not (gaps := design.gaps.worst_first()):
        return []
    columns = joined([f"{name} ({rows:,})" for name, rows in gaps.items()], MOST_GAPS)
    text = f"Gaps cost {count(design.dropped, 'row')}: {columns}."
    if model is None:
        return [text]
    if not model.unused_rows:
        return [f"{text} The {noun} could use none of those."]
    return [f"{text} The {noun} could use {model.unused_rows:,} of those; `refit` does."]
