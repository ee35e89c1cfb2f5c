"""From a raw file to odds ratios: who leaves a company? The staff records are simulated."""

from pathlib import Path

import pandas as pd

import parsubset

staff = parsubset.read_table(Path(__file__).with_name("attrition_raw.csv"))

# A factor's first level is its reference. For text, that would be "High".
ratings = ["Low", "Medium", "High", "Very_High"]
staff["JobSatisfaction"] = pd.Categorical(staff["JobSatisfaction"], ratings)

formula = """
    Attrition ~ Age + Gender + MaritalStatus + Education + Department + BusinessTravel
    + DistanceFromHome + OverTime + log2(MonthlyIncome) + DailyRate + StockOptionLevel
    + JobSatisfaction
"""
# Every model within 4 of the least AIC, each adjusted for age and gender.
result = parsubset.best_subsets(
    formula,
    data=staff,
    family="binomial",
    positive="Yes",
    include=["Age", "Gender"],
    criterion="aic",
    within=4,
)
print(result, end="\n\n")

model = result.best()
print(model.summary(), end="\n\n")
ratios = model.ratios()

print(result.importance(by="term").round(2), end="\n\n")
print(model.predict(staff.head(3), interval="confidence").round(2))
