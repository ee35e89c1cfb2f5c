"""Respell the expressions that parsubset 0.1 and 0.2 saved, so that they mean what was fitted."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from parsubset.data.expressions import FROM_0_2, ORDERINGS
from parsubset.data.syntax import (
    BINDING,
    Call,
    Chain,
    Literal,
    Name,
    Node,
    Prefix,
    read,
    spell,
    walk,
)
from parsubset.io.messages import warn

# Those releases read expressions as Python does, where & and | bind more tightly than comparisons.
PYTHON_BINDING = {**BINDING, "|": BINDING["=="] + 0.3, "&": BINDING["=="] + 0.6}
LEARNING = ("center", "scale", "standardize", "poly", "bs", "cr", "cs", "cc")

Saved = Mapping[str, Any]


def respelled(content: Saved) -> dict[str, Any]:
    """A saved search or path, with its encoding and response as they are saved today."""
    encoding, response = content["encoding"], content["response"]
    variables = list(map(_variable, encoding["variables"]))
    labels = [variable["label"] for variable in encoding["variables"]]
    new = {old: variable["label"] for old, variable in zip(labels, variables, strict=True)}
    changed = sorted((old for old in new if new[old] != old), key=len, reverse=True)
    if changed:
        pattern, columns = re.compile("|".join(map(re.escape, changed))), set(encoding["inputs"])

        def renamed(name: str) -> str:
            return name if name in columns else pattern.sub(lambda old: new[old[0]], name)

        encoding = encoding | {
            "names": list(map(renamed, encoding["names"])),
            "terms": {renamed(term): own for term, own in encoding["terms"].items()},
            "recipes": {
                renamed(name): [[new.get(label, label), number] for label, number in recipe]
                for name, recipe in encoding["recipes"].items()
            },
        }
    lists = {key: list(map(_variable, response[key])) for key in ("variables", "offsets", "strata")}
    return {
        **content,
        "encoding": encoding | {"variables": variables},
        "response": response | lists,
    }


def _variable(saved: Saved) -> Saved:
    """An old one has a `state`, keyed by where each call starts in the text."""
    if "state" not in saved:
        return saved
    label, memories = saved["label"], dict(saved["state"]["items"])
    if saved["inputs"] == [label]:
        return {**saved, "learned": saved["state"]}
    fitted = read(label, PYTHON_BINDING)
    tree = _explicit(fitted)
    if fitted != read(label):
        warn(
            f"the release that saved this read {label!r} as {spell(fitted)!r}, unlike R; it "
            "predicts as it was fitted, so search again if that is not what you meant"
        )
    calls = (spell(x) for x in walk(tree) if isinstance(x, Call) and x.function in LEARNING)
    items = [*zip(calls, map(memories.get, sorted(memories, key=int)), strict=True)]
    return {**saved, "label": spell(tree), "learned": {"items": [*items, (FROM_0_2, True)]}}


def _explicit(node: Node) -> Node:
    """They rounded as NumPy does, and compared the levels of any factor as text."""
    match node:
        case Call(function, arguments, keywords):
            if function == "round" and len(arguments) + len(keywords) > 1:
                function = "np.round"
            named = {key: _explicit(value) for key, value in keywords.items()}
            return Call(function, tuple(map(_explicit, arguments)), named)
        case Prefix(operator, operand):
            return Prefix(operator, _explicit(operand))
        case Chain(operators, operands):
            sides = list(map(_explicit, operands))
            text = any(isinstance(side, Literal) and isinstance(side.value, str) for side in sides)
            if text and not set(operators).isdisjoint(ORDERINGS):
                sides = [Call("as.character", (x,)) if isinstance(x, Name) else x for x in sides]
            return replace(node, operands=tuple(sides))
    return node
