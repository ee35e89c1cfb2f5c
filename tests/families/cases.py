"""One table of rows, and the call for each family on it."""

from pathlib import Path

import pandas as pd

FOLDER = Path(__file__).with_name("from_r")
_ALL = pd.read_csv(FOLDER / "rows.csv")
ROWS, NEW = _ALL[:-4], _ALL[-4:]

CALLS = {
    "gaussian": ("y ~", {}),
    "binomial": ("event ~", {"family": "binomial"}),
    "quasibinomial": ("event ~", {"family": "quasibinomial"}),
    "poisson": ("grade ~", {"family": "poisson"}),
    "quasipoisson": ("count ~", {"family": "quasipoisson"}),
    "cox": ("Surv(stop, event) ~", {"family": "cox"}),
    "negbinomial": ("count ~", {"family": "negbinomial"}),
    "fixed_theta": ("count ~", {"family": "negbinomial", "theta": 1.5}),
    "gamma": ("amount ~", {"family": "gamma"}),
    "tweedie": ("claim ~", {"family": "tweedie", "power": 1.3}),
    "multinomial": ("kind ~", {"family": "multinomial"}),
    "ordinal": ("grade ~", {"family": "ordinal"}),
    "late_entry": ("Surv(start, stop, event) ~", {"family": "cox"}),
    "random": ("y ~ (1 | site) +", {}),
    "absorbed": ("y ~", {"absorb": ["site", "year"]}),
}


def call(name, weighted=False):
    """The formula and the keywords; if `weighted`, with an offset too where one may be."""
    side, options = CALLS[name]
    offset = " + offset(o)" * (weighted and name != "multinomial")
    return f"{side} a + b + f{offset}", options | ({"weights": "w"} if weighted else {})
