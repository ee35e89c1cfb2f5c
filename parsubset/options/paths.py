"""The options of the penalised paths."""

from collections.abc import Sequence
from numbers import Real
from typing import Annotated, Any, Literal

from parsubset.errors import InputError
from parsubset.options.declare import Options
from parsubset.options.kinds import Choice, Number, Numbers, Switch, Whole
from parsubset.options.subsets import POSITIVE, BestSubsets, Grouped, Included, Rows, Stepwise

PathFamily = Literal["gaussian", "binomial", "poisson", "cox"]
LassoFamily = Literal[PathFamily, "multinomial", "mgaussian"]
Variant = Literal["lasso", "lar"]

BOOTSTRAPS = 50
RATIOS = (1.0, 0.95, 0.9, 0.75, 0.5, 0.25)  # those that VPLasso tries; a tie goes to the lasso
L1_RATIO = Number("The lasso's share α of the penalty. The rest is ridge, or on groups.", most=1)
TOL = Number("The violation of optimality allowed, over sd(column)·sd(y).", positive=True)
RATIO = Numbers(
    "How much of a second component is kept beside a first; 1 is the lasso.", most=1, positive=True
)


class Seeded(Options):
    seed: Annotated[int, Whole("The same seed gives the same answer, on any workers.")] = 0


class Penalised(Rows, Included):
    standardize: Annotated[
        bool, Switch("Penalise standardised columns. Results are in the data's units.")
    ] = True


class OnGrid(Penalised):
    lambdas: Annotated[
        Any, Numbers("The strengths of the penalty. By default, 100 that span the whole path.")
    ] = None

    def lambda_power(self) -> float:
        """A fold that has the share s of the rows shrinks as much with λ·s**power."""
        return 0.0


class WithFamily(OnGrid):
    family: Annotated[PathFamily, Choice("The kind of response.", PathFamily)] = "gaussian"
    positive: Annotated[Any, POSITIVE] = None


class Lasso(WithFamily):
    family: Annotated[LassoFamily, Choice("The kind of response.", LassoFamily)] = "gaussian"  # type: ignore[assignment]
    l1_ratio: Annotated[float, L1_RATIO] = 1.0
    grouped: Annotated[bool, Switch("Multinomial: enter for all classes or none.")] = False
    tol: Annotated[float | None, TOL] = None

    def check(self) -> None:
        if self.grouped and self.family not in ("multinomial", "mgaussian"):
            raise InputError(
                "grouped is for family='multinomial'; for groups of columns, group_lasso"
            )


class AdaptiveLasso(WithFamily):
    gamma: Annotated[float, Number("The power γ in the adaptive weights.", positive=True)] = 1.0


class Lars(OnGrid):
    variant: Annotated[
        Variant, Choice("LARS's lasso variant drops a coefficient that reaches zero.", Variant)
    ] = "lasso"
    sigma2: Annotated[
        float | None, Number("σ² for LARS's Cp. By default, that of least squares.", positive=True)
    ] = None

    def lambda_power(self) -> float:
        return 0.5 if self.standardize else 1.0


class Ridge(OnGrid):
    def lambda_power(self) -> float:
        return 1.0


class Pcr(Penalised):
    pass


class GroupLasso(WithFamily, Grouped):
    l1_ratio: Annotated[float, L1_RATIO] = 0.0
    tol: Annotated[float, TOL] = 1e-8


class PcLasso(OnGrid, Grouped):
    ratio: Annotated[float | None, RATIO] = None
    theta: Annotated[float | None, Number("pcLasso's θ itself, in place of ratio.")] = None

    def check(self) -> None:
        if self.ratio is not None and self.theta is not None:
            raise InputError("give ratio or theta, not both: each sets the other")
        if self.ratio is not None and not isinstance(self.ratio, Real):
            raise InputError("pc_lasso takes one ratio; vp_lasso chooses among several")


class Clustering(Seeded):
    bootstraps: Annotated[int, Whole("Samples that judge each number of groups.", 1)] = BOOTSTRAPS


class VpLasso(OnGrid, Clustering):
    ratio: Annotated[float | Sequence[float], RATIO] = RATIOS
    threshold: Annotated[float, Number("Smaller standardised coefficients become zero.")] = 1e-6
    folds: Annotated[int, Whole("For VPLasso's own tuning.", 2)] = 10


# Each method under the name of its public function.
PATHS: dict[str, type[Penalised]] = {
    "lasso": Lasso,
    "adaptive_lasso": AdaptiveLasso,
    "lars": Lars,
    "ridge": Ridge,
    "pcr": Pcr,
    "group_lasso": GroupLasso,
    "pc_lasso": PcLasso,
    "vp_lasso": VpLasso,
}
METHODS: dict[str, type[Rows]] = {"best_subsets": BestSubsets, "stepwise": Stepwise, **PATHS}
