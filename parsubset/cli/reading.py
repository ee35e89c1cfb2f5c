"""From a command's options to the arguments of the Python interface.

Each function removes the options that it uses from the dict that it is given.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import click

import parsubset
from parsubset.cli.options import FILE_OPTIONS, word_or_number
from parsubset.cli.output import notice
from parsubset.options.declare import declared
from parsubset.options.kinds import NameLists, NameMap, Names, Ranges, Signs
from parsubset.options.subsets import BestSubsets

LARGE_FILE = 2**25  # bytes; a larger file is read in blocks where the method allows
IDENTIFIER = re.compile(r"(?i:(.*[\W_])?id)|.*[a-z]I[dD]")
MOST_IDENTIFIERS = 5
COLUMN_AND_MARK = re.compile(r"(.*[^<>!=])=(.*)")  # either may hold a comparison, such as <=5
CLUSTER_OPTIONS = ("cluster", "scheduler_file", "address")


def given(options: dict[str, Any], *names: str) -> dict[str, Any]:
    """Those of these options that the user gave, so that the defaults stay the library's."""
    values = {name: options.pop(name, None) for name in names}
    return {name: value for name, value in values.items() if value is not None and value != ()}


def read_file(path: Path, options: dict[str, Any], **more: Any) -> Any:
    stated = given(options, *FILE_OPTIONS)
    stated["missing"] = _marks(stated.get("missing", ()), stated.get("decimal"))
    return parsubset.read_table(path, **stated, **more)


def read_problem(options: dict[str, Any], blocks: bool = False) -> tuple[Any, Any, dict[str, Any]]:
    """X, y and the keywords that name columns. With `blocks`, a large file is not loaded."""
    path = options.pop("file")
    target = options.pop("target")
    formula = options.pop("formula")
    if (target is None) == (formula is None):
        raise click.UsageError("give the response with either --target or --formula")
    in_blocks = blocks and path.is_file() and path.stat().st_size > LARGE_FILE
    table = read_file(path, options, in_blocks=in_blocks)
    columns = set(table.columns)
    keywords = _constraints(options, columns)
    if formula is not None:
        return formula, None, keywords | {"data": table}
    responses = _names([target], columns)
    if options.get("family") not in (None, "gaussian") and len(responses) > 1:
        target = list(map(str, responses))
    return table, target, keywords


def mention_identifiers(names: Iterable[str]) -> None:
    """Numbers may be identifiers too, but only their name can hint at it."""
    for name in islice(filter(IDENTIFIER.fullmatch, names), MOST_IDENTIFIERS):
        notice(f"Note: {name!r} is a candidate. If it only identifies rows, --exclude drops it.")


@contextmanager
def workers(options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The keyword `client`, while the cluster that was asked for is up."""
    if not (where := given(options, *CLUSTER_OPTIONS)):
        yield {}
        return
    with parsubset.cluster(where.pop("cluster", None), **where) as client:
        yield {"client": client}


def _marks(texts: Iterable[str], decimal: str | None) -> dict[str | None, list[str]]:
    """Each --missing, by column. Under None are the marks for every column."""
    found: dict[str | None, list[str]] = {}
    for text in texts:
        match = COLUMN_AND_MARK.fullmatch(text)
        column, mark = (match[1].strip(), match[2].strip()) if match else (None, text)
        if column and decimal != "," and re.search(r"\d, ?-?\d", mark):
            raise click.UsageError(
                f"--missing takes one mark, not {mark!r}; repeat it for each, and write a decimal "
                "mark as a point"
            )
        found.setdefault(column, []).append(mark)
    return found


def _constraints(options: dict[str, Any], columns: Collection[str]) -> dict[str, Any]:
    """The options that list columns or terms, which can be split only once the file is read."""
    keywords: dict[str, Any] = {}
    for name, field in declared(BestSubsets).items():
        if not options.get(name):
            continue
        if isinstance(field.option, Names):
            keywords[name] = _names(options.pop(name), columns)
        elif isinstance(field.option, NameLists):
            keywords[name] = [_names([text], columns) for text in options.pop(name)]
        elif isinstance(field.option, NameMap):
            keywords[name] = _requirements(options.pop(name), columns)
        elif isinstance(field.option, Signs | Ranges):
            keywords[name] = _rule(name, options.pop(name), columns)
    return keywords


def _rule(option: str, texts: Sequence[str], columns: Collection[str]) -> Any:
    """One value for every column, or a value for some names. Signs may share a text."""
    is_sign = option == "signs"

    def value(text: str) -> Any:
        words = [word_or_number(word.strip() or "none") for word in text.split(",")]
        return words[0] if is_sign else tuple(None if word == "none" else word for word in words)

    pattern = r"\s*(.+?)\s*=\s*([+-]?1|[+-]|(?i:marginal))\s*(?:,|$)" if is_sign else r"(.+)=(.*)"
    if len(texts) == 1 and not re.search("[=,]" if is_sign else "=", texts[0]):
        return value(texts[0])
    if wrong := [text for text in texts if re.sub(pattern, "", text)]:
        example = "age=1,income=-1" if is_sign else "dose=0,2"
        raise click.UsageError(f"--{option} takes the form {example}, not {wrong[0]!r}")
    pairs = (pair for text in texts for pair in re.findall(pattern, text))
    return {name: value(text) for names, text in pairs for name in _names([names], columns)}


def _names(texts: Iterable[str], columns: Collection[str]) -> list[str | int]:
    """Split at commas, but not within brackets or a column's own name. A number is a position."""
    names: list[str] = []
    for text in texts:
        pieces = text.split(",")
        while pieces:
            heads = [",".join(pieces[: j + 1]).strip() for j in range(len(pieces))]
            known = [j for j, head in enumerate(heads) if head in columns]
            closed = (j for j, head in enumerate(heads) if _is_balanced(head))
            end = known[-1] if known else next(closed, 0)
            names.append(heads[end])
            del pieces[: end + 1]
    return [int(x) if x.isdecimal() and x not in columns else x for x in names if x]


def _requirements(texts: Iterable[str], columns: Collection[str]) -> dict[str, list[str | int]]:
    found: dict[str, list[str | int]] = {}
    for text in texts:
        signs = (match.start() for match in re.finditer("=", text))
        cut = next((place for place in signs if _is_balanced(text[:place])), None)
        if cut is None:
            raise click.UsageError(f"--requires takes TERM=A,B, such as 'I(x**2)=x', not {text!r}")
        found.setdefault(text[:cut].strip(), []).extend(_names([text[cut + 1 :]], columns))
    return found


def _is_balanced(text: str) -> bool:
    return text.count("(") + text.count("[") == text.count(")") + text.count("]")
