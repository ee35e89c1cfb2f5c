"""The choices of what a result shows."""

from typing import Literal

ScorePlot = Literal["calibration", "roc", "survival"]
ModelPlot = Literal["coefficients", "residuals", "effects", ScorePlot]
Plot = Literal["criterion", "cp", "inclusion", "importance", ModelPlot, "validation"]
PathPlot = Literal["lambda", "fraction", "validation"]
Per = Literal["column", "term"]
Kind = Literal["response", "link", "class"]
ModelKind = Literal[Kind, "survival"]
ValidationPlot = Literal["calibration", "frequency"]
Interval = Literal["confidence", "prediction"]
