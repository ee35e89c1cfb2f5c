"""Which sets of terms may be models.

Here a term is all that enters and leaves together: a column, a factor, or a user's group.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations

import numpy as np

from parsubset.arrays import Bools, Ints
from parsubset.data.rules import Rules
from parsubset.errors import InputError

Relation = Mapping[int, frozenset[int]]  # only the terms that have a partner are keys
NONE: frozenset[int] = frozenset()


@dataclass(frozen=True, eq=False)
class Constraints:
    """Terms in the order of their first columns, and relations closed under their consequences."""

    term_of: Ints  # by column
    forced: frozenset[int]  # in every model
    needs: Relation  # a term enters only with these others
    conflicts: Relation  # a term never enters with these; itself, if it can never enter

    @classmethod
    def of(cls, rules: Rules, names: tuple[str, ...]) -> "Constraints":
        """The constraints on these columns. Rules that contradict each other are refused."""
        term_of = _merge(np.arange(len(names)), rules.groups)
        needs = _closure((term_of[a[0]], term_of[b[0]]) for a, b in rules.requires)
        if mutual := [(a, b) for a in needs for b in needs[a] if a in needs.get(b, NONE)]:
            term_of = _merge(np.arange(term_of.max() + 1), mutual)[term_of]
            needs = _closure((term_of[a[0]], term_of[b[0]]) for a, b in rules.requires)
        forced = _with(needs, term_of[list(rules.include)].tolist())
        needed_by, conflicts = _inverse(needs), defaultdict[int, set[int]](set)
        for rivals in rules.exclusive:
            for one, other in permutations(rivals, 2):
                first = set(term_of[list(one)].tolist())
                second = set(term_of[list(other)].tolist())
                pair = " and ".join(dict.fromkeys([repr(names[one[0]]), repr(names[other[0]])]))
                if first & second:
                    raise InputError(f"{pair} must enter together, and so cannot be exclusive")
                if first & forced and second & forced:
                    raise InputError(
                        f"include forces {pair} into every model (with their groups and main "
                        "effects), but they are exclusive"
                    )
                for term in _with(needed_by, first):
                    conflicts[term] |= _with(needed_by, second)
        return cls(term_of, forced, needs, {a: frozenset(b) for a, b in conflicts.items()})

    @classmethod
    def free(cls, k: int) -> "Constraints":
        """Every subset of k columns is a model."""
        return cls(np.arange(k), NONE, {}, {})

    @cached_property
    def widths(self) -> Ints:
        """Each term's number of columns."""
        return np.bincount(self.term_of)

    @cached_property
    def heads(self) -> Ints:
        """Each term's first column, which stands for it in `Solver.evaluate`; then −1 for none."""
        return np.append(np.unique(self.term_of, return_index=True)[1], -1)

    @cached_property
    def needed_by(self) -> Relation:
        return _inverse(self.needs)

    @cached_property
    def links_columns(self) -> bool:
        """Whether deciding one column can decide another."""
        return bool(self.needs or self.conflicts or len(self.widths) < len(self.term_of))

    @cached_property
    def linked(self) -> Bools:
        """The columns that are not simply free to enter or leave alone."""
        linked = self.widths > 1
        linked[[*self.forced, *self.needs, *self.needed_by, *self.conflicts]] = True
        return linked[self.term_of]

    @cached_property
    def barred(self) -> frozenset[int]:
        """The terms that no model can hold."""
        return frozenset(a for a, b in self.conflicts.items() if a in b or b & self.forced)

    @property
    def digest(self) -> str:
        """Equal for equal terms and relations."""
        relations = [{a: sorted(b) for a, b in r.items()} for r in (self.needs, self.conflicts)]
        text = json.dumps(relations, sort_keys=True).encode()
        return hashlib.sha256(self.term_of.astype("<i8").tobytes() + text).hexdigest()

    def columns_of(self, terms: Iterable[int]) -> Bools:
        """The columns of these terms."""
        chosen = np.zeros(len(self.widths), bool)
        chosen[list(terms)] = True
        return chosen[self.term_of]

    def terms_of(self, columns: Ints) -> frozenset[int]:
        """A model's terms: those with a column in it, and those that a constraint needs."""
        return _with(self.needs, self.term_of[columns].tolist()) | self.forced

    def possible_sizes(self, widths: Ints, largest: int) -> Bools:
        """The sizes that terms of these widths can add up to, beside the forced ones."""
        left = widths > 0
        left[[*self.forced, *self.barred]] = False
        rivals = [term for term in sorted(self.conflicts) if left[term]]
        left[rivals] = False
        reachable = 1 << int(widths[list(self.forced)].sum())  # one bit a size
        for width, count in enumerate(np.bincount(widths[left]).tolist()):
            for _ in range(min(count, largest)):
                reachable |= reachable << width
        while rivals:
            # At most one of a set of terms that all conflict can enter.
            clique, before = list(rivals), reachable
            while clique:
                rivals.remove(term := clique[0])
                reachable |= before << int(widths[term])
                clique = [other for other in clique[1:] if other in self.conflicts[term]]
        return np.array([reachable >> size & 1 for size in range(largest + 1)], bool)


def _merge(labels: Ints, groups: Iterable[Iterable[int]]) -> Ints:
    """Number the items from 0, with one number for those that any chain of groups joins."""
    leader: dict[int, int] = {}

    def find(item: int) -> int:
        while item in leader:
            item = leader[item]
        return item

    for group in groups:
        first, *others = sorted(set(map(find, group)))
        leader.update(dict.fromkeys(others, first))
    if not leader:
        return labels
    labels[list(leader)] = list(map(find, leader))
    return (np.cumsum(labels == np.arange(len(labels))) - 1)[labels]


def _closure(pairs: Iterable[tuple[int, int]]) -> Relation:
    direct = defaultdict(set)
    for term, needed in pairs:
        direct[int(term)].add(int(needed))
    closed = {}
    for term, frontier in direct.items():
        reached = {term}
        while frontier := frontier - reached:
            reached |= frontier
            frontier = set().union(*(direct.get(other, NONE) for other in frontier))
        closed[term] = frozenset(reached - {term})
    return {term: needed for term, needed in closed.items() if needed}


def _inverse(relation: Relation) -> Relation:
    inverse = defaultdict(set)
    for term, others in relation.items():
        for other in others:
            inverse[other].add(term)
    return {term: frozenset(others) for term, others in inverse.items()}


def _with(relation: Relation, terms: Iterable[int]) -> frozenset[int]:
    """These terms, and those that they are related to."""
    terms = frozenset(terms)
    return terms.union(*(relation[term] for term in terms & relation.keys()))
