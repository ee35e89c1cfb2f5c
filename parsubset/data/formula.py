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
KEYWORD = re.compile(r"^\s*\w+\s*=(?!=)")
PARSER_ERRORS = (FormulaicError, SyntaxError, RecursionError, ValueError, TypeError, LookupError)
NAME = "$"  # marks a column's name, so that one called 1 or log(x) is not taken for anything else


class Parsed(NamedTuple):
    responses: list[str]
    pairing: str | None  # "cbind" or "Surv"
    terms: Terms
    intercept: bool
    offsets: list[str]
    strata: list[str]


class _Labels:
    """Names the variables of a formula, and keeps the expressions and special calls among them."""

    def __init__(self, columns: Collection[str]) -> None:
        self._columns = columns
        self.expressions: dict[str, Expression] = {}
        self.calls: dict[str, tuple[str, list[str]]] = {}  # a function, and its arguments' labels

    def of(self, factor: Any) -> str:
        if factor.eval_method is Factor.EvalMethod.PYTHON:
            return self._of_expression(factor.expr)
        if factor.eval_method is Factor.EvalMethod.LITERAL:
            raise InputError(f"the formula has a bare {factor.expr}; put arithmetic in I(...)")
        if (name := factor.expr.removeprefix(NAME)) not in self._columns:
            raise unknown("the formula's name", name, self._columns)
        return name

    def taken(self, responses: list[str]) -> set[str]:
        """The columns of the response, offsets and strata."""
        labels = [*responses, *(label for _, some in self.calls.values() for label in some)]
        names = Terms([], self._columns, [], self.expressions)
        return {name for label in labels for name in names.inputs(label)}

    def _of_expression(self, text: str) -> str:
        if text.strip("`") in self._columns:
            return text if text in self._columns else text.strip("`")
        if call := SPECIAL.fullmatch(text):
            self.calls[text] = call[1], list(map(self._of_expression, _arguments(call[2])))
        elif text not in self.expressions:
            self.expressions[text] = Expression(text, self._columns)
        return text


def parse(formula: str, columns: Collection[str], free: Sequence[str]) -> Parsed:
    """A dot stands for the `free` columns, less those of the response, offsets and strata."""
    labels = _Labels(columns)
    try:
        sides = _sides(formula, labels, free)
    except InputError:
        raise
    except PARSER_ERRORS as error:
        cause = str(error).splitlines()[0]
        raise InputError(
            f"cannot read the formula {formula[:200]!r}: {cause} "
            "(an unusual name goes in `backticks`)"
        ) from error

    if any(len(term.factors) > 1 for term in sides.lhs):
        raise InputError("the formula's response is an interaction; put arithmetic in I(...)")
    responses, pairing = [labels.of(term.factors[0]) for term in sides.lhs], None
    if len(responses) == 1 and labels.calls.get(responses[0], [""])[0] in ("cbind", "Surv"):
        pairing, responses = labels.calls[responses[0]]
    for label in labels.calls.keys() & responses:
        raise _out_of_place(label)

    products = sorted((term for term in sides.rhs if term != "1"), key=lambda x: len(x.factors))
    terms: list[Term] = []
    beside: dict[str, list[str]] = {"offset": [], "strata": []}
    for term in dict.fromkeys(tuple(map(labels.of, product.factors)) for product in products):
        if labels.calls.keys().isdisjoint(term):
            terms.append(term)
        elif len(term) > 1 or labels.calls[term[0]][0] not in beside:
            raise _out_of_place(":".join(term))
        else:
            function, arguments = labels.calls[term[0]]
            beside[function] += arguments
    found = Terms(terms, columns, [":".join(term) for term in terms], labels.expressions)
    intercept = len(products) < len(sides.rhs)
    return Parsed(responses, pairing, found, intercept, beside["offset"], beside["strata"])


def _sides(formula: str, labels: _Labels, free: Sequence[str]) -> Any:
    """formulaic's terms, as `lhs` and `rhs`."""
    parser, dot = _parser()
    tokens = list(parser.get_tokens_from_formula(formula, context={}))
    seen: list[str] = []  # also of terms that are subtracted
    responses: list[str] = []
    for token in tokens:
        if token.kind is Token.Kind.NAME:
            token.token = NAME + token.token
        if token.kind in (Token.Kind.NAME, Token.Kind.PYTHON):
            seen.append(labels.of(token.to_factor()))
        elif "~" in token.token:
            responses = responses or seen.copy()
    if not responses:
        raise InputError(f"the formula {formula!r} has no response; write it as 'y ~ a + b'")
    taken = labels.taken(responses)
    dot += [_product([NAME + name]) for name in free if name not in taken]
    return parser.get_terms_from_ast(parser.get_ast_from_tokens(tokens, context={}), context={})


def _product(names: Iterable[str]) -> Any:
    return Product([Factor(name, eval_method="lookup") for name in names])


def _out_of_place(term: str) -> InputError:
    return InputError(
        f"{term!r} is out of place: cbind and Surv are a whole response, and offset and strata "
        "stand alone among the terms"
    )


def _arguments(text: str) -> list[str]:
    """Split at the commas that are outside brackets and quotes, and drop the keywords."""
    masked = QUOTED.sub(lambda match: "_" * len(match[0]), text)
    depth, cuts = 0, [-1]
    for place, character in enumerate(masked):
        depth += (character in "([") - (character in ")]")
        if character == "," and not depth:
            cuts.append(place)
    arguments = (text[start + 1 : end] for start, end in pairwise([*cuts, len(text)]))
    return [KEYWORD.sub("", argument).strip() for argument in arguments]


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
    products = [_product(alias[label] for label in term) for term in terms]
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
    labels = [factor.expr for term in base for factor in term.factors]
    text = "*".join(quoted(label[1:]) if label[0] == NAME else label for label in labels)
    if len(labels) > 1:
        text = f"({text})"
    return InputError(
        "in a formula, a term's product with itself is that term again; for a power write "
        f"I({text}**{power})"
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
