"""Compute a formula's expressions, such as `log(x)` or `ns(x, 3)`, without running code.

An expression may come from a saved file, so it never reaches `eval`. Its tree is walked, and only
the operators and functions of `functions` and `bases` have a meaning.
"""

import functools
import re
from collections.abc import Collection
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from parsubset.arrays import Bools, Floats
from parsubset.data import functions
from parsubset.data.bases import BASES, Basis, Memory
from parsubset.data.functions import (
    ARITHMETIC,
    CONVERSIONS,
    FACTORS,
    OF_LABELS,
    OF_NUMBERS,
    SUMMARIES,
    TESTS,
)
from parsubset.data.syntax import Call, Chain, Literal, Name, Node, Prefix, read, spell, walk
from parsubset.data.table import CellError, Table, factorize, unknown
from parsubset.errors import InputError
from parsubset.io.notation import as_number

State = dict[str, Any]  # each learning call's memory, under its text

CONSTANTS = {
    **dict.fromkeys(["TRUE", "T", "True"], True),
    **dict.fromkeys(["FALSE", "F", "False"], False),
    **dict.fromkeys(["NULL", "None"], None),
    **dict.fromkeys(["pi", "np.pi"], np.pi),
    **dict.fromkeys(["Inf", "inf", "np.inf"], np.inf),
    "np.e": np.e,
    "NA": np.nan,
}
CONTRASTS = re.compile(
    r"contr\.(treatment|SAS|sum|helmert|diff|poly)|Treatment|Sum|Helmert|Diff|Poly"
)
CHOICES = ("ifelse", "where", "np.where", "numpy.where")
LISTS = ("c", "[", "(")
ORDERINGS = ("<", "<=", ">", ">=")
REMEMBERING = {**BASES, **SUMMARIES, **FACTORS, **CONVERSIONS, "cut": functions.cut}
KNOWN = {"I", *CHOICES, *LISTS, *OF_LABELS, *REMEMBERING}
# What to write in place of something that R or one of its packages has.
INSTEAD = {
    **dict.fromkeys(["s", "te", "rcs", "pspline", "lo", "nsk"], "for a spline write ns(x, df=4)"),
    **dict.fromkeys(["interaction", "paste", "paste0"], "for an interaction write a:b"),
    **dict.fromkeys(["polym", "pol"], "write poly(x, 2)"),
    **dict.fromkeys(["if_else", "case_when", "fifelse"], "write ifelse(test, yes, no)"),
    **dict.fromkeys(["fct_relevel", "reorder"], "write factor(f, levels=c(...))"),
    **dict.fromkeys(["Error", "frailty"], "a random intercept is (1 | site), for least squares"),
    "cluster": "name the column with cluster_by= (--cluster-by)",
    "strat": "write strata(g)",
    "&&": "write &",
    "||": "write |",
    "~": "a formula has one ~",
}
# Marks the state of a result from parsubset 0.1 or 0.2. There, a row with a gap had no value, and a
# column that met text was spelled by Python, so that 1.0 was not '1'.
FROM_0_2 = "from 0.2"


class Expression:
    """A checked expression in the `columns` of a table."""

    def __init__(self, text: str, columns: Collection[str]) -> None:
        self.text, self._tree = text, read(text)
        self._nodes = list(walk(self._tree))
        names = [node.name for node in self._nodes if isinstance(node, Name)]
        self.inputs = tuple(dict.fromkeys(name for name in names if name in columns))
        self._calls = [node for node in self._nodes if isinstance(node, Call)]
        self._operators = {x for n in self._nodes if isinstance(n, Chain) for x in n.operators}
        self._writes_gaps = "NA" in names and "NA" not in columns
        self._check(names, columns)

    @property
    def is_factor(self) -> bool:
        return _is_factor(self._tree)

    @property
    def is_logical(self) -> bool:
        return _is_logical(self._tree, self.inputs)

    @property
    def learners(self) -> list[str]:
        """The calls that depend on all the training rows, as `scale(x)` does."""
        return [spell(call) for call in self._calls if _learns(call)]

    @property
    def learns_from_fitted_rows(self) -> bool:
        """These are centred on the rows that are fitted. All else sees whole columns, as in R."""
        return any(call.function in ("center", "poly") for call in self._calls)

    @property
    def handles_gaps(self) -> bool:
        """Whether its gaps may differ from those of its inputs, as in `ifelse(a > 0, b, 0)`."""
        return (
            self._writes_gaps
            or not self._operators.isdisjoint(["&", "|", "%in%"])
            or any(c.function in (*CHOICES, "is.na") or "na.rm" in c.keywords for c in self._calls)
        )

    def learns(self, table: Table) -> bool:
        """Whether it must see its columns before any row can be computed."""
        has_labels = not table.non_numeric.isdisjoint(self.inputs) or any(
            map(_is_factor, self._nodes)
        )
        return bool(self.learners) or (has_labels and not self._operators.isdisjoint(ORDERINGS))

    def learn(self, table: Table, state: State) -> None:
        state.clear()
        self._compute(self._tree, table, state, learning=True)

    def gaps(self, table: Table, state: State) -> dict[str, Bools]:
        """The rows in which it has no value, by the column to blame."""
        gaps = table.gaps(self.inputs)
        if FROM_0_2 in state or not (self._writes_gaps or (gaps and self.handles_gaps)):
            return gaps
        value = self._by_row(table, state)
        missing: Any = np.asarray(pd.isna(value.values if isinstance(value, Basis) else value))
        missing = missing.any(axis=1) if missing.ndim > 1 else missing
        if self._writes_gaps:
            return {self.inputs[0]: missing}
        return {name: some & missing for name, some in gaps.items()}

    def numbers(self, table: Table, state: State) -> Basis:
        """Compute on rows in which it has no gap."""
        basis = self._by_row(table, state)
        if not isinstance(basis, Basis):
            if isinstance(basis, pd.Series) and basis.name is not None:
                basis = table.numbers([basis.name], optional=True)[:, 0]
            if np.asarray(basis).dtype.kind not in "fiub":
                raise InputError(f"{self.text!r} is not a number; a factor needs factor(...)")
            basis = Basis(np.array(basis, float)[:, None], [""])
        if (bad := np.asarray(~np.isfinite(basis.values).all(axis=1))).any():
            raise self._fault(table, bad, "is not a finite number", "the formula or the value")
        return basis

    def labels(self, table: Table, state: State) -> pd.Series:
        """Compute as labels, on rows in which it has no gap."""
        cells = _as_labels(self._by_row(table, state)).rename(self.text)
        if (bad := cells.isna().to_numpy()).any():
            fault, remedy = "has no value", "the formula or the value"
            if self.is_factor:
                fault = "meets a value that is not among its levels"
            if any(call.function == "cut" for call in self._calls):
                remedy = "the breaks, or give include.lowest=TRUE"
            raise self._fault(table, bad, fault, remedy)
        return cells

    def contrasts(self, table: Table) -> Any:
        """Those that `C(...)` was given, if any."""
        match self._tree:
            case Call("C", (_, node)) | Call("C", _, {"contrasts": node}):
                found = self._compute(node, table, {})
                if found is not None and not hasattr(found, "get_coding_matrix"):
                    raise InputError(
                        f"in {self.text!r}, contrasts are given as contr.sum, contr.treatment('a') "
                        "and the like"
                    )
                return found
        return None

    def _check(self, names: list[str], columns: Collection[str]) -> None:
        for name in names:
            if name not in columns and name not in CONSTANTS and not CONTRASTS.fullmatch(name):
                if name in ("sum", "treatment", "helmert"):
                    raise InputError(f"{self.text!r} has {name}; write contr.{name}")
                raise unknown("the formula's name", name, columns)
        for operator in self._operators & INSTEAD.keys():
            raise InputError(f"{self.text!r} has {operator}; {INSTEAD[operator]}")
        for call in self._calls:
            if call.function not in KNOWN and _row_function(call.function) is None:
                advice = INSTEAD.get(
                    call.function,
                    "they have I, log, sqrt, poly, ns, bs, scale, factor, relevel, cut, ifelse, "
                    "pmin and the like. Compute anything else as a column of the data",
                )
                raise InputError(
                    f"{self.text!r} calls {call.function}, a function that formulas do not have "
                    f"here; {advice}"
                )
        if not self.inputs:
            raise InputError(f"{self.text!r} in the formula uses no column of the data")

    def _fault(self, table: Table, bad: Bools, fault: str, remedy: str) -> CellError:
        cells = ", ".join(f"{x} = {table.cells(x).iloc[bad.argmax()]}" for x in self.inputs)
        return table.fault(f"{self.text!r} {fault}", bad, f" ({cells}); change {remedy}")

    def _by_row(self, table: Table, state: State) -> Any:
        value = self._compute(self._tree, table, state)
        if np.shape(value.values if isinstance(value, Basis) else value)[:1] != (table.size,):
            raise InputError(f"{self.text!r} does not give a value for each row")
        return value

    def _compute(self, node: Node, table: Table, state: State, learning: bool = False) -> Any:
        try:
            with np.errstate(all="ignore"):
                return _Evaluator(self.inputs, table, state, learning).value(node)
        except InputError:
            raise
        except Exception as error:  # whatever NumPy or a transform makes of its arguments
            raise InputError(f"cannot compute {self.text!r}: {error}") from error


class _Evaluator:
    """A value is a constant, an array of numbers, a Basis, or a Series of labels.

    A column is a Series that has its name, until it is known whether its numbers are wanted.
    """

    def __init__(self, inputs: Collection[str], table: Table, state: State, learning: bool) -> None:
        self._inputs, self._table, self._state, self._learning = inputs, table, state, learning

    def value(self, node: Node) -> Any:
        match node:
            case Literal(value):
                return value
            case Name(name) if name in self._inputs:
                return self._column(name)
            case Name(name):
                return CONSTANTS[name] if name in CONSTANTS else _row_function(name)()
            case Prefix("-", Literal(int() as value)):
                return -value
            case Prefix(operator, operand):
                sign = {"-": np.negative, "+": np.positive}.get(operator, functions.negation)
                return sign(self._floats(self.value(operand)))
            case Chain(operators, operands) if operators[0] in TESTS:
                pairs = zip(operators, pairwise(operands), strict=True)
                tests = (self._compare(operator, *sides) for operator, sides in pairs)
                return functools.reduce(functions.both, tests)
            case Chain(operators, (first, *others)):
                left = self.value(first)
                for operator, right in zip(operators, map(self.value, others), strict=True):
                    if operator == "%in%":
                        tests = (self._test("==", left, one) == 1 for one in functions.c(right))
                        left = functools.reduce(np.logical_or, tests)
                    elif operator == "-" and (days := _days_between(right, left)) is not None:
                        left = days
                    else:
                        left = ARITHMETIC[operator](self._floats(left), self._floats(right))
                return left
            case Call():
                return self._call(node)

    def _column(self, name: str) -> pd.Series:
        cells = self._table.cells(name)
        if name in self._table.non_numeric and (blank := self._table.gaps([name])):
            return cells.mask(blank[name])
        return cells

    def _call(self, call: Call) -> Any:
        name = call.function
        values = list(map(self.value, call.arguments))
        options = {key.replace(".", "_"): self.value(node) for key, node in call.keywords.items()}
        if first := next((key for key in ("x", "test") if key in options), None):
            values.insert(0, options.pop(first))
        if name in LISTS:
            return functions.c(*values, **options)
        if name == "I":
            (value,) = values
            return value
        if name in CHOICES:
            if not _is_factor(call) and not any(map(_holds_text, [*values, *options.values()])):
                values = list(map(self._numbers, values))
                options = {key: self._numbers(value) for key, value in options.items()}
            return functions.ifelse(self._floats(values[0]), *values[1:], **options)
        if name in OF_LABELS:
            return OF_LABELS[name](*map(_as_labels, values), **options)
        if name not in REMEMBERING:
            function = _row_function(name)
            if isinstance(function, np.ufunc) and (options or len(values) != function.nin):
                raise ValueError(f"the number of arguments of {name} is {function.nin}")
            rows = (self._floats(v) if np.ndim(self._numbers(v)) == 1 else v for v in values)
            return function(*rows, **{key: self._numbers(v) for key, v in options.items()})
        memory = self._state.setdefault(spell(call), {}) if _learns(call) else {}
        if name in FACTORS or name in CONVERSIONS:
            return REMEMBERING[name](memory, _as_labels(values[0]), *values[1:], **options)
        x, others = self._floats(values[0]), map(self._numbers, values[1:])
        if name in BASES:
            return _basis(name, memory, x, *others, **options)
        return REMEMBERING[name](memory, x, *others, **options)

    def _numbers(self, value: Any) -> Any:
        """Columns as their numbers. Constants stay as they are, since some must be whole."""
        if isinstance(value, Basis):
            return _one_column(value)
        if not isinstance(value, pd.Series):
            return value
        if value.name is None:
            raise ValueError("a factor is not a number; as.numeric(...) counts its levels")
        if value.dtype.kind == "m":
            return _in_days(value)
        return self._table.numbers([value.name], optional=True)[:, 0]

    def _floats(self, value: Any) -> Any:
        return np.asarray(self._numbers(value), float)[()]

    def _compare(self, operator: str, left: Node, right: Node) -> Any:
        sides = [self.value(left), self.value(right)]
        if operator in ORDERINGS:
            key = f"order in {spell(Chain((operator,), (left, right)))}"
            if self._learning and (order := self._order(sides)):
                self._state[key] = order
            if key in self._state:
                sides = [functions.places(self._state[key], _as_labels(x)) for x in sides]
        return self._test(operator, *sides)

    def _order(self, sides: list[Any]) -> list[str] | None:
        """The levels by which these are compared, if one is a factor."""
        types = [_as_labels(side).dtype for side in sides]
        factors = [dtype for dtype in types if isinstance(dtype, pd.CategoricalDtype)]
        if not all(dtype.ordered and dtype == factors[0] for dtype in factors):
            raise ValueError(
                "a factor needs one order to be compared; make it an ordered categorical, or write "
                "ordered(f, levels=c(...)) or f %in% c(...)"
            )
        if factors:
            return list(map(str, factors[0].categories))
        if any(isinstance(side, str) for side in sides) and any(t.kind in "fiub" for t in types):
            raise ValueError("it compares numbers with text; write the number, without quotes")
        return None

    def _test(self, operator: str, left: Any, right: Any) -> Any:
        if any(map(_is_text, (left, right))) or all(map(_holds_text, (left, right))):
            left, right = _as_labels(left), _as_labels(right)
            if FROM_0_2 in self._state:
                left, right = left.astype(str), right.astype(str)
            left, right = functions.ranks(left, right, by_meaning=operator not in ORDERINGS)
        left, right = self._floats(left), self._floats(right)
        return functions.truths(TESTS[operator](left, right), np.isnan(left) | np.isnan(right))


def _is_text(value: Any) -> bool:
    return isinstance(value, str) or (isinstance(value, pd.Series) and value.name is None)


def _holds_text(value: Any) -> bool:
    if not isinstance(value, pd.Series) or value.dtype.kind in "fiub":
        return False
    return {as_number(cell) for cell in factorize(value)[1]} == {None}


def _days_between(*columns: Any) -> Floats | None:
    """If both hold dates, as such or written as 2024-01-31."""
    if not all(isinstance(one, pd.Series) and one.dtype.kind in "MOU" for one in columns):
        return None
    if not all(one.dropna().astype(str).str.match(r"\d{4}-\d\d-\d\d").all() for one in columns):
        return None
    start, end = (pd.to_datetime(one.astype(object), format="ISO8601", utc=True) for one in columns)
    return _in_days(end - start)


def _in_days(durations: pd.Series) -> Floats:
    return (durations / pd.Timedelta(days=1)).to_numpy(float, na_value=np.nan)


def _as_labels(value: Any) -> pd.Series:
    if isinstance(value, pd.Series):
        return value
    if isinstance(value, Basis):
        value = _one_column(value)
    return pd.Series(np.ravel(value))


def _one_column(basis: Basis) -> Any:
    if basis.values.shape[1] > 1:
        raise InputError("a basis, such as poly(x, 2), has several columns, so it must be a term")
    return basis.values[:, 0]


def _basis(name: str, memory: Memory, x: Any, *arguments: Any, **options: Any) -> Basis:
    finite = np.isfinite(x)
    if not memory and not finite.any():
        raise ValueError("no row has a finite value")
    basis = BASES[name](memory, x[finite], *arguments, **options)
    values = np.full((len(x), basis.values.shape[1]), np.nan)
    values[finite] = basis.values
    return basis._replace(values=values)


def _row_function(name: str) -> Any:
    if name in OF_NUMBERS:
        return OF_NUMBERS[name]
    if functions.NUMPY.fullmatch(bare := re.sub(r"^(np|numpy)\.", "", name)):
        return getattr(np, bare)
    if CONTRASTS.fullmatch(name):
        from formulaic.transforms import TRANSFORMS

        first, *rest = name.split(".")
        return functools.reduce(getattr, rest, TRANSFORMS[first])
    return None


def _learns(call: Call) -> bool:
    if call.function in FACTORS and call.function != "relevel":
        return "labels" in call.keywords
    return call.function in REMEMBERING


def _branches(call: Call) -> list[Node]:
    """The arguments whose values a call passes on."""
    named = [node for key, node in call.keywords.items() if key != "test"]
    if call.function in CHOICES:
        return [*call.arguments["test" not in call.keywords :], *named]
    return [*call.arguments, *named] if call.function == "I" else []


def _is_factor(node: Node) -> bool:
    match node:
        case Call("cut", (_, _, Name(labels), *_)) | Call("cut", _, {"labels": Name(labels)}):
            return CONSTANTS.get(labels) is not False
        case Call(name):
            return name in (*FACTORS, "cut", "as.character") or any(
                map(_is_factor, _branches(node))
            )
    return isinstance(node, Literal) and isinstance(node.value, str)


def _is_logical(node: Node, columns: Collection[str]) -> bool:
    match node:
        case Chain(operators):
            return operators[-1] in (*TESTS, "&", "|", "%in%")
        case Prefix(operator):
            return operator in ("!", "~")
        case Call(name) if branches := _branches(node):
            return all(_is_logical(branch, columns) for branch in branches)
        case Call(name):
            return name in ("is.na", "xor", "as.logical")
        case Name(name):
            return name not in columns and isinstance(CONSTANTS.get(name), bool)
    return False
