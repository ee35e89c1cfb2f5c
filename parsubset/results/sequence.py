"""The one interface of a sequence of models, whether a search, a stepwise run or a path made it."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd

from parsubset.arrays import Floats, Ints
from parsubset.errors import InputError
from parsubset.options.selection import RULE, Rule
from parsubset.results.stored import Stored
from parsubset.results.training import Linear, Training

if TYPE_CHECKING:
    from matplotlib.axes import Axes

RULE_NAMES: dict[Rule, str] = {"min": "Least error", "1se": "Within one standard error"}


class Curve(NamedTuple):
    """Each model's mean held-out loss, and that mean's standard error."""

    error: Floats
    stderr: Floats

    @classmethod
    @np.errstate(invalid="ignore", over="ignore")
    def of(cls, errors: Floats, shares: Floats) -> "Curve":
        """From errors[fold, model], each fold counting by its share."""
        error = np.average(errors, 0, shares)
        spread = np.average((errors - error) ** 2, 0, shares)
        return cls(error, np.sqrt(spread / (len(shares) - 1)) if len(shares) > 1 else 0 * error)

    def choice(self, rule: Rule, complexity: np.ndarray) -> int:
        """The model of least error, or the simplest within one standard error of it."""
        RULE.check("rule", rule)
        order = np.argsort(complexity, kind="stable")
        error = self.error[order]
        least = np.nanargmin(error)
        margin = np.nan_to_num(self.stderr[order][least]) if rule == "1se" else 0
        return int(order[np.argmax(error <= error[least] + margin)])


class Tuning(NamedTuple):
    """A cross-validation's verdict, which `best` then follows."""

    curve: Curve
    folds: int
    rule: Rule
    rows: dict[Rule, int]  # each rule's choice, unless that has another ridge penalty


@dataclass(frozen=True, eq=False, repr=False)
class ModelSequence(Stored):
    training: Training
    tuning: Tuning | None = field(default=None, kw_only=True)

    @property
    @abstractmethod
    def table(self) -> pd.DataFrame:
        """One row a model."""

    @property
    @abstractmethod
    def sizes(self) -> Ints:
        """Each model's number of predictors."""

    @property
    @abstractmethod
    def complexity(self) -> np.ndarray:
        """Numbers that order the models from the simplest."""

    @property
    @abstractmethod
    def shortfall(self) -> str:
        """How the method fell short of its aim, if it did."""

    @abstractmethod
    def model_at(self, row: int) -> Any:
        """The model in this row of the table, counted from 0."""

    @abstractmethod
    def best(self) -> Any:
        """The model that the method, or its cross-validation, chooses."""

    @abstractmethod
    def linear(self) -> Linear:
        """Every model's linear predictor."""

    @abstractmethod
    def counterparts(self, whole: Any) -> Ints:
        """For each model of a fit to all the rows, the row here that stands for it, or −1."""

    @abstractmethod
    def plot(self, kind: Any = ..., *, ax: Any = None) -> Any:
        """Draw the models."""

    @property
    def names(self) -> tuple[str, ...]:
        """The candidate columns."""
        return self.training.encoding.names

    @property
    def n(self) -> int:
        """The number of rows that every model was fitted on."""
        return self.training.n

    @property
    def dropped(self) -> int:
        """The number of rows left out for a missing value."""
        return self.training.dropped

    def with_data(self, data: Any) -> Self:
        """The same, with its training rows from a frame or a pair (X, y)."""
        return replace(self, training=self.training.with_rows(data))

    def positions(self) -> pd.DataFrame:
        """The columns of the table that say where a model is in the sequence."""
        return self.table.filter(["lambda", "components", "size"])

    def tuned_row(self, rule: Rule | None = None) -> int:
        """The row that cross-validation chose."""
        tuning = self._require_tuning(f"the rule {rule!r}")
        rule = rule or tuning.rule
        RULE.check("rule", rule)
        if rule not in tuning.rows:
            raise InputError(
                f"the rule {rule!r} chose another ridge penalty than this fit's; ask the "
                f"cross-validation itself, or run it with --rule {rule}"
            )
        return tuning.rows[rule]

    def plot_validation(self, ax: "Axes | None") -> "Axes":
        from parsubset.report.curve_plots import error_curve

        tuning = self._require_tuning("this plot")
        table = self.positions().assign(**tuning.curve._asdict())
        marked = {RULE_NAMES[rule]: row for rule, row in tuning.rows.items()}
        return error_curve(table, marked, self.training.family.error_name, ax)

    def content(self) -> dict[str, Any]:
        training = self.training.without_rows()
        content = {
            "kind": self.kind,
            "encoding": training.encoding.to_json(),
            "family": training.family.name,
            "response": training.response.to_json(),
            "intercept": training.intercept,
            "n": training.n,
            "dropped": training.dropped,
            "fingerprint": training.fingerprint,
            "tuning": None,
        }
        if self.tuning:
            content["tuning"] = self.tuning._asdict() | {"curve": self.tuning.curve._asdict()}
        return content

    def _require_tuning(self, need: str) -> Tuning:
        if self.tuning is None:
            raise InputError(f"{need} needs a cross-validation, and this fit had none")
        return self.tuning

    def _check_row(self, row: int) -> int:
        count = len(self.sizes)
        if not isinstance(row, int | np.integer) or not -count <= row < count:
            raise InputError(f"the table has rows 0 to {count - 1}, not {row!r}")
        return int(row) % count
