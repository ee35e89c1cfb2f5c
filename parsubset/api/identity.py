"""What a checkpoint knows of its search, so that it is never resumed for another."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from parsubset.arrays import Floats
from parsubset.data.design import Design
from parsubset.data.reduce import Reduction
from parsubset.data.terms import MAX_DENSE_COLUMNS
from parsubset.options.subsets import SearchOptions
from parsubset.parallel.checkpoint import Arrays, State
from parsubset.search.goal import Goal
from parsubset.search.incumbents import as_models
from parsubset.search.subtrees import DETERMINED, Subtrees

# Data is recognised by its correlations times this many vectors, which take less room than R.
PROBES = 4
# Sums over the rows agree to this share between machines, and between orders of the rows.
SAME_SUMS = 1e-10
CONSTRAINTS = "groups, hierarchy, requires or exclusive"
UNSHOWN = ("predictors", "include", CONSTRAINTS, "groups, hierarchy or exclusive")


@dataclass(frozen=True)
class SearchIdentity:
    """The data is recognised up to rounding, since its sums differ in their last bits."""

    design: Design
    options: SearchOptions
    goal: Goal

    def describe(self) -> tuple[dict[str, Any], Arrays]:
        options, rules = self.options, self.goal.space.constraints
        relations = [{a: sorted(b) for a, b in r.items()} for r in (rules.needs, rules.conflicts)]
        links = (
            rules.term_of.astype("<i8").tobytes() + json.dumps(relations, sort_keys=True).encode()
        )
        described = self._shared_options(list(self.design.encoding.names)) | {
            CONSTRAINTS: hashlib.sha256(links).hexdigest(),
            "family": options.family,
            "ridge": float(options.ridge),
            "within": options.within and float(options.within),
        }
        wide = len(rules.term_of) > min(self.design.n, MAX_DENSE_COLUMNS)
        if self.design.in_memory and (wide or options.ridge or options.family != "gaussian"):
            return described, {"sums": self.design.fingerprint(every_column=True)}
        reduction = self.design.reduction
        probes = np.random.default_rng(0).uniform(-1, 1, (len(reduction.means), PROBES))
        return described, {
            "means": reduction.means,
            "scales": reduction.scales,
            "probes": probes,
            "sketch": _sketch(reduction, probes),
        }

    def difference(self, options: dict[str, Any], arrays: Arrays, version: int) -> str:
        design = self.design.without_spares() if version == 1 else self.design
        for name, here in (
            self._version_1_options() if version == 1 else self.describe()[0]
        ).items():
            if (there := options.get(name, here if version == 1 else None)) != here:
                return (
                    f"it has other {name}"
                    if name in UNSHOWN
                    else f"it has {name} {there}, not {here}"
                )
        if version == 1 and (self.options.family, self.options.ridge, self.options.within) != (
            "gaussian",
            0,
            None,
        ):
            return "it is of plain least squares"
        names = [*(f"column {name!r}" for name in design.encoding.names), "the response"]
        if "sums" not in arrays:
            return _reduction_difference(design.reduction, arrays, names)
        same = np.isclose(arrays["sums"], design.fingerprint(every_column=True), SAME_SUMS, 0)
        first = names[min(int(same.argmin()), len(names) - 1)]
        return "" if same.all() else f"its data or weights differ, first in {first}"

    def migrate(self, arrays: Arrays) -> State:
        """Format 1 banned any term with a dependent column, so such a tree is searched again."""
        space, encoding = self.goal.space, self.design.encoding
        usual = np.delete(np.arange(space.k), encoding.spare)
        if arrays["members"].dtype != bool:
            raise ValueError
        models = as_models([usual[members] for members in arrays["members"]])
        if encoding.spare or (space.rank < space.k and space.constraints.links_columns):
            return State(models, None)
        status = np.where(space.live, arrays["status"], DETERMINED).astype(arrays["status"].dtype)
        return State(models, Subtrees(status, arrays["bounds"][:, : len(self.goal.sizes)].copy()))

    def _shared_options(self, names: list[str]) -> dict[str, Any]:
        """Under the names that users know."""
        options, rules, k = self.options, self.goal.space.constraints, len(names)
        forced = {
            name
            for name, held in zip(
                self.design.encoding.names, rules.columns_of(rules.forced), strict=True
            )
            if held
        }
        criterion = options.criterion
        return {
            "predictors": names,
            "rows": int(self.design.n),
            "intercept": bool(self.design.intercept),
            "include": [j for j, name in enumerate(names) if name in forced],
            "top": int(options.top),
            "min_size": int(options.min_size),
            "max_size": k if options.max_size is None else min(k, int(options.max_size)),
            "criterion": criterion
            if criterion is None or isinstance(criterion, str)
            else float(criterion),
            "gap": float(options.gap),
        }

    def _version_1_options(self) -> dict[str, Any]:
        """It has a digest of the constraints as two matrices over the columns."""
        rules, encoding = self.goal.space.constraints, self.design.encoding
        count, terms = len(rules.widths), np.delete(rules.term_of, encoding.spare)
        matrices = np.eye(count, dtype=bool), np.zeros((count, count), bool)
        for matrix, relation in zip(matrices, (rules.needs, rules.conflicts), strict=True):
            for term, others in relation.items():
                matrix[term, list(others)] = True
        links = np.packbits([matrix[np.ix_(terms, terms)] for matrix in matrices]).tobytes()
        names = encoding.usual_names(np.arange(len(encoding.names)))
        return self._shared_options(names) | {
            "groups, hierarchy or exclusive": hashlib.sha256(links).hexdigest()
        }


def _reduction_difference(reduction: Reduction, arrays: Arrays, names: list[str]) -> str:
    spread = reduction.scales / np.sqrt(reduction.total_weight)
    slack = reduction.tolerance
    same = abs(arrays["means"] - reduction.means) <= slack * (abs(reduction.means) + spread)
    same &= abs(arrays["scales"] - reduction.scales) <= slack * reduction.scales
    if not same.all():
        return f"its data or weights differ, first in {names[same.argmin()]}"
    same = abs(arrays["sketch"] - _sketch(reduction, arrays["probes"])) <= slack.max()
    return "" if same.all() else "its data or weights differ"


def _sketch(reduction: Reduction, probes: Floats) -> Floats:
    return reduction.r.T @ (reduction.r @ probes)
