"""Files of earlier releases, converted once as they are read. docs/formats.md lists the changes."""

import hashlib
from dataclasses import replace
from typing import Any

import numpy as np

from parsubset.api.old_labels import respelled
from parsubset.arrays import Floats
from parsubset.data.encoding import Encoding
from parsubset.data.reduce import Reduction
from parsubset.data.response import Response
from parsubset.data.variables import Variable
from parsubset.design.design import Design
from parsubset.parallel.checkpoint import Arrays, State
from parsubset.results.stored import Content
from parsubset.search.goal import Goal
from parsubset.search.incumbents import as_models
from parsubset.search.subtrees import DETERMINED, Subtrees

FALSE_BOUNDS = "parsubset 0.2 could prove wrong models of this family on wide data"
SUMMED_COLUMNS, SAME_SUMS, SAME_REDUCTION = 64, 1e-9, 1e-6


def upgraded(content: Content, version: int) -> Content:
    """A saved result, path or cross-validation in today's format."""
    if version < 2:
        content = _from_format_1(content)
    if version < 3 and content["kind"] == "cross-validation":
        return content | {"fits": list(map(_from_format_2, content["fits"]))}
    return _from_format_2(content) if version < 3 else content


def _from_format_1(old: Content) -> Content:
    """It has least squares only, and neither the constraints nor the options."""
    name, models = old["response"], old["models"]
    request = {name: old[name] for name in ("criterion", "direction")}
    return old | {
        "kind": "search",
        "family": "gaussian",
        "response": Response((Variable(name, (name,)),)).to_json() | {"kind": "numeric"},
        "intercept": old["reduction"]["intercept"],
        "n": old["reduction"]["n"],
        "request": request | {"top": max(models["rank"], default=1), "version": "0.1.0"},
        "models": models | {"objective": models["rss"]},
        **dict.fromkeys(["fingerprint", "tuning", "rules", "criteria", "estimates"]),
    }


def _from_format_2(old: Content) -> Content:
    old = respelled(old)
    response: Content = dict(old["response"], sampling=False)
    pairing = "Surv" if response.pop("kind") == "survival" else "cbind"
    response["pairing"] = pairing if len(response["variables"]) > 1 else None
    new: Content = old | {"response": response, "fingerprint": None, "old_sums": old["fingerprint"]}
    if old["kind"] != "search":
        return new
    if old["rules"] is None:  # it came from format 1
        groups = [c for c in Encoding.from_json(old["encoding"]).terms.values() if len(c) > 1]
        new |= {"rules": {"groups": list(map(list, groups))}, "knows_rules": False}
    new = {"knows_rules": True, "doubt": ""} | new
    if old["criteria"] is not None:
        new["criteria"] = old["criteria"] | {"intercepts": int(old["intercept"]), "outputs": 1}
        new["estimates"] = [_estimate(one) for one in old["estimates"]]
    if old["reduction"] is None and old["family"] != "gaussian" and old["request"]["ridge"]:
        count = len(old["models"]["rank"])
        unproven = {"proven": [False] * count, "lower_bound": [0.0] * count}
        if old["models"]["optimum_proven"] is not None:
            unproven["optimum_proven"] = [False] * count
        new |= {"models": old["models"] | unproven, "doubt": FALSE_BOUNDS}
    return new


def _estimate(old: Content) -> Content:
    return old | {
        "spread": [1.0] * len(old["slopes"]),
        "levels": [old["level"]],
        "slopes": [[slope] for slope in old["slopes"]],
        "robust_root": None,
    }


def old_difference(design: Design, sums: Any, known: Reduction | None) -> str:
    """What differs from the data of an old result, as far as its sums or its R can show."""
    if known is not None:
        found, scales = design.reduction, known.scales
        same = np.isclose(found.scales, scales, SAME_REDUCTION, 0)
        same &= np.isclose(found.means / scales, known.means / scales, atol=SAME_REDUCTION)
        if same.all():
            same = np.isclose(found.r[:, -1] @ found.r, known.r[:, -1] @ known.r, 0, SAME_REDUCTION)
        if not same.all():
            return _name(design, int(same.argmin()))
    is_same = sums is None or np.allclose(_old_sums(design, SUMMED_COLUMNS), sums, SAME_SUMS, 0)
    return "" if is_same else "some value or weight"


def old_checkpoint(
    design: Design, goal: Goal, search: dict[str, Any], arrays: Arrays, version: int
) -> tuple[dict[str, Any], str, State]:
    """Its options under today's names, what differs in its data, and its state."""
    search = {"family": "gaussian", "ridge": 0.0, "within": None} | search
    search["weights_are"] = "counts" if design.response.sampling else None
    if version == 1:
        return _checkpoint_1(design, goal, search, arrays)
    state = State(
        arrays["models"], Subtrees(arrays["status"], arrays["bounds"]), arrays["objectives"]
    )
    if "sums" not in arrays:
        return search, _sketch_difference(design, arrays), state
    k, n = len(design.encoding.names), design.n
    if search["ridge"] and not design.family.linear and k > min(n, 300):  # its bounds may be false
        state = State(state.models, None)
    found = _old_sums(design, k)
    same = (
        np.isclose(arrays["sums"], found, SAME_SUMS, 0)
        if len(found) == len(arrays["sums"])
        else found < 0
    )
    return search, "" if same.all() else _name(design, int(same.argmin())), state


def _checkpoint_1(
    design: Design, goal: Goal, search: dict[str, Any], arrays: Arrays
) -> tuple[dict[str, Any], str, State]:
    """It has no spare columns, and banned any term with a dependent column."""
    space, encoding, rules = goal.space, design.encoding, goal.space.constraints
    usual = np.delete(np.arange(space.k), encoding.spare)
    if search["predictors"] != [encoding.names[j] for j in usual]:
        return search, "the predictors", State(arrays["members"], None)
    count, terms = len(rules.widths), rules.term_of[usual]
    matrices = np.eye(count, dtype=bool), np.zeros((count, count), bool)
    for matrix, relation in zip(matrices, (rules.needs, rules.conflicts), strict=True):
        for term, others in relation.items():
            matrix[term, list(others)] = True
    links = np.packbits([matrix[np.ix_(terms, terms)] for matrix in matrices]).tobytes()
    is_same = search.pop("groups, hierarchy or exclusive") == hashlib.sha256(links).hexdigest()
    forced = np.flatnonzero(rules.columns_of(rules.forced))
    search |= {
        "predictors": list(encoding.names),
        "groups, hierarchy, requires or exclusive": rules.digest if is_same else None,
        "include": sorted({*usual[search["include"]].tolist(), *set(forced) & set(encoding.spare)}),
        "max_size": space.k if search["max_size"] == len(usual) else search["max_size"],
    }
    if arrays["members"].dtype != bool:
        raise ValueError
    state = State(as_models([usual[members] for members in arrays["members"]]), None)
    if not (encoding.spare or (space.rank < space.k and rules.links_columns)):
        status = np.where(space.live, arrays["status"], DETERMINED).astype(arrays["status"].dtype)
        bounds = arrays["bounds"][:, : len(goal.sizes)].copy()
        state = state._replace(subtrees=Subtrees(status, bounds))
    plain = replace(design, known_reduction=design.reduction).without_spares()
    return search, _sketch_difference(plain, arrays), state


def _sketch_difference(design: Design, arrays: Arrays) -> str:
    reduction = design.reduction
    if len(arrays["means"]) != len(reduction.means):
        return "the predictors"
    spread, slack = reduction.scales / np.sqrt(reduction.total_weight), reduction.tolerance
    same = abs(arrays["means"] - reduction.means) <= slack * (abs(reduction.means) + spread)
    same &= abs(arrays["scales"] - reduction.scales) <= slack * reduction.scales
    if not same.all():
        return _name(design, int(same.argmin()))
    sketch = reduction.r.T @ (reduction.r @ arrays["probes"])
    return (
        "" if (abs(arrays["sketch"] - sketch) <= slack.max()).all() else "which cells share a row"
    )


def _old_sums(design: Design, count: int) -> Floats:
    sample = design.sample
    parts = (sample.y, sample.mass, sample.offset, sample.strata)
    others = np.column_stack([part for part in parts if part is not None])
    known = np.column_stack([sample.columns(slice(SUMMED_COLUMNS)), others])
    known = known - known.min(axis=0)
    known /= np.where(known.any(axis=0), known.max(axis=0), 1)
    weights = 1 + known @ (1 + np.sin(np.arange(known.shape[1]) ** 2))
    block = sample.matrix[:, :count].astype(float)
    positive = abs(block) if hasattr(block, "toarray") else block - block.min(axis=0)
    return np.append(weights @ positive, weights @ np.abs(others))


def _name(design: Design, column: int) -> str:
    names = design.encoding.names
    return f"column {names[column]!r}" if column < len(names) else "the response or the weights"
