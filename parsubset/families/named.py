"""The families by name."""

from parsubset.families.base import Family
from parsubset.families.binomial import Binomial, QuasiBinomial
from parsubset.families.cox import Cox
from parsubset.families.gamma import Gamma
from parsubset.families.gaussian import Gaussian, SeveralResponses
from parsubset.families.multinomial import Multinomial
from parsubset.families.poisson import Poisson, QuasiPoisson

FAMILIES: dict[str, type[Family]] = {
    family.name: family
    for family in (
        Gaussian,
        SeveralResponses,
        Binomial,
        QuasiBinomial,
        Poisson,
        QuasiPoisson,
        Gamma,
        Multinomial,
        Cox,
    )
}
