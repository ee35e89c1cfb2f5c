"""One table with a response of each family, and statsmodels' fit of any model of it."""

import warnings
from itertools import combinations

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf

N = 150
random = np.random.default_rng(0)
DATA = pd.DataFrame(random.normal(size=(N, 2)), 5 + 2 * np.arange(N), ["a", "b"])
DATA["f"], DATA["site"] = random.choice(list("uvw"), N), random.choice(list("ABCDEF"), N)
DATA["w"], DATA["years"] = random.uniform(0.5, 2, N), random.uniform(1, 3, N)
eta = 1.5 * DATA["a"] + 1.5 * (DATA["f"] == "v")
DATA["y"] = eta + random.normal(size=N)
DATA["label"] = np.where(eta > random.logistic(size=N), "case", "control")
DATA["hits"] = random.binomial(5, 1 / (1 + np.exp(-eta)))
DATA["count"] = random.poisson(DATA["years"] * np.exp(eta / 2))
DATA["time"] = np.ceil(10 * random.exponential(np.exp(-eta)))
DATA["event"], DATA["ward"] = random.random(N) < 0.75, random.integers(2, size=N)

TERMS = ("a", "b", "f", "I(b ** 2)")
REQUIRES = {"I(b**2)": "b"}
# The start of each formula, and the options.
FAMILIES = {
    "gaussian": ("y ~ offset(years)", {"weights": "w"}),
    "binomial": ("label ~ 1", {"positive": "case"}),
    "quasibinomial": ("cbind(hits, 5 - hits) ~ 1", {}),
    "poisson": ("count ~ offset(log(years))", {"weights": "w"}),
    "quasipoisson": ("count ~ 1", {"offset": np.log(DATA["years"])}),
    "cox": ("Surv(time, event) ~ strata(ward)", {}),
}


def call(function, family, *first, **more):
    start, options = FAMILIES[family]
    formula = " + ".join([start, *TERMS])
    return function(*first, formula, data=DATA, family=family, **options, **more)


def models():
    """Each set of terms that `REQUIRES` allows, with its size."""
    sets = (terms for count in range(5) for terms in combinations(TERMS, count))
    allowed = (terms for terms in sets if "b" in terms or TERMS[-1] not in terms)
    return {terms: len(terms) + ("f" in terms) for terms in allowed}


def unfitted(family, terms, rows):
    """statsmodels' model of these rows."""
    data, right = DATA.iloc[rows], " + ".join(["1", *terms])
    if family == "cox":
        extra = {"status": data["event"], "strata": data["ward"].to_numpy(), "ties": "efron"}
        with warnings.catch_warnings(action="ignore"):  # that it drops the intercept
            return smf.phreg(f"time ~ {' + '.join(terms or ['I(0 * a)'])}", data, **extra)
    response, kind, extra = {
        "gaussian": ("y", "Gaussian", {"offset": data["years"], "var_weights": data["w"]}),
        "binomial": ("I(1 * (label == 'case'))", "Binomial", {}),
        "quasibinomial": ("I(hits / 5)", "Binomial", {"var_weights": np.full(len(data), 5)}),
        "poisson": ("count", "Poisson", {"exposure": data["years"], "var_weights": data["w"]}),
        "quasipoisson": ("count", "Poisson", {"exposure": data["years"]}),
    }[family]
    return smf.glm(f"{response} ~ {right}", data, family=getattr(sm.families, kind)(), **extra)


def coefficients(family, terms, rows):
    if family == "cox" and not terms:
        return np.zeros(1)
    return np.asarray(unfitted(family, terms, rows).fit().params)


def deviance(family, terms, coef, rows):
    model = unfitted(family, terms, rows)
    if family == "cox":
        return -2 * model.loglike(coef)
    return model.family.deviance(model.endog, model.predict(coef), model.var_weights)
