"""Read a formula with formulaic, which says what its terms are and how factors are coded."""

import copy
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from typing import Any

import formulaic
import pandas as pd
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
from formulaic.parser.types import Factor, Operator, OrderedSet, Token
from formulaic.parser.types import Term as Product

from parsubset.data.expressions import Expression
from parsubset.data.table import unknown
from parsubset.data.terms import Term, Terms
from parsubset.errors import InputError

MAX_PRODUCTS = 100_000  # that one operator forms
MAX_ORDER = 10  # variables in one interaction
MAX_FACTORS = 6  # of those; the work of coding an interaction explodes with them
NAME = "$"  # marks a column's name, so that one called 1 or log(x) is not taken for anything else


def parse(formula: str, columns: Collection[str], free: Sequence[str]) -> tuple[Term, Terms, bool]:
    """The responses, the terms, and whether there is an intercept. A dot stands for `free`."""
    expressions: dict[str, Expression] = {}

    def label(factor: Any) -> str:
        if factor.eval_method is Factor.EvalMethod.PYTHON:
            if factor.expr not in expressions and factor.expr not in columns:
                expressions[factor.expr] = Expression(factor.expr, columns)
            return factor.expr
        if factor.eval_method is Factor.EvalMethod.LITERAL:
            raise InputError(f"the formula has a bare {factor.expr}; put arithmetic in I(...)")
        if (name := factor.expr.removeprefix(NAME)) not in columns:
            raise unknown("the formula's name", name, columns)
        return name

    try:
        parser, dot = _parser()
        tokens = list(parser.get_tokens_from_formula(formula, context={}))
        for token in tokens:
            if token.kind is Token.Kind.NAME:
                token.token = NAME + token.token
        factors = [token.to_factor() for token in tokens if token.kind in _VARIABLES]
        labels = [label(factor) for factor in factors]  # also of terms that are subtracted
        sides = [token for token in tokens if token.kind in _VARIABLES or "~" in token.token]
        tilde = next((j for j, token in enumerate(sides) if token.kind not in _VARIABLES), 0)
        if not tilde:
            raise InputError(f"the formula {formula!r} has no response; write it as 'y ~ a + b'")
        names = Terms([], columns, [], expressions)
        taken = {name for response in labels[:tilde] for name in names.inputs(response)}
        dot += [
            Product([Factor(NAME + name, eval_method="lookup")])
            for name in free
            if name not in taken
        ]
        tree = parser.get_ast_from_tokens(tokens, context={})
        parsed = parser.get_terms_from_ast(tree, context={})
    except InputError:
        raise
    except (
        FormulaicError,
        SyntaxError,
        RecursionError,
        ValueError,
        TypeError,
        LookupError,
    ) as error:
        cause = str(error).splitlines()[0]
        raise InputError(
            f"cannot read the formula {formula[:200]!r}: {cause} "
            "(an unusual name goes in `backticks`)"
        ) from error
    if any(len(term.factors) > 1 for term in parsed.lhs):
        raise InputError("the formula's response is an interaction; put arithmetic in I(...)")
    products = sorted((term for term in parsed.rhs if term != "1"), key=lambda x: len(x.factors))
    terms = list(dict.fromkeys(tuple(map(label, term.factors)) for term in products))
    responses = tuple(label(term.factors[0]) for term in parsed.lhs)
    positions = [":".join(term) for term in terms]
    return responses, Terms(terms, columns, positions, expressions), len(products) < len(parsed.rhs)


def full_rank_scopes(
    terms: Sequence[Term], factors: Collection[str], intercept: bool
) -> dict[Term, list[Sequence[tuple[str, bool]]]]:
    """Ask formulaic where factors lose a level, by showing it two rows of the same structure."""
    for term in terms:
        if sum(label in factors for label in term) > MAX_FACTORS:
            raise InputError(f"{':'.join(term)!r} passes the limit of {MAX_FACTORS} factors a term")
    alias = {label: f"v{j}" for j, label in enumerate({x for term in terms for x in term})}
    labels = {short: label for label, short in alias.items()}
    rows = {alias[x]: pd.Categorical(["a", "b"]) if x in factors else [0.0, 1.0] for x in alias}
    products = [
        Product([Factor(alias[label], eval_method="lookup") for label in term]) for term in terms
    ]
    constant = [Product([Factor("1", eval_method="literal")])] if intercept else []
    formula = formulaic.SimpleFormula(constant + products, _ordering="none")
    matrix = formula.get_model_matrix(pd.DataFrame(rows), output="numpy", na_action="ignore")
    return {
        term: [
            [(labels[part.factor.expr], part.reduced) for part in scope.factors]
            for scope in structure.scoped_terms
        ]
        for term, structure in zip(terms, matrix.model_spec.structure[intercept:], strict=True)
    }


_VARIABLES = (Token.Kind.NAME, Token.Kind.PYTHON)


def _parser() -> tuple[Any, list[Any]]:
    """formulaic's parser with limits on its products, and the list that its dot stands for."""
    dot: list[Any] = []

    class Resolver(DefaultOperatorResolver):
        @property
        def operators(self) -> list[Operator]:
            operators = [copy.copy(operator) for operator in super().operators]
            for operator in operators:
                if operator.symbol == ".":
                    operator._to_terms = lambda: OrderedSet(dot)
                elif operator.symbol in ("**", "^"):
                    operator._to_terms = _power
                elif operator.symbol in ("*", ":", "/", "in"):
                    operator._to_terms = partial(_limited, operator._to_terms)
            return operators

    two_sided = DefaultFormulaParser.FeatureFlags.TWOSIDED
    return DefaultFormulaParser(operator_resolver=Resolver(), feature_flags=two_sided), dot


def _limited(multiply: Callable[..., Any], left: Collection[Any], right: Collection[Any]) -> Any:
    if len(left) * len(right) > MAX_PRODUCTS:
        raise InputError(
            f"the formula multiplies {len(left):,} terms by {len(right):,}, and the limit is "
            f"{MAX_PRODUCTS:,} products; use fewer variables or a lower order of interaction"
        )
    terms = multiply(left, right)
    if any(len(term.factors) > MAX_ORDER for term in terms):
        raise InputError(f"an interaction in the formula passes the limit of {MAX_ORDER} variables")
    return terms


def _power(base: Collection[Any], exponent: Iterable[Any]) -> Any:
    """As formulaic's, but dropping repeats at each step, where it would form every product."""
    text = " + ".join(map(str, exponent))
    if not text.isdecimal() or not int(text):
        raise InputError(
            "a power of terms must be a positive whole number; arithmetic needs I(...)"
        )
    terms = base
    for _ in range(min(int(text), len(base)) - 1):
        terms = _limited(lambda a, b: OrderedSet(x * y for x in a for y in b), terms, base)
    return terms
