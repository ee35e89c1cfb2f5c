"""Compute a formula's expressions, such as `np.log(x)` or `poly(x, 3)`, without running code.

An expression may come from a saved file, so it never reaches `eval`. Its syntax tree is walked,
and only arithmetic, comparisons and the functions named here have a meaning.
"""

import ast
import functools
import re
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from parsubset.arrays import Floats
from parsubset.data.table import Table, unknown
from parsubset.errors import InputError

MAX_BASIS = 100  # the degree or df of a polynomial or spline

OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.Invert: np.logical_not,
}
COMPARISONS: dict[type, Callable[..., Any]] = {
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
# Each works on a row alone, so that blocks of rows and new rows are computed alike.
ROW_FUNCTIONS = re.compile(
    "abs|sign|sqrt|cbrt|square|power|reciprocal|exp|exp2|expm1|log|log2|log10|log1p|(arc)?(sin|cos"
    "|tan)h?|arctan2|hypot|radians|degrees|deg2rad|floor|ceil|round|minimum|maximum|clip|where"
)
LEARNING = ("center", "scale", "standardize", "poly", "bs", "cr", "cs", "cc")
CONTRASTS = re.compile(
    r"contr\.(treatment|SAS|sum|helmert|diff|poly)|Treatment|Sum|Helmert|Diff|Poly"
)
CONSTANTS = {"np.pi": np.pi, "np.e": np.e}
STRUCTURE = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.Constant, ast.List, ast.Tuple, ast.keyword)
QUOTED = re.compile(r"""Q\((['"])(.*?)\1\)|`([^`]*)`|'[^']*'|"[^"]*\"""")


class Basis(NamedTuple):
    """The columns of a numeric expression."""

    values: Floats
    suffixes: list[str]  # of the columns' names
    spans_intercept: bool


class Expression:
    """A checked expression in the `columns` of a table."""

    def __init__(self, text: str, columns: Collection[str]) -> None:
        self.text, self._columns = text, columns
        self._quoted: dict[str, str] = {}
        self._inputs: dict[str, None] = {}
        self.learns = False  # whether it depends on all the training rows, as `scale(x)` does
        try:
            self._tree: Any = ast.parse(QUOTED.sub(self._alias, text).strip(), mode="eval").body
            self.is_factor = isinstance(self._tree, ast.Call) and _dotted(self._tree.func) == "C"
            self._check(self._tree)
        except (SyntaxError, RecursionError, MemoryError) as error:
            raise InputError(f"cannot read {text[:200]!r} in the formula") from error
        self.inputs = tuple(self._inputs)
        if not self.inputs:
            raise InputError(f"{text!r} in the formula uses no column of the data")

    def numbers(self, table: Table, state: dict[str, Any]) -> Basis:
        """Compute on rows without gaps. An empty `state` is filled with what they teach."""
        result = self._compute(self._tree, table, state)
        metadata = getattr(result, "__formulaic_metadata__", None)
        result = getattr(result, "__wrapped__", result)
        labels = getattr(metadata, "column_names", None)
        if isinstance(result, dict):
            labels, result = list(result), np.column_stack(list(result.values()))
        values = np.asarray(result)
        if values.dtype.kind not in "fiub" or values.shape[:1] != (table.size,):
            raise InputError(f"{self.text!r} is not a number for each row; a factor needs C(...)")
        suffixes = [f"[{j}]" for j in labels or range(values.shape[1])] if values.ndim > 1 else [""]
        values = values.reshape(table.size, -1).astype(float)
        if (bad := ~np.isfinite(values).all(axis=1)).any():
            cells = (f"{name} = {table.cells(name).iloc[bad.argmax()]}" for name in self.inputs)
            advice = f" ({', '.join(cells)}); change the formula or the value"
            raise table.fault(f"{self.text!r} is not a finite number", bad, advice)
        # A cubic spline's columns add up to one, which formulaic does not declare.
        whole = self.text.startswith(("cr(", "cs(", "cc(")) and np.allclose(values.sum(axis=1), 1)
        return Basis(values, suffixes, whole or getattr(metadata, "spans_intercept", False))

    def labels(self, table: Table, state: dict[str, Any]) -> pd.Series:
        """Compute as labels: for `C(x, ...)`, those of x."""
        node = self._tree.args[0] if self.is_factor else self._tree
        if name := self._column(node):
            return table.cells(name)
        return pd.Series(self._compute(node, table, state), name=self.text)

    def factor_options(self, table: Table) -> tuple[Any, list[Any] | None]:
        """The contrasts and the levels that `C(...)` was given."""
        return self._compute(self._tree, table, {})

    def _alias(self, match: re.Match[str]) -> str:
        name = match[2] or match[3]
        if name is None:
            return match[0]
        alias = f"_quoted_{len(self._quoted)}_"
        self._quoted[alias] = name
        return f" {alias} "

    def _column(self, node: ast.AST) -> str | None:
        name = self._quoted.get(dotted := _dotted(node), dotted)
        return name if name and name in self._columns else None

    def _check(self, node: ast.AST) -> None:
        dotted = _dotted(node)
        children = list(ast.iter_child_nodes(node))
        if name := self._column(node):
            self._inputs[name], children = None, []
        elif dotted:
            if dotted not in CONSTANTS and not CONTRASTS.fullmatch(dotted):
                raise unknown("the formula's name", self._quoted.get(dotted, dotted), self._columns)
            children = []
        elif isinstance(node, ast.Call):
            called = _dotted(children.pop(0))
            self.learns |= called in LEARNING
            whole_factor = called == "C" and node is self._tree and node.args
            if not whole_factor and _function(called) is None:
                raise InputError(
                    f"{self.text!r} calls a function that formulas do not have here; they have "
                    f"I, C, {', '.join(LEARNING)} and NumPy's log, sqrt and the like. Compute "
                    "anything else as a column of the data"
                )
        elif isinstance(node, ast.BitXor):
            raise InputError(f"{self.text!r} has ^; write a power as **")
        elif not isinstance(node, (*STRUCTURE, *OPERATORS, *COMPARISONS, ast.Load)):
            raise InputError(f"{self.text!r} is more than arithmetic; compute it as a column")
        for child in children:
            self._check(child)

    def _compute(self, node: ast.AST, table: Table, state: dict[str, Any]) -> Any:
        try:
            with np.errstate(all="ignore"):
                return self._walk(node, table, state)
        except InputError:
            raise
        except Exception as error:  # whatever NumPy or a transform makes of its arguments
            raise InputError(f"cannot compute {self.text!r}: {error}") from error

    def _walk(self, node: Any, table: Table, state: dict[str, Any]) -> Any:
        walk = functools.partial(self._walk, table=table, state=state)
        if name := self._column(node):
            return table.numbers([name], optional=True)[:, 0].copy()
        match node:
            case ast.Constant(value):
                return value
            case ast.List(items) | ast.Tuple(items):
                return [walk(item) for item in items]
            case ast.UnaryOp(ast.USub(), ast.Constant(int() as value)):
                return -value
            case ast.UnaryOp(operator, operand):
                return OPERATORS[type(operator)](np.asarray(walk(operand), float))[()]
            case ast.BinOp(left, operator, right):
                sides = (np.asarray(walk(side), float) for side in (left, right))
                return OPERATORS[type(operator)](*sides)
            case ast.Compare(left, operators, others):
                nodes = [left, *others]
                text = any(isinstance(getattr(side, "value", None), str) for side in nodes)
                values = [
                    table.cells(name).astype(str).to_numpy(object)
                    if text and (name := self._column(side))
                    else walk(side)
                    for side in nodes
                ]
                tests = (
                    COMPARISONS[type(op)](*values[j : j + 2]) for j, op in enumerate(operators)
                )
                return functools.reduce(np.logical_and, tests)
            case ast.Call(function, arguments, keywords):
                called = _dotted(function)
                options = {keyword.arg or "": walk(keyword.value) for keyword in keywords}
                if called == "C":
                    return _factor_options(*map(walk, arguments[1:]), **options)
                values = [walk(argument) for argument in arguments]
                if called in LEARNING:
                    _check_basis(values[1:] if called != "scale" else [], options)
                    options["_state"] = state.setdefault(str(node.col_offset), {})
                compute = _function(called)
                if isinstance(compute, np.ufunc) and (options or len(values) != compute.nin):
                    raise ValueError(f"the number of arguments of {called} is {compute.nin}")
                return compute(*values, **options)
        dotted = _dotted(node)
        return CONSTANTS[dotted] if dotted in CONSTANTS else _function(dotted)()


def _dotted(node: ast.AST) -> str:
    """The name that a node spells, such as `np.log` or `Sepal.Width`, or nothing."""
    if isinstance(node, ast.Attribute) and (stem := _dotted(node.value)):
        return f"{stem}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _function(name: str) -> Any:
    if name == "I":
        return lambda values: values
    if ROW_FUNCTIONS.fullmatch(bare := re.sub(r"^(np|numpy)\.", "", name)):
        return getattr(np, bare)
    if name in LEARNING or CONTRASTS.fullmatch(name):
        from formulaic.transforms import TRANSFORMS

        first, *rest = name.split(".")
        return functools.reduce(getattr, rest, TRANSFORMS[first])
    return None


def _factor_options(contrasts: Any = None, *, levels: list[Any] | None = None) -> tuple[Any, Any]:
    if contrasts is not None and not hasattr(contrasts, "get_coding_matrix"):
        raise ValueError("contrasts are given as contr.sum, contr.treatment('a') and the like")
    return contrasts, None if levels is None else list(levels)


def _check_basis(arguments: list[Any], options: dict[str, Any]) -> None:
    sizes = [*arguments[:3], options.get("df"), options.get("degree")]
    if any(isinstance(size, int | float) and size > MAX_BASIS for size in sizes):
        raise ValueError(f"the limit on a degree or df is {MAX_BASIS}")
