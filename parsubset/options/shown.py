"""The choices of what a result shows."""

from typing import Literal

ModelPlot = Literal["coefficients", "residuals"]
Plot = Literal["criterion", "cp", "inclusion", "importance", ModelPlot, "validation"]
PathPlot = Literal["lambda", "fraction", "validation"]
Per = Literal["column", "term"]
Kind = Literal["response", "link", "class"]
Interval = Literal["confidence", "prediction"]
AveragePlot = Literal["probabilities", "sizes"]
