"""The options of the data, and of the methods that choose subsets."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import field
from typing import TYPE_CHECKING, Annotated, Any, Literal

from parsubset.errors import InputError
from parsubset.options.declare import Options
from parsubset.options.kinds import (
    Choice,
    ChoiceOrNumber,
    File,
    NameLists,
    NameMap,
    Names,
    Number,
    Option,
    Ranges,
    Signs,
    Switch,
    Text,
    Whole,
)

if TYPE_CHECKING:
    from distributed import Client

MOST_TOP = 10_000
# A split makes up to 2**depth subtrees.
GREATEST_DEPTH = 64

Name = str | int
Criterion = Literal["aic", "aicc", "bic", "ebic", "ebicc", "cp", "adj_r2"]
SearchFamily = Literal[
    "gaussian",
    "binomial",
    "poisson",
    "cox",
    "quasibinomial",
    "quasipoisson",
    "negbinomial",
    "gamma",
    "tweedie",
    "multinomial",
    "ordinal",
]
WeightsAre = Literal["counts", "sampling"]
Direction = Literal["forward", "backward", "both"]
Order = Literal["lexicographic", "natural"]

CRITERION = ChoiceOrNumber(
    "Find the best models of whatever size by this, or by this penalty for each coefficient.",
    Criterion,
)
POSITIVE = Text("The label that counts as 1. By default the later one, but for a status in words.")
THETA = Number(
    "Fixes the negative binomial's θ, which each model otherwise estimates.", positive=True
)
TIME_LIMIT = Number(
    "Seconds after which to give the best models found, each with a lower bound.", finite=False
)


class Rows(Options):
    X: Annotated[Any, Option("The predictors, in NumPy, pandas, SciPy or Dask; or a formula.")] = (
        field(kw_only=False)
    )
    y: Annotated[
        Any, Option("The response, or its column's name. Rows with a gap are dropped.")
    ] = field(default=None, kw_only=False)
    data: Annotated[Any, Option("The columns of a formula.")] = None
    exclude: Annotated[Iterable[Name] | None, Names("Columns or terms that are in no model.")] = (
        None
    )
    intercept: Annotated[bool, Switch("Whether every model has an intercept.")] = True
    weights: Annotated[Any, Text("The rows' weights, or their column's name.")] = None
    weights_are: Annotated[
        WeightsAre | None,
        Choice(
            "By default, sampling weights if they are not whole and rows are events.", WeightsAre
        ),
    ] = None
    offset: Annotated[Any, Text("Added to the linear predictor: values, or a column's name.")] = (
        None
    )
    cluster_by: Annotated[
        str | None,
        Text("The column of sites or the like: errors are clustered, and samples keep each whole."),
    ] = None


class Included(Options):
    include: Annotated[
        Iterable[Name] | None,
        Names("Columns or terms that are in every model, unpenalised in a path."),
    ] = None


class Grouped(Options):
    groups: Annotated[
        Any, NameLists("Columns that enter and leave together, as a factor's do.")
    ] = None


class TermRules(Included, Grouped):
    exclusive: Annotated[
        Iterable[Iterable[Name]] | None, NameLists("Terms of which at most one may enter.")
    ] = None
    hierarchy: Annotated[bool, Switch("Whether a:b enters only with a and b.")] = True
    requires: Annotated[
        Mapping[Any, Any] | None, NameMap("A term, and those that it enters only with.")
    ] = None
    signs: Annotated[
        Any, Signs("1, -1 or 'marginal' for every numeric column's coefficient, or these by name.")
    ] = None
    bounds: Annotated[
        Any, Ranges("(low, high) for every numeric column's coefficient, or these by name.")
    ] = None
    max_vif: Annotated[float | None, Number("The greatest variance inflation of a term.", 1)] = None
    max_correlation: Annotated[
        float | None, Number("The greatest correlation of two terms.", most=1, positive=True)
    ] = None
    max_pvalue: Annotated[
        float | None, Number("The greatest p-value of a term's Wald test.", most=1, positive=True)
    ] = None


class Outcome(Options):
    family: Annotated[SearchFamily, Choice("The kind of response.", SearchFamily)] = "gaussian"
    positive: Annotated[Any, POSITIVE] = None
    theta: Annotated[float | None, THETA] = None
    power: Annotated[
        float | None,
        Number("Tweedie: the variance is the mean to this, by default 1.5.", 1.01, 1.99),
    ] = None
    absorb: Annotated[
        Iterable[Name] | None, Names("Factors with any number of levels that every model has.")
    ] = None


class ModelOptions(Outcome):
    ridge: Annotated[float, Number("λ: add λ‖β‖², on standardised columns, to the loss.")] = 0.0
    min_size: Annotated[int, Whole("The fewest predictor columns, forced ones too.")] = 0
    max_size: Annotated[int | None, Whole("The most predictor columns.")] = None

    def check(self) -> None:
        if self.max_size is not None and self.max_size < self.min_size:
            raise InputError(f"max_size ({self.max_size}) is below min_size ({self.min_size})")


class Where(Options):
    client: Annotated[
        "Client | None", Option("A Dask client. By default the active one, unless n_jobs is given.")
    ] = None
    n_jobs: Annotated[
        int | None, Whole("Local threads. By default every core; -2 is all but one.", -(2**31))
    ] = None
    progress: Annotated[
        bool | None,
        Switch("Whether to show a bar. By default, long work has one or writes to the log."),
    ] = None


class Effort(Options):
    time_limit: Annotated[float | None, TIME_LIMIT] = None
    gap: Annotated[float, Number("Accept models within this share of the optimum.", 0, 1000)] = 0.0
    depth: Annotated[
        int | None, Whole("How many branchings down the tree is cut into tasks.", 0, GREATEST_DEPTH)
    ] = None


class SearchOptions(ModelOptions, Effort, Where):
    top: Annotated[int, Whole("Models to keep of each size, or by the criterion.", 1, MOST_TOP)] = 1
    criterion: Annotated[Criterion | float | None, CRITERION] = None
    within: Annotated[
        float | None, Number("In place of top: every model this near the best by the criterion.")
    ] = None
    checkpoint: Annotated[
        str | os.PathLike[str] | None, File("A file that is kept up to date, and resumed from.")
    ] = None

    def check(self) -> None:
        super().check()
        if self.within is not None and (self.criterion is None or self.top != 1):
            raise InputError("within needs a criterion, and takes the place of top")
        if self.within is not None and (self.ridge or self.criterion == "adj_r2"):
            raise InputError("within has no meaning with ridge, or by adjusted R²")


class BestSubsets(Rows, TermRules, SearchOptions):
    pass


class Stepwise(Rows, TermRules, ModelOptions, Where):
    direction: Annotated[
        Direction, Choice("'both' goes forward, and steps back when that does better.", Direction)
    ] = "forward"
    optimum: Annotated[bool, Switch("Whether to run the exact search too, to compare.")] = True
    time_limit: Annotated[float | None, TIME_LIMIT] = 10.0


class AllSubsets(Rows, TermRules, ModelOptions):
    order: Annotated[Order, Choice("As in a dictionary, or by size.", Order)] = "lexicographic"
    min_size: Annotated[int, Whole("The fewest predictor columns.")] = 1
