"""The families by name."""

from parsubset.families.base import Family
from parsubset.families.cox import Cox
from parsubset.families.exponential import Binomial, Gaussian, Multinomial, Poisson

GAUSSIAN = Gaussian("gaussian", "numeric", linear=True)
FAMILIES: dict[str, Family] = {
    family.name: family
    for family in (
        GAUSSIAN,
        Gaussian("mgaussian", "multiple", linear=True),
        Binomial("binomial", "binary", "odds ratio"),
        Binomial("quasibinomial", "share", "odds ratio", quasi=True),
        Poisson("poisson", "count", "rate ratio"),
        Poisson("quasipoisson", "count", "rate ratio", quasi=True),
        Multinomial("multinomial", "classes"),
        Cox("cox", "survival", "hazard ratio", has_intercept=False),
    )
}
