"""Every set of terms that the constraints allow: all at once, or as a stream."""

from collections.abc import Iterator

import numpy as np

from parsubset.arrays import Ints
from parsubset.search.constraints import NONE
from parsubset.search.incumbents import ABSENT
from parsubset.search.space import ModelSpace


def least_widths(space: ModelSpace) -> Ints:
    """What each term adds at least to the size of any model that holds it."""
    if not space.overlapping:
        return space.widths
    rules, widths = space.constraints, np.minimum(space.widths, 1)
    widths[[*rules.forced, *rules.needed_by]] = 0
    return widths


def term_sets(
    space: ModelSpace,
    largest: int,
    most: int,
    inside: frozenset[int] = NONE,
    outside: frozenset[int] = NONE,
) -> Ints | None:
    """Those that may have at most `largest` columns, as rows; None if there are over `most`.

    They have the terms `inside`, with all that those need, and none of those `outside`.
    """
    rules, widths = space.constraints, least_widths(space)
    forced = sorted(rules.forced.union(inside, *(rules.needs.get(term, NONE) for term in inside)))
    # A term needs more than any term that it needs, so in this order those come first.
    terms = sorted(
        set(range(len(widths))).difference(forced, outside),
        key=lambda term: len(rules.needs.get(term, NONE)),
    )
    places = min(len(widths), max(largest + int((widths == 0).sum()), len(forced)))
    sets = np.full((1, places + 1), ABSENT, np.int32)
    size = widths[forced].sum(keepdims=True)
    count = np.array([len(forced)])
    sets[0, : len(forced)] = forced
    finished, total = [], 1
    for term in terms:
        fits = size + widths[term] <= largest
        for needed in rules.needs.get(term, NONE):
            fits &= (sets == needed).any(axis=1)
        if term in rules.conflicts:
            fits &= ~np.isin(sets, list(rules.conflicts[term])).any(axis=1) & (
                term not in rules.barred
            )
        if (total := total + int(fits.sum())) > most:
            return None
        grown, grown_size = sets[fits], size[fits] + widths[term]
        grown[np.arange(len(grown)), count[fits]] = term
        may_grow = (grown_size < largest) | (places > largest)
        finished.append(grown[~may_grow])
        if may_grow.any():
            sets = np.vstack([sets, grown[may_grow]])
            size = np.append(size, grown_size[may_grow])
            count = np.append(count, count[fits][may_grow] + 1)
    return np.vstack([sets, *finished])[:, :places]


def log_count(space: ModelSpace, largest: int, most: int) -> float:
    """Of those sets. Beyond `most`, it counts as if no term needed or excluded another."""
    if (sets := term_sets(space, largest, most)) is not None:
        return float(np.log(len(sets)))
    rules = space.constraints
    free = np.delete(least_widths(space), list(rules.forced | rules.barred))
    ways = np.append(1.0, np.zeros(largest))
    for width in free[free <= largest].tolist():
        ways[width:] = np.minimum(ways[width:] + ways[: len(ways) - width], 1e300)
    return float(np.log(ways[: max(largest - space.forced, 0) + 1].sum()))


def stream(space: ModelSpace, smallest: int, largest: int) -> Iterator[tuple[int, ...]]:
    """Those that may have so many columns, in lexicographic order."""
    rules = space.constraints
    least = least_widths(space).tolist()
    most = space.widths.tolist()
    later = np.append(np.cumsum(most[::-1])[::-1], 0).tolist()

    def extend(
        terms: tuple[int, ...], low: int, high: int, owed: frozenset[int]
    ) -> Iterator[tuple[int, ...]]:
        if terms and not owed and high >= smallest:
            yield terms
        for term in range(terms[-1] + 1 if terms else 0, min(owed, default=len(least) - 1) + 1):
            if high + later[term] < smallest:
                return
            grown, needs = (*terms, term), rules.needs.get(term, NONE)
            owing = (owed | needs).difference(grown)
            allowed = min(owing, default=term + 1) > term and rules.conflicts.get(
                term, NONE
            ).isdisjoint(grown)
            if allowed and low + least[term] + sum(least[t] for t in owing) <= largest:
                yield from extend(grown, low + least[term], high + most[term], owing)

    return extend((), 0, 0, rules.forced)
