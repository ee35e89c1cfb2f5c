"""R's grammar, which formulas and their expressions share: text to a tree, and back to a label.

formulaic reads expressions by Python's grammar, in which `a > 1 & b > 2` means something else.
"""

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from parsubset.errors import InputError

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
POWERS = ("^", "**")
# How tightly each operator binds. Python's `%`, `//` and `~` are taken too, since R has none.
BINDING = {
    "~": 1,
    **dict.fromkeys(["|", "||"], 2),
    **dict.fromkeys(["&", "&&"], 3),
    **dict.fromkeys(COMPARISONS, 5),
    **dict.fromkeys(["+", "-"], 6),
    **dict.fromkeys(["*", "/", "%", "//"], 7),
    **dict.fromkeys(["%%", "%/%", "%in%"], 8),
    ":": 9,
    **dict.fromkeys(POWERS, 11),
}
PREFIX_BINDING = {"!": 4, "+": 10, "-": 10, "~": 10}
TIGHTEST = 12
MAX_DEPTH = 50  # of brackets and operators
BRACKETS = {"(": ")", "[": "]", "{": "}"}
LETTER = r"(?:[\w.]|[^\x00-\x7f\s])"
TOKEN = re.compile(
    rf"""(?P<number>\d{{1,3}}(?:_\d{{3}})+|(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?L?)(?!{LETTER})
    |(?:(?:base|stats|splines|survival)::)?(?P<word>{LETTER}+)
    |(?P<quoted>`[^`]+`)
    |(?P<text>'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*")
    |(?P<mark>%(?:in|/)?%|[<>=!]=|\*\*|//|&&|\|\||\S)""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Name:
    name: str
    spelled: str


@dataclass(frozen=True)
class Literal:
    value: int | float | str


@dataclass(frozen=True)
class Call:
    function: str  # "(" for a tuple, and "[" for a list
    arguments: tuple["Node", ...]
    keywords: Mapping[str, "Node"] = field(default_factory=dict)


@dataclass(frozen=True)
class Prefix:
    operator: str
    operand: "Node"


@dataclass(frozen=True)
class Chain:
    """Operands with operators that bind alike between them, so that a long sum is not deep."""

    operators: tuple[str, ...]
    operands: tuple["Node", ...]
    bracketed: bool = False


Node = Name | Literal | Call | Prefix | Chain


def read(text: str, binding: Mapping[str, float] = BINDING) -> Node:
    reader = _Reader(text, binding)
    tree = reader.expression(0)
    reader.expect("")
    return tree


def walk(node: Node) -> Iterator[Node]:
    """The node and all below it, from left to right."""
    yield node
    children: tuple[Node, ...] = ()
    match node:
        case Call(_, arguments, keywords):
            children = (*arguments, *keywords.values())
        case Prefix(_, operand):
            children = (operand,)
        case Chain(_, operands):
            children = operands
    for child in children:
        yield from walk(child)


def spell(node: Node, least: int = 0) -> str:
    """The text with regular spaces, and in brackets if it binds less tightly than `least`."""
    binding = TIGHTEST
    match node:
        case Name(_, spelled):
            text = spelled
        case Literal(value):
            text = repr(value)
        case Call(function, arguments, keywords):
            named = (f"{name}={spell(value)}" for name, value in keywords.items())
            inside = ", ".join([*map(spell, arguments), *named])
            if function in BRACKETS:
                lone = "," * (function == "(" and len(arguments) == 1)
                return f"{function}{inside}{lone}{BRACKETS[function]}"
            text = f"{function}({inside})"
        case Prefix(operator, operand):
            binding = PREFIX_BINDING[operator]
            text = operator + spell(operand, PREFIX_BINDING["-"])
        case Chain(operators, (first, *others), bracketed):
            binding = BINDING[operators[0]]
            is_power, compares = operators[0] in POWERS, operators[0] in COMPARISONS
            text = spell(first, binding + (is_power or compares))
            for operator, operand in zip(operators, others, strict=True):
                text += operator if operator in ("^", ":") else f" {operator} "
                text += spell(operand, binding + (not is_power))
            if bracketed and compares and least:
                return f"({text})"
    return f"({text})" if binding < least else text


class _Reader:
    """Precedence climbing."""

    def __init__(self, text: str, binding: Mapping[str, float]) -> None:
        self._text, self._binding, self._depth = text, binding, 0
        tokens = [(m.lastgroup, m[m.lastgroup or 0], m.start()) for m in TOKEN.finditer(text)]
        self._left = [("end", "", len(text))] * 2 + tokens[::-1]

    @property
    def _next(self) -> str:
        return self._left[-1][1]

    def expect(self, token: str) -> None:
        if not self._accept(token):
            raise self._fault()

    def expression(self, least: float) -> Node:
        """Read as far as the operators bind more tightly than `least`."""
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise InputError(f"the formula passes the limit of {MAX_DEPTH} levels of nesting")
        node = self._operand()
        while (binding := self._binding.get(self._next, 0)) > least:
            operators, operands = [], [node]
            while self._binding.get(self._next) == binding:
                operators.append(self._left.pop()[1])
                operands.append(self.expression(binding - (operators[-1] in POWERS)))
            node = Chain(tuple(operators), tuple(operands))
        self._depth -= 1
        return node

    def _accept(self, token: str) -> bool:
        if found := self._next == token:
            self._left.pop()
        return found

    def _operand(self) -> Node:
        kind, token, _ = self._left[-1]
        if kind in ("mark", "end") and token not in PREFIX_BINDING and token not in BRACKETS:
            raise self._fault()
        if kind in ("number", "text"):
            return self._literal()
        self._left.pop()
        if kind == "quoted":
            return Name(token[1:-1], token)
        if token in PREFIX_BINDING:
            return Prefix(token, self.expression(PREFIX_BINDING[token]))
        if token in BRACKETS:
            return self._bracketed(token)
        if not self._accept("("):
            return Name(token, token)
        match call := Call(token, *self._items(")")):
            case Call("Q", (Literal(str() as name),)):
                return Name(name, spell(call))
        return call

    def _literal(self) -> Literal:
        kind, token, _ = self._left[-1]
        try:
            if kind == "text":
                value = ast.literal_eval(token)
            else:
                digits = token.removesuffix("L").replace("_", "")
                value = int(digits) if digits.isdecimal() else float(digits)
        except (SyntaxError, ValueError) as error:
            raise self._fault() from error
        self._left.pop()
        return Literal(value)

    def _bracketed(self, opening: str) -> Node:
        if opening == "[":
            return Call(opening, *self._items("]"))
        first = self.expression(0)
        if opening == "(" and self._accept(","):
            others, keywords = self._items(")")
            return Call(opening, (first, *others), keywords)
        self.expect(BRACKETS[opening])
        if opening == "{":
            return Call("I", (first,))
        return replace(first, bracketed=True) if isinstance(first, Chain) else first

    def _items(self, closing: str) -> tuple[tuple[Node, ...], dict[str, Any]]:
        arguments, keywords = [], {}
        while not self._accept(closing):
            if self._left[-2][1] == "=" and self._left[-1][0] == "word":
                if self._next in keywords:
                    raise self._fault()
                name = self._left.pop()[1]
                self._left.pop()
                keywords[name] = self.expression(0)
            else:
                arguments.append(self.expression(0))
            if self._next != closing:
                self.expect(",")
        return tuple(arguments), keywords

    def _fault(self) -> InputError:
        _, token, place = self._left[-1]
        cause = f"{token!r} is out of place at character {place + 1}; " + {
            "=": "a comparison is written ==",
            "$": "name a column alone, without its table",
            "[": "a formula takes whole columns, so select rows or columns in the data",
        }.get(token, "an unusual name goes in `backticks`")
        cause = cause if token else "it ends too soon"
        return InputError(f"cannot read the formula {self._text[:200]!r}: {cause}")
