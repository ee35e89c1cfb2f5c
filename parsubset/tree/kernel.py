"""Branch and bound over the regression tree: pop, bound, scan, fix, branch."""

import math

from parsubset.tree.bounds import (
    certify,
    drop_bound,
    fixing_prices,
    improve_dual,
    narrow,
    perspective_bound,
)
from parsubset.tree.implications import enforce, exclude_dependent
from parsubset.tree.jit import cached, compiled
from parsubset.tree.rebuild import hand_back, rebuild
from parsubset.tree.scan import scan
from parsubset.tree.sides import backtrack, catch_up, decide
from parsubset.tree.state import BRANCH, EXCLUDE, INCLUDE, Node, Search, open_search


@compiled
def choose(search: Search, node: Node) -> int:
    m, adds = node.free, node.high - node.fixed
    forward, backward = node.forward, node.backward
    best, choice = -1.0, 0
    for i in range(m):
        if not search.two_sided:
            score = forward.rhs[i] ** 2 / forward.diagonal[i]
        elif search.shaky:
            score = forward.diagonal[i] * backward.diagonal[i]
        elif 4 * adds < m:
            score = search.loss[i] + forward.rhs[i] ** 2 / forward.diagonal[i]
        else:
            score = search.loss[i] * node.dominant[i] / backward.diagonal[i]
        if score > best:
            best, choice = score, i
    return choice


@compiled
def visit(search: Search, node: Node) -> None:
    m, fixed = node.free, node.fixed
    full = fixed + m
    if search.shaky and m < search.root_free:
        return hand_back(search, 0)
    if node.depth >= search.depth or search.level == search.levels - 1:
        return hand_back(search, search.level)
    search.visited += 1
    if search.constrained and node.enforced < search.k - m:
        return enforce(search, node)
    if not search.independent and (search.shaky or not search.two_sided or m == search.root_free):
        if not catch_up(search, node):
            return hand_back(search, search.level)
        if exclude_dependent(search, node):
            search.shaky |= search.two_sided
            return
    search.work += 100 + 10 * m
    priced = False
    if search.two_sided and narrow(search, node):
        drop_bound(search, node)
        for _ in range(2):
            if not narrow(search, node) or node.high <= fixed + 2:
                break
            if node.low >= full - 2 and not search.shaky:
                break
            if m <= 0.8 * node.certified:
                certify(search, node)
            perspective_bound(search, node)
            priced = True
            if narrow(search, node):
                improve_dual(search, node)
    if not narrow(search, node):
        return backtrack(search)
    keep_loss, keep, drop = math.inf, math.inf, -math.inf
    ends = search.two_sided and not search.shaky
    low, high = node.low, node.high
    node.low, node.high = max(low, fixed + 3), min(high, full - 3) if ends else high
    if priced:
        keep_loss, keep, drop = fixing_prices(search, node)
    for size in range(low, high + 1):
        adding = not (ends and size >= full - 2)
        if (size <= fixed + 2 or not adding) and node.bound[size] < search.cutoff[size]:
            if adding and not catch_up(search, node):
                node.low, node.high = low, high
                return hand_back(search, search.level)
            scan(search, node, size, adding)
            node.bound[size] = math.inf
    if not narrow(search, node):
        return backtrack(search)
    if priced:
        for slot in range(m - 1, -1, -1):
            if search.loss[slot] >= keep_loss or search.price[slot] >= keep:
                decide(search, node, slot, INCLUDE)
            elif search.price[slot] <= drop:
                decide(search, node, slot, EXCLUDE)
    if node.free == m:
        if (not search.two_sided or 4 * (node.high - fixed) < m) and not catch_up(search, node):
            return hand_back(search, search.level)
        decide(search, node, choose(search, node), BRANCH)


@cached
def run(address: int, stop: bool) -> None:
    """Sweep the waiting subtrees until none is left or the budget is spent."""
    search = open_search(address)
    if stop:
        return hand_back(search, 0)
    while search.work < search.work_limit and search.visited < search.visit_limit:
        if search.waiting + search.levels > search.capacity:
            return
        if search.level >= 0:
            visit(search, search.nodes + search.level)
        elif search.waiting and search.roots:
            search.roots -= 1
            search.level = 0 if rebuild(search) else -1
        else:
            return
