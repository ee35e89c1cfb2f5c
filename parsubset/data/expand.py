"""Turn terms into columns, named and coded as formulaic names and codes them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, combinations, product
from math import prod

import pandas as pd

from parsubset.data.encoding import Encoding, Recipe
from parsubset.data.survey import Fields
from parsubset.data.table import check_distinct
from parsubset.data.terms import Term
from parsubset.errors import InputError

MAX_EXPANDED = 50_000  # columns made from factors, transforms and interactions
MAX_FACTORS = 6  # in one interaction, since the work of coding it explodes with them

Scope = Sequence[tuple[str, bool]]  # a product of variables, and whether each loses a level


def expand(
    kept: Sequence[Term],
    terms: Sequence[Term],
    fields: Mapping[str, Fields],
    inputs: Sequence[str],
    intercept: bool,
    margins: Sequence[tuple[Term, Term]] | None = None,
) -> Encoding:
    """The encoding of the `kept` ones among `terms`. Variables not in `fields` are plain.

    `margins` pairs terms with those that always accompany them. If it is given, a term that would
    have more columns in some model's own formula gets those too.
    """
    derived = [term for term in kept if len(term) > 1 or term[0] in fields]
    scopes = _scopes(derived, terms, fields, intercept)
    incomplete = set() if margins is None else _incomplete(scopes, fields, intercept, margins)

    widths = {term: sum(_width(scope, fields) for scope in scopes[term]) for term in derived}
    for term in incomplete:
        widths[term] += _width(_every_cell(term), fields)
    if (total := sum(widths.values())) > MAX_EXPANDED:
        widest = max(widths, key=widths.__getitem__)
        raise InputError(
            f"the terms expand to {total:,} columns ({':'.join(widest)!r} to {widths[widest]:,}), "
            f"and the limit is {MAX_EXPANDED:,}; use fewer interactions or levels"
        )

    names: list[str] = []
    columns: dict[str, tuple[int, ...]] = {}
    recipes: dict[str, Recipe] = {}
    full: list[tuple[int, ...]] = []
    spare: list[int] = []
    for term in kept:
        first = len(names)
        if term not in widths:
            names.append(term[0])
        else:
            made = [column for scope in scopes[term] for column in _columns(scope, fields)]
            names += [name for name, _ in made]
            recipes.update(made)
        if term in incomplete:
            own = {name: first + j for j, name in enumerate(names[first:])}
            positions = []
            for name, recipe in _columns(_every_cell(term), fields):
                if name not in own:  # a spline's two codings share columns
                    own[name], recipes[name] = len(names), recipe
                    spare.append(len(names))
                    names.append(name)
                positions.append(own[name])
            full.append(tuple(positions))
        columns[":".join(term)] = tuple(range(first, len(names)))
    if derived:
        check_distinct(names)
        check_distinct([":".join(term) for term in kept])
    variables = {label: found.variable for label, found in fields.items()}
    return Encoding(tuple(names), tuple(inputs), columns, recipes, variables, tuple(full), spare)


def _every_cell(term: Term) -> Scope:
    return [(label, False) for label in term]


def _choices(label: str, reduced: bool, fields: Mapping[str, Fields]) -> dict[str, int]:
    """The names and numbers of the fields that a variable gives a product."""
    if label not in fields:
        return {label: 0}
    return (fields[label].reduced or {}) if reduced else fields[label].full


def _width(scope: Scope, fields: Mapping[str, Fields]) -> int:
    return prod(len(_choices(label, reduced, fields)) for label, reduced in scope)


def _columns(scope: Scope, fields: Mapping[str, Fields]) -> Iterator[tuple[str, Recipe]]:
    """Each column's name and recipe. The first variable changes fastest."""
    labels = [label for label, _ in scope]
    choices = [_choices(label, reduced, fields).items() for label, reduced in scope]
    for backwards in product(*reversed(choices)):
        names, numbers = zip(*reversed(backwards), strict=True)
        yield ":".join(names), tuple(zip(labels, numbers, strict=True))


def _incomplete(
    scopes: Mapping[Term, list[Scope]],
    fields: Mapping[str, Fields],
    intercept: bool,
    margins: Sequence[tuple[Term, Term]],
) -> set[Term]:
    """The terms whose columns, with those that always accompany them, span less than their cells.

    A factor with every level spans what it does without one, and what the product does without it.
    """
    factors = {label for label, found in fields.items() if found.reduced is not None}

    def pieces(scope: Scope) -> set[frozenset[str]]:
        whole = [label for label, reduced in scope if label in factors and not reduced]
        choices = chain.from_iterable(combinations(whole, count) for count in range(len(whole) + 1))
        return {frozenset(dict(scope)).difference(without) for without in choices}

    lacking = {
        term: pieces(_every_cell(term)).difference(*map(pieces, found))
        for term, found in scopes.items()
        if not factors.isdisjoint(term)
    }
    for term, margin in margins:
        if term in lacking:
            lacking[term] -= pieces(_every_cell(margin))
    constant: set[frozenset[str]] = {frozenset()} if intercept else set()
    return {term for term, missing in lacking.items() if missing - constant}


def _scopes(
    derived: Sequence[Term], terms: Sequence[Term], fields: Mapping[str, Fields], intercept: bool
) -> dict[Term, list[Scope]]:
    """Where each factor loses a level, so that the columns together have full rank."""
    factors = {label for label, found in fields.items() if found.reduced is not None}
    if any(len(term) > 1 and not factors.isdisjoint(term) for term in derived):
        # An excluded main effect still counts, or its interaction would bring it back in.
        labels = {label for term in derived for label in term}
        return _full_rank_scopes([t for t in terms if labels.issuperset(t)], factors, intercept)
    first = None if intercept else next((term[0] for term in derived if term[0] in factors), None)
    return {term: [[(x, x in factors and x != first) for x in term]] for term in derived}


def _full_rank_scopes(
    terms: Sequence[Term], factors: Collection[str], intercept: bool
) -> dict[Term, list[Scope]]:
    """Ask formulaic where factors lose a level, by showing it two rows of the same structure."""
    from formulaic import SimpleFormula
    from formulaic.parser.types import Factor
    from formulaic.parser.types import Term as Product

    for term in terms:
        if sum(label in factors for label in term) > MAX_FACTORS:
            raise InputError(f"{':'.join(term)!r} passes the limit of {MAX_FACTORS} factors a term")
    alias = {label: f"v{j}" for j, label in enumerate({x for term in terms for x in term})}
    labels = {short: label for label, short in alias.items()}
    rows = {alias[x]: pd.Categorical(["a", "b"]) if x in factors else [0.0, 1.0] for x in alias}
    products = [Product([Factor(alias[x], eval_method="lookup") for x in term]) for term in terms]
    constant = [Product([Factor("1", eval_method="literal")])] if intercept else []
    formula = SimpleFormula(constant + products, _ordering="none")
    matrix = formula.get_model_matrix(pd.DataFrame(rows), output="numpy", na_action="ignore")
    return {
        term: [
            [(labels[part.factor.expr], part.reduced) for part in scope.factors]
            for scope in structure.scoped_terms
        ]
        for term, structure in zip(terms, matrix.model_spec.structure[intercept:], strict=True)
    }
