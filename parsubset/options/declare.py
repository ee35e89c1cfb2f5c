"""Options as frozen dataclasses, and public functions that take their fields as keywords."""

import functools
import inspect
import textwrap
from collections.abc import Callable
from dataclasses import MISSING, dataclass, field, fields
from typing import Any, NamedTuple, ParamSpec, Self, TypeVar, dataclass_transform, get_args

from parsubset.options.kinds import Choice, Option, spelled

Keywords = ParamSpec("Keywords")
Chosen = TypeVar("Chosen", bound="Options")
Returned = TypeVar("Returned")


class Declared(NamedTuple):
    option: Option
    annotation: Any
    default: Any


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
class Options:
    """A subclass declares fields as `name: Annotated[type, Option] = default`."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, kw_only=True, eq=False, repr=False)(cls)
        _DECLARED[cls] = _fields_of(cls)

    def __post_init__(self) -> None:
        for name, (option, annotation, default) in declared(type(self)).items():
            value = getattr(self, name)
            if isinstance(option, Choice):
                vars(self)[name] = value = value if value is default else spelled(value)
            is_allowed_none = value is None and type(None) in get_args(annotation)
            if value is not default and not is_allowed_none:
                option.check(name, value)
        self.check()

    @property
    def given(self) -> frozenset[str]:
        """The names of the keywords that the caller of a public function wrote out."""
        return vars(self).get("_given", frozenset())

    def check(self) -> None:
        """Refuse values that contradict each other."""

    @classmethod
    def among(cls, other: "Options", **changes: Any) -> Self:
        """Those of another's options that this class has too."""
        shared = {name: value for name, value in vars(other).items() if name in declared(cls)}
        return cls(**shared | changes)


_DECLARED: dict[type, dict[str, Declared]] = {}


def declared(options: type[Options]) -> dict[str, Declared]:
    """Each field of a class, those of its first base first."""
    return _DECLARED[options]


def _fields_of(options: Any) -> dict[str, Declared]:
    found = {}
    for one in fields(options):
        annotation, option = get_args(one.type)
        found[one.name] = Declared(option, annotation, one.default)
    inherited = [name for base in options.__bases__ for name in _DECLARED.get(base, ())]
    return {name: found[name] for name in [*inherited, *found]}


def takes(
    options: Callable[Keywords, Chosen],
) -> Callable[[Callable[[Chosen], Returned]], Callable[Keywords, Returned]]:
    """Give a function of one `Options` their fields as its parameters, and document them."""

    def decorate(function: Callable[[Chosen], Returned]) -> Callable[Keywords, Returned]:
        @functools.wraps(function)
        def public(*args: Keywords.args, **keywords: Keywords.kwargs) -> Returned:
            chosen = options(*args, **keywords)
            vars(chosen)["_given"] = frozenset(keywords)
            return function(chosen)

        kind: Any = options
        actual = inspect.signature(kind).parameters
        positional = [name for name in actual if actual[name].kind is not actual[name].KEYWORD_ONLY]
        described = {name: declared(kind)[name] for name in [*positional, *declared(kind)]}
        parameters = [
            actual[name].replace(annotation=one.annotation) for name, one in described.items()
        ]
        returned = function.__annotations__["return"]
        vars(public)["__signature__"] = inspect.Signature(parameters, return_annotation=returned)
        kind.__init__.__qualname__ = function.__name__  # for the message on an unknown keyword
        public.__doc__ = _with_parameters(function.__doc__, described)
        return public

    return decorate


def _with_parameters(docstring: str | None, described: dict[str, Declared]) -> str:
    lines = ["Parameters", "----------"]
    for name, (option, _, default) in described.items():
        lines.append(name if default is MISSING else f"{name} : default {default!r}")
        lines.append(textwrap.indent(textwrap.fill(option.help, 92), "    "))
    text = inspect.cleandoc(docstring or "")
    return text.replace("\nReturns\n", "\n" + "\n".join(lines) + "\n\nReturns\n", 1)
