"""What a checkpoint knows of its search, so that it is never resumed for another."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from parsubset.api.old_formats import old_checkpoint
from parsubset.design.design import Design
from parsubset.options.subsets import Averaging, SearchOptions
from parsubset.parallel.checkpoint import VERSION, Arrays, State
from parsubset.search.goal import Goal

CONSTRAINTS = "groups, hierarchy, requires or exclusive"
UNSHOWN = ("predictors", "include", "rules", "model_prior", CONSTRAINTS)


@dataclass(frozen=True)
class SearchIdentity:
    design: Design
    options: SearchOptions | Averaging
    goal: Goal
    odds: tuple[float, ...] = ()  # of the terms, in an average

    def describe(self) -> tuple[dict[str, Any], Arrays]:
        """The options have the names that users know."""
        design, options, rules = self.design, self.options, self.goal.space.constraints
        k, criterion = self.goal.k, options.criterion
        described = {
            "predictors": list(design.encoding.names),
            "rows": int(design.n),
            "intercept": bool(design.intercept),
            "include": np.flatnonzero(rules.columns_of(rules.forced)).tolist(),
            "min_size": int(options.min_size),
            "max_size": k if options.max_size is None else min(k, int(options.max_size)),
            "criterion": criterion if isinstance(criterion, str | None) else float(criterion),
            CONSTRAINTS: rules.digest,
            "family": design.family.name,
            **{name: getattr(design.family, name, None) for name in ("theta", "power")},
            "ridge": float(options.ridge),
            "weights_are": "sampling" if design.response.sampling else None,
            "rules": json.loads(json.dumps(design.rules.on_fit)) or None,
        }
        if isinstance(options, SearchOptions):
            described |= {"top": int(options.top), "gap": float(options.gap)}
            described |= {"within": options.within and float(options.within), "tolerance": None}
        else:
            prior = options.model_prior if isinstance(options.model_prior, str) else ""
            prior += hashlib.sha256(np.round(self.odds, 9).tobytes()).hexdigest()
            described |= {"tolerance": float(options.tolerance or 0), "model_prior": prior}
            described |= {"g": options.g and float(options.g)}
        return described, {"fingerprint": design.sums[:3]}

    def read(self, search: dict[str, Any], arrays: Arrays, version: int) -> tuple[str, State]:
        if version < VERSION:
            search, other, state = old_checkpoint(self.design, self.goal, search, arrays, version)
        else:
            other, state = self.design.differs_from(arrays["fingerprint"]), State.of(arrays)
        for name, here in self.describe()[0].items():
            if (there := search.get(name)) != here:
                shown = f"other {name}" if name in UNSHOWN else f"{name} {there}, not {here}"
                return f"it has {shown}", state
        return other and f"its data differs, first in {other}", state
