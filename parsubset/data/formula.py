"""Read a formula into its response and its terms, as R's `terms` does."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from parsubset.data.expressions import Expression
from parsubset.data.syntax import POWERS, Call, Chain, Literal, Name, Node, Prefix, read, spell
from parsubset.data.table import Table, unknown
from parsubset.data.terms import Term, Terms
from parsubset.data.variables import quoted
from parsubset.errors import InputError

MAX_PRODUCTS = 100_000  # that one operator forms
MAX_ORDER = 10  # variables in one interaction
PAIRINGS = ("cbind", "Surv")
BESIDE = ("offset", "strata")
BARS = ("|", "||")
CROSSINGS = (":", "*", "/", "%in%")
SURV_ARGUMENTS = ("time", "time2", "event")

Products = dict[frozenset[str], Term]  # in order; a:b and b:a are one term


class Parsed(NamedTuple):
    responses: list[str]  # of Surv: (time), (time, event) or (start, stop, event)
    pairing: str | None  # "cbind" or "Surv"
    terms: Terms
    intercept: bool
    offsets: list[str]
    strata: list[str]
    random: list[str]  # the variable in (1 | site), if there is one


def parse(formula: str, table: Table, free: Sequence[str], several: bool = False) -> Parsed:
    """A dot stands for the `free` columns, less those that the formula gives another part.

    `a + b ~` is one response, their sum, unless there may be `several`.
    """
    match read(formula):
        case Chain(("~",), (left, right)):
            reader = _Reader(table)
        case Chain(("~", *_)):
            raise InputError(f"the formula {formula[:200]!r} has more than one ~")
        case _:
            raise InputError(f"the formula {formula[:200]!r} has no response; write 'y ~ a + b'")
    pairing, nodes = _responses(left, several)
    responses = list(map(reader.label, nodes))
    beside: dict[str, list[str]] = {"offset": [], "strata": [], "random": []}
    for node in _added(right):
        if part := _part_beside(node):
            beside[part[0]] += map(reader.label, part[1])
            reader.set_aside.add(id(node))
    offsets, strata, random = (list(dict.fromkeys(labels)) for labels in beside.values())
    if len(random) > 1:
        raise InputError(
            "a formula may have one random intercept; make the other factor a term, and force it "
            "with include="
        )

    named = Terms([], table.position, [], reader.expressions)
    taken = {name for x in (*responses, *offsets, *strata, *random) for name in named.inputs(x)}
    reader.dot = [name for name in free if name not in taken]
    terms = sorted(reader.products(right, True).values(), key=len)
    for label in responses:
        if (label,) in terms:
            raise InputError(f"{label!r} is the response, so it cannot be a term too")
    terms = _with_logical_factors(terms, reader, table)
    found = Terms(terms, table.position, [":".join(term) for term in terms], reader.expressions)
    return Parsed(responses, pairing, found, reader.intercept, offsets, strata, random)


class _Reader:
    """Names a formula's variables, and multiplies its terms out."""

    def __init__(self, table: Table) -> None:
        self._table, self._columns = table, table.position
        self.expressions: dict[str, Expression] = {}
        self.set_aside: set[int] = set()  # the nodes of offsets, strata and random intercepts
        self.dot: list[str] = []
        self.intercept = True

    def label(self, node: Node) -> str:
        if isinstance(node, Name):
            if node.name not in self._columns:
                raise unknown("the formula's name", node.name, self._columns)
            return node.name
        if (text := spell(node)) not in self._columns and text not in self.expressions:
            if isinstance(node, Call) and node.function in (*PAIRINGS, *BESIDE):
                raise _out_of_place(node)
            self.expressions[text] = Expression(text, self._columns)
        return text

    def products(self, node: Node, added: bool) -> Products:
        """Wherever 0 or 1 stands, it sets the intercept, by whether it is `added` or subtracted."""
        match node:
            case _ if id(node) in self.set_aside:
                return {}
            case Name(".", "."):
                return _products((name,) for name in self.dot)
            case Literal(0 | 1 as number):
                self.intercept = bool(number) == added
                return {}
            case Literal(value):
                raise InputError(
                    f"the formula has a bare {value!r}; put arithmetic in I(...), and an unusual "
                    "name in `backticks`"
                )
            case Prefix("+", operand):
                return self.products(operand, added)
            case Prefix("-", operand):
                if self.products(operand, not added):
                    raise InputError(
                        f"{spell(node)!r} follows no terms, so it removes nothing; subtract it "
                        f"from them, as in '. - a', or write I({spell(node)})"
                    )
                return {}
            case Chain(("+" | "-", *_) as operators, operands):
                total: Products = {}
                for operator, operand in zip(("+", *operators), operands, strict=True):
                    for key, term in self.products(operand, added == (operator == "+")).items():
                        total.setdefault(key, term) if operator == "+" else total.pop(key, None)
                return total
            case Chain((operator,), (base, exponent)) if operator in POWERS:
                return self._power(self.products(base, added), exponent)
            case Chain(operators, (first, *others)) if operators[0] not in BARS and any(
                operator in CROSSINGS for operator in operators
            ):
                left = self.products(first, added)
                for operator, operand in zip(operators, others, strict=True):
                    right = self.products(operand, added)
                    if operator not in CROSSINGS or not left or not right:
                        raise InputError(f"{spell(node)!r} is arithmetic; write I({spell(node)})")
                    left = self._cross(operator, left, right)
                return left
            case Chain(("|" | "||", *_)):
                raise _bad_bar(node)
            case Call("I", (Name(name) as column,)) if name in self._table.non_numeric:
                node = column  # a factor stays one
            case Chain() | Prefix():
                node = Call("I", (node,))
        return _products([(self.label(node),)])

    def in_formula(self, label: str) -> str:
        return label if label in self.expressions else quoted(label)

    def _cross(self, operator: str, left: Products, right: Products) -> Products:
        if len(left) == 1 and left.keys() == right.keys():
            raise self._vanishing(left, 2)
        if operator == ":":
            return _multiply(left, right)
        if operator == "%in%":
            return _multiply(left, _all_together(right))
        if operator == "/":
            return _products([*left.values(), *_multiply(_all_together(left), right).values()])
        return _products([*left.values(), *right.values(), *_multiply(left, right).values()])

    def _power(self, base: Products, exponent: Node) -> Products:
        match exponent:
            case Literal(int() as power) if power > 0:
                if len(base) == 1 and power > 1:
                    raise self._vanishing(base, power)
                terms = base
                for _ in range(min(power, len(base)) - 1):
                    terms = _multiply(terms, base)
                return terms
        raise InputError("a power of terms is a positive whole number; arithmetic needs I(...)")

    def _vanishing(self, base: Products, power: int) -> InputError:
        (term,) = base.values()
        text = "*".join(map(self.in_formula, term))
        return InputError(
            "in a formula, a term's product with itself is that term again; for a power write "
            f"I({f'({text})' if len(term) > 1 else text}**{power})"
        )


def _responses(left: Node, several: bool) -> tuple[str | None, Sequence[Node]]:
    match left:
        case Call("Surv", arguments, keywords):
            return "Surv", _survival_arguments(left, list(arguments), dict(keywords))
        case Call("cbind", arguments, keywords):
            return "cbind", [*arguments, *keywords.values()]
        case Chain(operators, operands) if several and set(operators) == {"+"}:
            return None, operands
    return None, [left]


def _survival_arguments(call: Call, arguments: list[Node], named: dict[str, Node]) -> list[Node]:
    """As in R, those without a name take the places that are left."""
    kind = named.pop("type", None)
    places = [name for name in SURV_ARGUMENTS if name not in named]
    named |= dict(zip(places, arguments, strict=False))
    usual = Literal("counting" if len(named) == len(SURV_ARGUMENTS) else "right")
    fits = len(arguments) <= len(places) and named.keys() <= set(SURV_ARGUMENTS)
    if not fits or "time" not in named or kind not in (None, usual):
        raise InputError(
            f"{spell(call)!r} is not Surv(time), Surv(time, event) or Surv(time, time2, event); "
            "times can only be censored on the right"
        )
    return [named[name] for name in SURV_ARGUMENTS if name in named]


def _added(node: Node) -> Iterator[Node]:
    """The parts of a sum, without those that are subtracted."""
    if isinstance(node, Chain) and node.operators[0] in ("+", "-"):
        for operator, operand in zip(("+", *node.operators), node.operands, strict=True):
            if operator == "+":
                yield from _added(operand)
    else:
        yield node


def _part_beside(node: Node) -> tuple[str, Sequence[Node]] | None:
    """The part that this gives variables, if it is no term."""
    match node:
        case Call("offset" | "strata" as part, arguments, keywords):
            if keywords or not arguments or (part == "offset" and len(arguments) > 1):
                raise InputError(f"{spell(node)!r} is not like offset(log(t)) or strata(a, b)")
            return part, arguments
        case Chain(("|",), (Literal(1), Name() | Call() as group), bracketed=True):
            return "random", [group]
    return None


def _with_logical_factors(terms: list[Term], reader: _Reader, table: Table) -> list[Term]:
    """In R a truth value is a factor, so it has both its levels where a term lacks its margin."""
    logical = table.logical | {text for text, one in reader.expressions.items() if one.is_logical}
    if not logical:
        return terms
    margins = {*map(frozenset, terms), *([frozenset[str]()] if reader.intercept else [])}
    factors = {
        label: reader.label(Call("C", (read(reader.in_formula(label)),)))
        for term in terms
        for label in logical.intersection(term)
        if frozenset(term) - {label} not in margins
    }
    return list(_products(tuple(factors.get(x, x) for x in term) for term in terms).values())


def _products(terms: Iterable[Term]) -> Products:
    found: Products = {}
    for term in terms:
        found.setdefault(frozenset(term), term)
    return found


def _all_together(terms: Products) -> Products:
    return _products([tuple(dict.fromkeys(label for term in terms.values() for label in term))])


def _multiply(left: Products, right: Products) -> Products:
    if len(left) * len(right) > MAX_PRODUCTS:
        raise InputError(
            f"the formula multiplies {len(left):,} terms by {len(right):,}, and the limit is "
            f"{MAX_PRODUCTS:,} products; use fewer variables or a lower order of interaction"
        )
    terms = _products(tuple(dict.fromkeys(a + b)) for a in left.values() for b in right.values())
    if max(map(len, terms)) > MAX_ORDER:
        raise InputError(f"an interaction in the formula passes the limit of {MAX_ORDER} variables")
    return terms


def _out_of_place(node: Node) -> InputError:
    return InputError(
        f"{spell(node)!r} is out of place: cbind and Surv are a whole response, and offset and "
        "strata are added to the terms, each alone"
    )


def _bad_bar(node: Node) -> InputError:
    return InputError(
        f"{spell(node)!r} cannot be fitted: the only term with a bar is one random intercept, "
        "added as (1 | site). For a slope in each group write x:site, for nested groups make one "
        "column of them, for fixed effects use absorb=, and for 'or' write I(a | b)"
    )
