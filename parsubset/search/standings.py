"""What a search hands to the reports."""

from typing import NamedTuple

from parsubset.arrays import Bools, Floats, Ints


class Ranking(NamedTuple):
    """A criterion, as the search sees it: a smaller factor[size]·RSS + offset[size] is better.

    RSS is in R's units, where y has unit length. An infinite offset rules a size out.
    """

    factor: Floats
    offset: Floats


class Standings(NamedTuple):
    """One entry a model, in the table's order. RSS and its bound are in R's units."""

    members: Bools  # [model, column]
    rank: Ints  # from 1, within the model's size
    rss: Floats
    proven: Bools
    lower_bound: Floats


class Stats(NamedTuple):
    """What a search cost."""

    nodes: int
    tasks: int
    seconds: float
    finished: bool = True  # False if it was stopped with subtrees still open
