"""The options of the methods that repeat a fit on parts of the rows."""

from collections.abc import Callable, Sequence
from dataclasses import field
from typing import Annotated, Any, Literal

from parsubset.errors import InputError
from parsubset.options.declare import Options
from parsubset.options.kinds import Choice, Number, Numbers, Option, Text, Whole, Words
from parsubset.options.paths import (
    RATIO,
    AdaptiveLasso,
    Clustering,
    GroupLasso,
    Lars,
    Lasso,
    LassoFamily,
    PcLasso,
    Seeded,
    VpLasso,
)
from parsubset.options.subsets import (
    CRITERION,
    Criterion,
    Effort,
    ModelOptions,
    Outcome,
    Rows,
    SearchFamily,
    Stepwise,
    TermRules,
    Where,
)

MOST_SAMPLES = 1_000_000
Rule = Literal["min", "1se"]
AnyFamily = Literal[SearchFamily, LassoFamily]

RULE = Choice("Least error, or the simplest model within a standard error of it.", Rule)
RULE_NAMES: dict[Rule, str] = {"min": "Least error", "1se": "Within one standard error"}
RIDGES = Numbers("One or more λ of a ridge penalty, to choose from together with the size.")


class _Folds(Whole):
    """A number is checked here, and anything else against the rows."""

    def check(self, name: str, value: Any) -> None:
        if isinstance(value, type) or not (hasattr(value, "__iter__") or hasattr(value, "split")):
            super().check(name, value)


FOLDS = _Folds("A number, a label for each row, a scikit-learn splitter, or its splits.", 2)


class _Times(Numbers):
    """Durations are checked where they become days."""

    def check(self, name: str, value: Any) -> None:
        pass


TIMES = _Times("Cox: the times at which to judge survival, in the response's units.")


class Folding(Seeded):
    fold_groups: Annotated[
        Any,
        Text("A label for each row, or their column: rows with one label are held out together."),
    ] = None
    fold_time: Annotated[
        Any, Text("A time for each row, or their column: each fold is predicted from earlier rows.")
    ] = None


class _Method(Options):
    method: Annotated[
        str | Callable[..., Any], Option("best_subsets, stepwise or any path, or its name.")
    ] = field(kw_only=False)


class CrossValidate(  # type: ignore[misc]
    Stepwise, Effort, Lasso, AdaptiveLasso, Lars, GroupLasso, PcLasso, VpLasso, Folding, _Method
):
    """Takes the keywords of every method, and passes on those that were given."""

    X: Annotated[Any, Option("The predictors or a formula, as for the method.")] = field(
        kw_only=False
    )
    y: Annotated[Any, Option("The response, as for the method.")] = field(
        default=None, kw_only=False
    )
    folds: Annotated[Any, FOLDS] = field(default=10, kw_only=False)
    family: Annotated[AnyFamily, Choice("The kind of response.", AnyFamily)] = "gaussian"  # type: ignore[assignment]
    ridge: Annotated[float | Sequence[float], RIDGES] = 0.0  # type: ignore[assignment]
    ratio: Annotated[float | Sequence[float] | None, RATIO] = None  # type: ignore[assignment]
    time_limit: Annotated[float | None, Number("Seconds for each search.", finite=False)] = None

    def check(self) -> None:
        """Each method checks its own."""


class Compare(Rows, TermRules, Outcome, Folding, Where):
    methods: Annotated[Any, Words("The methods to compare. By default, those that apply.")] = None
    folds: Annotated[Any, FOLDS] = 5
    inner_folds: Annotated[int, Whole("The folds by which each method is tuned.", 2)] = 5
    rule: Annotated[Rule, RULE] = "min"
    time_limit: Annotated[float | None, Number("Seconds for each search.", finite=False)] = 10.0
    max_size: Annotated[int | None, Whole("The most columns in a subset.")] = None
    ridge: Annotated[float | Sequence[float] | None, RIDGES] = None


class OneModel(ModelOptions, Effort):
    """A search for the one model that a criterion or a size chooses."""

    criterion: Annotated[Criterion | float | None, CRITERION] = None
    size: Annotated[int | None, Whole("Choose the best of this size, by no criterion.")] = None

    def check(self) -> None:
        super().check()
        has_range = self.min_size > 0 or self.max_size is not None
        if self.size is not None and (has_range or self.criterion is not None):
            raise InputError(
                "size fixes the model's size, so give no criterion, min_size or max_size"
            )


class SelectionFrequency(Rows, TermRules, OneModel, Seeded, Where):
    samples: Annotated[
        int, Whole("How often to draw n rows with replacement.", 1, MOST_SAMPLES)
    ] = 200


class Validate(SelectionFrequency):
    times: Annotated[Any, TIMES] = None


class Infer(Rows, TermRules, OneModel, Seeded, Where):
    splits: Annotated[int, Whole("How often to split the rows in two.", 1, MOST_SAMPLES)] = 50
    level: Annotated[float, Number("The intervals' coverage.", 0.5, 0.9999)] = 0.95


class ClusterVariables(Clustering):
    X: Annotated[Any, Option("The columns, or the right side of a formula.")] = field(kw_only=False)
    data: Annotated[Any, Option("The columns of a formula.")] = None
    exclude: Annotated[Any, Option("Columns to leave out.")] = None
    weights: Annotated[Any, Option("The rows' weights, or their column's name.")] = None
