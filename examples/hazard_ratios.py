"""From a raw file to hazard ratios: how soon do people leave? The staff records are simulated."""

from pathlib import Path

import parsubset

staff = parsubset.read_table(Path(__file__).with_name("attrition_raw.csv"))

# Those who have not left are censored. Each department has a baseline hazard of its own.
# Pay, rank and age grow with the time served, so they are no candidates.
formula = """
    Surv(YearsAtCompany, Attrition) ~ Gender + MaritalStatus + Education + BusinessTravel
    + DistanceFromHome + OverTime + NumCompaniesWorked + JobSatisfaction + strata(Department)
"""
result = parsubset.best_subsets(
    formula, data=staff, family="cox", positive="Yes", criterion="bic", top=5
)
print(result, end="\n\n")

model = result.best()
print(model.summary(), end="\n\n")
ratios = model.ratios()

# Each person's hazard, as a multiple of that of someone with the mean of every column.
print(model.predict(staff.head(3), interval="confidence").round(2))
