"""More columns than rows: which of 1,069 molecular fingerprints predict permeability?"""

from pathlib import Path

import parsubset

compounds = parsubset.read_table(Path(__file__).with_name("permeability.csv"))
new = compounds[::5]
known = compounds.drop(new.index)

# A ridge penalty makes the proof quick. Start from penalties between a tenth of the number of
# rows and that number, and let cross-validation choose the penalty and the size together.
checked = parsubset.cross_validate("best_subsets", known, "y", folds=5, ridge=[30, 100], max_size=5)
print(checked, end="\n\n")

model = checked.best("1se")  # the smallest that is within a standard error of the least error
print(model.summary(), end="\n\n")

error = ((model.predict(new) - new["y"]) ** 2).mean()
baseline = ((known["y"].mean() - new["y"]) ** 2).mean()
print(f"Squared error on {len(new)} unseen compounds: {error:.2f}; of the mean, {baseline:.2f}")
