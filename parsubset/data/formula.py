"""Read a formula with formulaic, which says what its terms are and how factors are coded."""

import copy
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import formulaic
import pandas as pd
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
from formulaic.parser.types import Factor, Operator, OrderedSet, Token
from formulaic.parser.types import Term as Product

from parsubset.data.expressions import QUOTED, Expression
from parsubset.data.table import unknown
from parsubset.data.terms import Term, Terms
from parsubset.data.variables import quoted
from parsubset.errors import InputError

MAX_PRODUCTS = 100_000  # that one operator forms
MAX_ORDER = 10  # variables in one interaction
MAX_FACTORS = 6  # of those; the work of coding an interaction explodes with them
SPECIAL = re.compile(r"(cbind|Surv|offset|strata)\((.*)\)", re.DOTALL)
NAME = "$"  # marks a column's name, so that one called 1 or log(x) is not taken for anything else


class Parsed(NamedTuple):
    responses: list[str]
    pairing: str | None  # "cbind" or "Surv"
    terms: Terms
    intercept: bool
    offsets: list[str]
    strata: list[str]


def parse(formula: str, columns: Collection[str], free: Sequence[str]) -> Parsed:
    """A dot stands for the `free` columns, less those of the response, offsets and strata."""
    expressions: dict[str, Expression] = {}
    special: dict[str, tuple[str, list[str]]] = {}  # a call's function, and its arguments' labels

    def expression_label(text: str) -> str:
        if text.strip("`") in columns:
            return text if text in columns else text.strip("`")
        if call := SPECIAL.fullmatch(text):
            special[text] = call[1], list(map(expression_label, _arguments(call[2])))
        elif text not in expressions:
            expressions[text] = Expression(text, columns)
        return text

    def label(factor: Any) -> str:
        if factor.eval_method is Factor.EvalMethod.PYTHON:
            return expression_label(factor.expr)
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
        others = [*labels[:tilde], *(argument for _, some in special.values() for argument in some)]
        taken = {name for other in others for name in names.inputs(other)}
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
    responses, pairing = [label(term.factors[0]) for term in parsed.lhs], None
    if len(responses) == 1 and special.get(responses[0], ("",))[0] in ("cbind", "Surv"):
        pairing, responses = special[responses[0]]
    beside: dict[str, list[str]] = {"offset": [], "strata": []}
    for term in [*zip(responses), *terms] if special else ():
        for function, arguments in (special[label] for label in term if label in special):
            if len(term) > 1 or function not in beside or term[0] in responses:
                raise InputError(
                    f"{':'.join(term)!r} is out of place: cbind and Surv are a whole response, and "
                    "offset and strata stand alone among the terms"
                )
            beside[function] += arguments
            terms.remove(term)
    found = Terms(terms, columns, [":".join(term) for term in terms], expressions)
    return Parsed(responses, pairing, found, len(products) < len(parsed.rhs), *beside.values())


def _arguments(text: str) -> list[str]:
    """Split at the commas that are outside brackets and quotes, and drop the keywords."""
    masked, depth, cuts = QUOTED.sub(lambda match: "_" * len(match[0]), text), 0, [-1]
    for place, character in enumerate(masked):
        depth += (character in "([") - (character in ")]")
        cuts += [place] * (character == "," and not depth)
    return [
        re.sub(r"^\w+\s*=(?!=)", "", text[a + 1 : b].strip()).strip()
        for a, b in pairwise([*cuts, len(text)])
    ]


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
    if len(left) == 1 and list(left) == list(right):
        raise _vanishing(left, 2)
    terms = multiply(left, right)
    if any(len(term.factors) > MAX_ORDER for term in terms):
        raise InputError(f"an interaction in the formula passes the limit of {MAX_ORDER} variables")
    return terms


def _vanishing(base: Collection[Any], power: int) -> InputError:
    name = "*".join(
        quoted(f.expr[1:]) if f.expr[0] == NAME else f.expr for term in base for f in term.factors
    )
    return InputError(
        f"in a formula, a term's product with itself is that term again; for a power write "
        f"I({name if '*' not in name else f'({name})'}**{power})"
    )


def _power(base: Collection[Any], exponent: Iterable[Any]) -> Any:
    """As formulaic's, but dropping repeats at each step, where it would form every product."""
    text = " + ".join(map(str, exponent))
    if not text.isdecimal() or not int(text):
        raise InputError(
            "a power of terms must be a positive whole number; arithmetic needs I(...)"
        )
    if len(base) == 1 and int(text) > 1:
        raise _vanishing(base, int(text))
    terms = base
    for _ in range(min(int(text), len(base)) - 1):
        terms = _limited(lambda a, b: OrderedSet(x * y for x in a for y in b), terms, base)
    return terms
