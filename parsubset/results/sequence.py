"""The one interface of a sequence of models, whether a search, a stepwise run or a path made it."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd

from parsubset.arrays import Floats, Ints
from parsubset.design.design import Design
from parsubset.design.preparing import with_data
from parsubset.errors import InputError
from parsubset.fitting.estimate import Linear
from parsubset.options.selection import RULE, Rule
from parsubset.results.stored import Content, Stored, design_content

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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

    def row(self, rule: Rule | None = None) -> int:
        rule = rule or self.rule
        RULE.check("rule", rule)
        if rule not in self.rows:
            raise InputError(
                f"the rule {rule!r} chose another ridge penalty than this fit's; ask the "
                f"cross-validation itself, or run it with --rule {rule}"
            )
        return self.rows[rule]


class ModelSequence(Stored):
    """Members with an underscore are for the methods that repeat a fit, and not for users."""

    _design: Design
    _tuning: Tuning | None

    @property
    @abstractmethod
    def table(self) -> pd.DataFrame:
        """One row a model."""

    @property
    @abstractmethod
    def sizes(self) -> Ints:
        """Each model's number of predictors."""

    @property
    def names(self) -> tuple[str, ...]:
        """The candidate columns."""
        return self._design.encoding.names

    @property
    def n(self) -> int:
        """The number of rows that every model was fitted on."""
        return self._design.n

    @property
    def dropped(self) -> int:
        """The number of rows left out for a missing value."""
        return self._design.dropped

    @property
    def gaps(self) -> pd.Series:
        """How many of those rows each column lacks, the worst first."""
        return pd.Series(self._design.gaps.worst_first(), dtype=int, name="rows")

    @abstractmethod
    def model_at(self, row: int) -> Any:
        """The model in this row of the table, counted from 0."""

    def with_data(self, data: Any) -> Self:
        """The same, with its training rows from a frame or a pair (X, y)."""
        return self if data is None else self._with(with_data(self._design, data), self._tuning)

    @abstractmethod
    def _with(self, design: Design, tuning: Tuning | None) -> Self: ...

    @property
    @abstractmethod
    def _complexity(self) -> np.ndarray:
        """Numbers that order the models from the simplest."""

    @property
    @abstractmethod
    def _shortfall(self) -> str:
        """How the method fell short of its aim, if it did."""

    @abstractmethod
    def _linear(self) -> Linear:
        """Every model's linear predictor."""

    @abstractmethod
    def _counterparts(self, whole: Any) -> Ints:
        """For each model of a fit to all the rows, the row here that stands for it, or −1."""

    def _positions(self) -> pd.DataFrame:
        """The columns of the table that say where a model is in the sequence."""
        return self.table.filter(["lambda", "components", "size"])

    def _plot_validation(self, ax: "Axes | None") -> "Axes":
        from parsubset.report.curve_plots import validation_curve

        return validation_curve(self._positions(), self._tuned("this plot"), self._design, ax)

    def _content(self) -> Content:
        design, tuning = self._design, self._tuning
        return {
            "kind": self._kind,
            **design_content(design),
            "tuning": tuning and tuning._asdict() | {"curve": tuning.curve._asdict()},
        }

    def _tuned(self, need: str) -> Tuning:
        if self._tuning is None:
            raise InputError(f"{need} needs a cross-validation, and this fit had none")
        return self._tuning

    def _check_row(self, row: int) -> int:
        count = len(self.sizes)
        if not isinstance(row, int | np.integer) or not -count <= row < count:
            raise InputError(f"the table has rows 0 to {count - 1}, not {row!r}")
        return int(row) % count
