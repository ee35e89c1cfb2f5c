"""What the likelihood and the wide problem share: their rows, and the criteria on those."""

from dataclasses import replace

import numpy as np

from parsubset.design.design import Design
from parsubset.fitting.rows import FitRows
from parsubset.search.criteria import Criteria
from parsubset.search.space import ModelSpace
from parsubset.solvers.problem import Problem


class NewtonProblem(Problem):
    def __init__(self, design: Design, space: ModelSpace, rows: FitRows, ridge: float) -> None:
        self.design, self.space, self.rows, self.ridge = design, space, rows, ridge
        family, layout = design.family, rows.layout
        if family.linear:  # no model of every candidate is fitted, so there is no dispersion
            self.criteria = Criteria.of_squares(design.only(np.arange(0)).reduction, np.nan, space)
            return
        self.criteria = Criteria(
            family=family,
            n=family.sample_size(design.sample),
            intercepts=rows.intercepts,
            outputs=rows.outputs,
            unit=layout.unit,
            shift=layout.shift,
            constant=0
            if family.quasi
            else family.likelihood_constant(design.sample) + layout.shift,
            exact_level=rows.exact_level,
            dispersion=np.nan,
            forced=space.forced,
            term_counts=space.term_counts,
        )
        if family.quasi:
            self.criteria = replace(self.criteria, dispersion=self.dispersion())
