"""What was fitted, in a line."""

from parsubset.design.design import Design
from parsubset.report.text import count, printable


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
    return printable(f"{response.name} ({'; '.join(details)})" if details else response.name)


def heading_of(design: Design, method: str) -> str:
    """What was done, to how much data."""
    candidates = count(design.encoding.candidates, "candidate")
    text = f"{method} for {subject(design)}: {candidates}, {count(design.n, 'row')}"
    if design.dropped:
        text += f" ({design.dropped:,} more dropped for missing values)"
    return text
