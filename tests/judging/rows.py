"""The rows and R's answers that write.R made, and a call for each family."""

import json
from pathlib import Path

import pandas as pd

import parsubset

ROWS = pd.read_csv(Path(__file__).with_name("rows.csv"))
TRAIN, NEW = ROWS[:110], ROWS[110:]
ANSWERS = json.loads(Path(__file__).with_name("answers.json").read_text(encoding="utf-8"))
CALLS = {
    "gaussian": ("y ~ a + b + f", {}),
    "weighted": ("y ~ a + b + f", {"weights": "v"}),
    "absorbed": ("y ~ a + b + f", {"absorb": ["s", "w"]}),
    "mixed": ("y ~ a + b + f + (1 | site)", {}),
    "binomial": ("yes ~ a + b + f", {"family": "binomial"}),
    "quasipoisson": ("count ~ a + b + f + offset(o)", {"family": "quasipoisson"}),
    "negbinomial": ("count ~ a + b + f + offset(o)", {"family": "negbinomial"}),
    "gamma": ("amount ~ a + b + f", {"family": "gamma"}),
    "tweedie": ("count ~ a + b + f", {"family": "tweedie"}),
    "ordinal": ("grade ~ a + b + f", {"family": "ordinal"}),
    "multinomial": ("grade ~ a + b + f", {"family": "multinomial"}),
    "cox": ("Surv(time, event) ~ a + b + f", {"family": "cox"}),
    "late": ("Surv(entry, time, event) ~ a + b + f + strata(s)", {"family": "cox"}),
}


def search(name, data=TRAIN, method=parsubset.best_subsets, **options):
    formula, own = CALLS[name]
    return method(formula, data=data, **own | options)


def reloaded(found, folder):
    found.save(folder / "saved.json")
    return parsubset.load(folder / "saved.json")
