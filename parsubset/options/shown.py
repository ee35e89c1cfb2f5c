"""The choices of what a result shows."""

from typing import Literal

Plot = Literal["criterion", "cp", "inclusion", "importance", "coefficients", "residuals"]
PathPlot = Literal["lambda", "fraction"]
Per = Literal["column", "term"]
Kind = Literal["response", "link", "class"]
Interval = Literal["confidence", "prediction"]
