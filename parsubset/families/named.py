"""The families by name."""

from parsubset.families.base import Family
from parsubset.families.binomial import Binomial, QuasiBinomial
from parsubset.families.cox import Cox
from parsubset.families.gamma import Gamma
from parsubset.families.gaussian import Gaussian, SeveralResponses
from parsubset.families.grouped import Absorbed, RandomIntercept
from parsubset.families.multinomial import Multinomial
from parsubset.families.negbinomial import NegativeBinomial
from parsubset.families.ordinal import Ordinal
from parsubset.families.poisson import Poisson, QuasiPoisson
from parsubset.families.tweedie import Tweedie

FAMILIES: dict[str, type[Family]] = {
    family.name: family
    for family in (
        Gaussian,
        SeveralResponses,
        Absorbed,
        RandomIntercept,
        Binomial,
        QuasiBinomial,
        Poisson,
        QuasiPoisson,
        NegativeBinomial,
        Gamma,
        Tweedie,
        Ordinal,
        Multinomial,
        Cox,
    )
}
