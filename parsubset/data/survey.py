"""Learn from the rows what each variable is: a number, a factor and its levels, or a basis."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from parsubset.arrays import Bools, Ints
from parsubset.data.blocks import Block, Roles, Source
from parsubset.data.table import MAX_LEVELS, Table, leave_out
from parsubset.data.variables import Variable, quoted
from parsubset.errors import InputError
from parsubset.io.messages import listed, warn
from parsubset.io.notation import POSSIBLE_GAPS, as_number, if_a_gap

FEW_LEVELS = 10  # up to this many values are taken for levels, however rare each is
MAX_CODES = 20  # more distinct whole numbers than this, stored as text, may well be measurements
# Codes this short may differ by case alone, as Aa and AA do, unless one is this much rarer.
CODE_LENGTH, RARE = 2, 20
QUANTITY = re.compile(r"\W{0,3}\d[\d.,'\s]{0,30}\D{0,12}|\d+[-/.]\w+[-/.]\d.*")


class Fields(NamedTuple):
    """A variable, with the names and numbers of the fields that a term may take from it."""

    variable: Variable
    full: dict[str, int]
    reduced: dict[str, int] | None = None  # beside an intercept, if the full set spans one


class Counts(NamedTuple):
    """How often each value occurs. Past the limit on levels, further values are not noted."""

    given: Counter[Any]
    kept: Counter[Any]  # in complete rows


def learn_transforms(variables: Sequence[Variable], source: Source, roles: Roles) -> None:
    """Fill the state of expressions such as `scale(x)`, which need their columns whole."""
    learners = [(v, e) for v in variables if (e := v.expression) and e.learns(source.head.x)]
    # Which rows are fitted may itself depend on what an expression learns.
    first = [(v, e) for v, e in learners if e.handles_gaps or not e.learns_from_fitted_rows]
    later = [(v, e) for v, e in learners if e.learns_from_fitted_rows]
    for some, rows in (first, Roles((), (), roles.weights)), (later, roles):
        if names := list(dict.fromkeys(name for variable, _ in some for name in variable.inputs)):
            parts, keep = zip(
                *source.fold(partial(_gather, rows, names), list.__add__), strict=True
            )
            table = Table.stack(parts, parts[0]).take(np.concatenate(keep))
            for variable, expression in some if table.size else ():
                expression.learn(table, variable.state)


def survey(variables: Sequence[Variable], source: Source, roles: Roles) -> dict[str, Fields]:
    """The fields of those variables that prove to be more than a column of numbers."""
    computed = [v for v in variables if (e := v.expression) and not e.is_factor]
    counted = [v for v in variables if (e := v.expression) is None or e.is_factor]
    found = source.fold(partial(_bases, roles, computed), _first_found) if computed else {}
    totals = source.fold(partial(_count, roles, counted), _add) if counted else []
    no_rows = source.head.x.take(np.zeros(source.head.x.size, bool))
    for variable, counts in zip(counted, totals, strict=True):
        given = variable.cells(no_rows).dtype if counts.kept else None
        order = given.categories.tolist() if isinstance(given, pd.CategoricalDtype) else None
        if variable.expression or order is not None or _is_factor(variable, counts.given, source):
            found[variable.label] = _factor(variable, counts.kept, order, source.head.x)
    return found


def _bases(roles: Roles, variables: list[Variable], block: Block) -> dict[str, Fields]:
    table, found = block.complete(roles).x, {}
    for variable in variables:
        if table.size and (expression := variable.expression):
            basis = expression.numbers(table, variable.state)
            full = {variable.label + suffix: j for j, suffix in enumerate(basis.suffixes)}
            reduced = dict(islice(full.items(), 1, None)) if basis.spans_intercept else None
            found[variable.label] = Fields(variable, full, reduced)
    return found


def _first_found(one: Any, other: Any) -> Any:
    return one or other


def _gather(roles: Roles, names: list[str], block: Block) -> list[tuple[Table, Bools]]:
    frame = pd.DataFrame({name: block.x.cells(name).array.copy() for name in names})
    return [(Table(frame), block.complete(roles).keep)]


def _count(roles: Roles, variables: list[Variable], block: Block) -> list[Counts]:
    complete = block.complete(roles).x
    return [
        Counts(
            Counter() if variable.expression else _tally(*variable.factorized(block.x)),
            _tally(*variable.factorized(complete)) if complete.size else Counter(),
        )
        for variable in variables
    ]


def _tally(codes: Ints, values: list[Any]) -> Counter[Any]:
    counts = np.bincount(codes + 1)[1 : MAX_LEVELS + 2].tolist()
    return Counter(dict(zip(values, counts, strict=False)))


def _add(one: list[Counts], other: list[Counts]) -> list[Counts]:
    def capped(counts: Counter[Any]) -> Counter[Any]:
        return Counter(dict(islice(counts.items(), MAX_LEVELS + 1)))

    pairs = zip(one, other, strict=True)
    return [Counts(capped(a.given + b.given), capped(a.kept + b.kept)) for a, b in pairs]


def _is_factor(variable: Variable, counts: Counter[Any], source: Source) -> bool:
    """Whether a column of text is a factor. Stray text and identifiers are errors."""
    name, cells = variable.label, counts.total()
    if not any(isinstance(value, str) for value in counts):
        return False  # numbers kept as objects; anything else is named when it is encoded
    numbers = {value: number for value in counts if (number := as_number(value)) is not None}
    as_factor = f"if it is a factor, make it categorical or write C({quoted(name)}) in a formula"
    if 2 * len(numbers) > len(counts) or 2 * sum(counts[value] for value in numbers) >= cells:
        source.fold(partial(_read_numbers, name), _first_found)  # names the first stray cell
        if not all(isinstance(value, str) for value in counts):
            return False
        if len(counts) > MAX_CODES or not all(map(float.is_integer, numbers.values())):
            raise InputError(
                f"column {name!r} holds numbers stored as text ({listed(counts, 3)}); convert it "
                f"with pandas.to_numeric, or {leave_out(name)}; {as_factor}"
            )
    many, examples = len(counts) > FEW_LEVELS, listed(islice(counts, 3))
    if many and 2 * sum(bool(QUANTITY.fullmatch(str(value))) for value in counts) > len(counts):
        raise InputError(
            f"column {name!r} holds dates, or numbers with units or other marks ({examples}); "
            "make them plain numbers (--thousands and --decimal name a file's marks), or "
            f"{leave_out(name)}; {as_factor}"
        )
    if len(counts) == cells > 2 or (many and 2 * len(counts) > cells):
        raise InputError(
            f"column {name!r} looks like identifiers: its text differs in most rows ({examples}); "
            f"{leave_out(name)}; {as_factor}"
        )
    spellings: dict[str, Any] = {}
    for value, count in counts.most_common():
        word = _as_it_looks(str(value))
        usual = spellings.setdefault(word, value)
        if usual != value and (len(word) > CODE_LENGTH or RARE * count < counts[usual]):
            raise InputError(
                f"column {name!r} has both {usual!r} and {value!r}; spell them alike, or if they "
                f"differ, make it categorical or write C({quoted(name)}) in a formula"
            )
    if "+" not in counts and (marks := POSSIBLE_GAPS.intersection(counts)):  # + and - are levels
        mark = min(marks)
        warn(f"column {name!r} has {mark!r}, which is taken for a level; {if_a_gap(name, mark)}")
    return True


def _as_it_looks(text: str) -> str:
    """Without what makes two spellings of one level differ."""
    visible = "".join(filter(str.isprintable, unicodedata.normalize("NFKC", text)))
    return visible.strip().rstrip(".").casefold()


def _read_numbers(name: str, block: Block) -> None:
    block.x.numbers([name], optional=True)


def _factor(variable: Variable, seen: Counter[Any], order: list[Any] | None, head: Table) -> Fields:
    label, expression = variable.label, variable.expression
    if len(seen) > MAX_LEVELS:
        raise InputError(
            f"{label!r} has more than {MAX_LEVELS:,} levels, the limit for a factor; merge some, "
            f"or {leave_out(variable.inputs[0])}"
        )
    contrasts = expression.contrasts(head) if expression else None
    if order is None or not set(order) >= set(seen):
        order = sorted(seen, key=lambda v: (0, v) if isinstance(v, int | float) else (1, str(v)))
    # A file's blocks may give one level both as text and as a number.
    spelled = {as_number(value) for value in seen if isinstance(value, str)}
    used = (value for value in order if value in seen and value not in spelled)
    if spelled:
        used = (int(v) if isinstance(v, float) and v.is_integer() else v for v in used)
    values = list({str(value): value for value in used}.values())
    variable = replace(variable, levels=tuple(map(str, values)))
    full = {f"{label}[{value}]": number for number, value in enumerate(values)}
    if contrasts is None or len(values) < 2:
        dummies = {f"{label}[T.{value}]": number for number, value in enumerate(values) if number}
        return Fields(variable, full, dummies)
    try:
        coding = contrasts.get_coding_matrix(values)
    except (ValueError, TypeError) as error:
        raise InputError(f"cannot code {label!r}: {error}") from error
    pattern = contrasts.get_factor_format(values)
    names = (pattern.format(name=label, field=column) for column in coding.columns)
    variable = replace(variable, contrasts=tuple(map(tuple, coding.to_numpy(float).T.tolist())))
    return Fields(variable, full, {name: len(values) + j for j, name in enumerate(names)})
