"""The judge's memory, beside a search's."""

from functools import cache, partial

import numpy as np

from parsubset.arrays import Ints
from parsubset.compiled.jit import callback
from parsubset.compiled.memory import Record, stride_for
from parsubset.compiled.simd import LANES
from parsubset.search import judge
from parsubset.search.goal import Goal
from parsubset.search.rules import RuleBook
from parsubset.search.state import Judge

_MATRICES = ("covariance", "correlations", "inverse", "block", "own_slopes", "scratch")
_ROWS = ("slopes", "picks", "screened", "pivots", "inflations")


@cache
def judge_address() -> int:
    return callback(judge.run)


def describe_rules(goal: Goal, book: RuleBook) -> tuple[dict, dict]:
    """The fields of a `Search`, and of its `Judge`, that no sweep changes."""
    space, constraints = goal.space, goal.space.constraints
    least, most = book.ranges
    if space.overlapping:  # these coefficients depend on the basis in which a model is met
        least[constraints.linked], most[constraints.linked] = -np.inf, np.inf
    own = {
        name: getattr(book, name)
        for name in ("signs", "low", "high", "max_vif", "max_correlation", "freedom", "unit")
    }
    if book.max_pvalue < np.inf:
        widths = np.arange(space.widths.max() + 1) if space.overlapping else space.widths
        own["critical"] = book.critical_values(widths[widths <= goal.largest], goal.largest)
        own["critical_stride"] = goal.largest + 1
    if book.correlations is not None:
        own["table_stride"] = stride = stride_for(goal.k)
        own["table"] = np.pad(book.correlations, [(0, 0), (0, stride - goal.k)])
        plain = space.widths == 1
        plain[[*constraints.needs, *constraints.needed_by]] = False
        own["plain"] = np.pad(1.0 * plain[constraints.term_of], (0, stride - goal.k))
        plain[list(constraints.forced)] = False
        own["tested"] = 1.0 * plain[constraints.term_of]
    return {
        "ranged": bool(np.isfinite(least).any() or np.isfinite(most).any()),
        "least": least,
        "most": most,
        "screens": book.correlations is not None and not space.overlapping,
    }, own


def seat_judge(search: Record, goal: Goal, fields: dict) -> None:
    """Give a search its judge. One without a table of correlations reads the search's `matrix`."""
    record, book, stride = Record(Judge), goal.space.rules, stride_for(goal.largest)
    record.set(**fields, stride=stride)
    by_column, count = int(record.fields["table_stride"]), goal.largest + 2
    sizes = dict.fromkeys(_MATRICES, count * stride) | dict.fromkeys(_ROWS, stride)
    sizes |= {"regressions": count * by_column, "remainders": by_column, "barred": by_column}
    if matrix := search.arrays.get("matrix"):
        record.set(matrix=matrix)
        sizes["centred"] = count * (int(matrix.fields["rows"]) + LANES)
    record.allocate({"hopeless": goal.k}, sizes)
    if book and book.own_fit:
        order = search.arrays["order"].view(np.int64)
        own_fit = partial(_replace_fit, book, order, record.arrays, record.fields)
        record.set(robust=book.robust, by_proxy=book.by_proxy)
        record.set(own_fit=search.python_callback(own_fit))
    search.set(judge=record, ruled=judge_address())


def _replace_fit(book: RuleBook, order: Ints, arrays: dict, fields: np.void, count: int) -> None:
    assert book.own_fit
    slopes, root, hopeless = book.own_fit(order[:count].copy())
    arrays["hopeless"][order[:count]] = hopeless
    arrays["slopes"][:count], fields["dispersion"] = slopes, 1
    arrays["covariance"].reshape(-1, fields["stride"])[:count, :count] = root @ root.T
