"""Results go to standard output or to files, and notices to standard error."""

import io
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

from parsubset.errors import InputError
from parsubset.io.atomic import write_atomically
from parsubset.report.spelling import legible
from parsubset.report.text import printable

FAILED, BAD_INPUT, STOPPED, INTERRUPTED = 1, 2, 3, 130
PLOT_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg", "eps")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")  # a spreadsheet would run such a cell


def notice(text: str) -> None:
    """Tell the user something, with any control characters from the data spelled out."""
    click.echo(legible("\n".join(map(printable, text.split("\n"))), sys.stderr), err=True)


def check_outputs(inputs: Iterable[Path | None], **outputs: Path | None) -> None:
    """Refuse, before any work, a path that cannot be written or is another file of this run."""
    taken = [(path, "an input") for path in inputs if path is not None]
    for option, path in outputs.items():
        if path is None:
            continue
        if option == "plot" and path.suffix.lower()[1:] not in PLOT_FORMATS:
            raise InputError(f"--plot '{path}' must end in one of .{', .'.join(PLOT_FORMATS)}")
        may_be_finished = option == "checkpoint" and os.path.isfile(path)  # and so only be read
        if not may_be_finished and (fault := _unwritable(path)):
            raise InputError(f"cannot write --{option} '{path}': {fault}")
        for other, role in taken:
            both_exist = path.exists() and other.exists()
            if path.samefile(other) if both_exist else path.resolve() == other.resolve():
                raise InputError(f"--{option} '{path}' would overwrite {role}; name another file")
        taken.append((path, f"the file of --{option}"))


def as_csv(frame: Any, index: bool = False) -> bytes:
    """A frame as CSV with every digit, in which users' text stays text in a spreadsheet."""
    frame = frame.rename(columns=_cell, index=_cell if index else None)
    for j, dtype in enumerate(frame.dtypes):
        if dtype.kind in "OU":
            frame.isetitem(j, frame.iloc[:, j].map(_cell))
    return frame.to_csv(index=index, na_rep="NaN", lineterminator="\n").encode()


def flat(frame: Any) -> Any:
    """With a named index as its first column."""
    return frame.reset_index(allow_duplicates=True) if frame.index.name else frame


def print_text(text: object) -> None:
    write(legible(f"{text}\n", sys.stdout).encode(sys.stdout.encoding or "utf-8"))


def print_found(found: Any, frame: Any, form: str) -> None:
    """Its readable page; or the frame as CSV, with the page's heading and notes as a notice."""
    if form == "csv":
        write(as_csv(frame))
        notice(found._page().remarks())
    else:
        print_text(found)


def write(content: bytes) -> None:
    """To standard output, all of it. An unbuffered stream would take a part and say nothing."""
    sys.stdout.flush()
    stream = getattr(sys.stdout.buffer, "raw", sys.stdout.buffer)
    left = memoryview(content)
    while left:
        left = left[stream.write(left) or 0 :]


def save_plot(draw: Callable[[], Any], path: Path) -> None:
    """Write the figure of the axes that `draw` returns, without opening a window."""
    import matplotlib

    matplotlib.use("agg")
    from matplotlib import pyplot

    figure = draw().figure
    image = io.BytesIO()
    figure.savefig(image, format=path.suffix.lower()[1:], dpi=150)
    pyplot.close(figure)
    write_atomically(path, image.getvalue())


def _unwritable(path: Path) -> str | None:
    if os.path.isdir(path):
        return "it is a folder"
    if os.path.exists(path) and not os.access(path, os.W_OK):
        return "it is read-only"
    if os.path.exists(path) and not os.path.isfile(path):
        return None  # a pipe or a device
    folder = Path(os.path.realpath(path)).parent
    if not folder.is_dir():
        return "its folder does not exist"
    return None if os.access(folder, os.W_OK | os.X_OK) else "its folder is read-only"


def _cell(value: Any) -> Any:
    text = " + ".join(value) if isinstance(value, tuple) else value
    if isinstance(text, str) and (text.startswith(FORMULA_STARTS) or text.lstrip()[:1] == "="):
        return "'" + text
    return text
