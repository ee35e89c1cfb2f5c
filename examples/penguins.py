"""From a raw file with factors and gaps to a saved model that predicts a penguin's mass."""

import tempfile
from pathlib import Path

import pandas as pd

import parsubset

penguins = parsubset.read_table(Path(__file__).with_name("penguins_raw.csv"))

# A factor enters whole, and the interaction only with both of its factors.
result = parsubset.best_subsets("body_mass_g ~ . + species:sex", data=penguins, top=3)
print(result, end="\n\n")

model = result.best("bic")
print(model.summary(), end="\n\n")
print(f"Leave-one-out error: {(model.press / result.n) ** 0.5:.0f} g", end="\n\n")
print(result.importance("bic", by="term").round(2), end="\n\n")

with tempfile.TemporaryDirectory() as folder:
    result.save(Path(folder, "penguins.json"))
    saved = parsubset.load(Path(folder, "penguins.json"))

# New rows need only the variables that the model uses, as they were in the file.
new = pd.DataFrame(
    {
        "species": ["Adelie", "Gentoo"],
        "sex": ["female", "male"],
        "bill_length_mm": [37.3, 49.5],
        "bill_depth_mm": [17.6, 15.7],
        "flipper_length_mm": [188, 222],
    }
)
predicted = new.assign(body_mass_g=saved.best("bic").predict(new).round())
print(predicted.to_string(index=False))
