"""Kernighan-Lin search that moves, relabels and suppresses nodes, after Levinkov et al."""

from typing import NamedTuple

import numba
import numpy as np

from limbtrack.multicut.problem import APART, SUPPRESSED

_OUT = 2  # beside sides 0 and 1: the state of a suppressed node
_LEAST_GAIN = 1e-6
_PATIENCE = 40  # tentative moves without a new best
_MAX_ROUNDS = 20
_compiled = numba.njit(cache=True, nogil=True)


class Graph(NamedTuple):
    """Every edge twice. Those of node v are `starts[v]` to `starts[v + 1]`."""

    unary: np.ndarray
    starts: np.ndarray
    others: np.ndarray
    joins: np.ndarray  # (2E, the node's label, the other's label)
    attractive: np.ndarray


@_compiled
def adjacency(unary: np.ndarray, edges: np.ndarray, joins: np.ndarray) -> Graph:
    starts = np.zeros(len(unary) + 1, np.int64)
    for node in edges.ravel():
        starts[node + 1] += 1
    starts = np.cumsum(starts)
    free, labels = starts.copy(), unary.shape[1]
    others, attractive = np.empty(edges.size, np.int64), np.zeros(edges.size, np.bool_)
    both = np.empty((edges.size, labels, labels))
    for edge in range(len(edges)):
        a, b = edges[edge, 0], edges[edge, 1]
        others[free[a]], others[free[b]] = b, a
        for i in range(labels):
            for j in range(labels):
                both[free[a], i, j] = both[free[b], j, i] = joins[edge, i, j]
                if joins[edge, i, j] < 0:
                    attractive[free[a]] = attractive[free[b]] = True
        free[a] += 1
        free[b] += 1
    return Graph(unary, starts, others, both, attractive)


@_compiled
def _tell_neighbours(
    graph: Graph, slots: np.ndarray, costs: np.ndarray, bans: np.ndarray,
    node: int, side: int, label: int, sign: int,
) -> None:  # fmt: skip
    """`node` enters a side, or leaves it where `sign` is -1."""
    if side == _OUT:
        return
    for edge in range(graph.starts[node], graph.starts[node + 1]):
        slot = slots[graph.others[edge]]
        if slot >= 0 and graph.joins[edge, 0, 0] == APART:
            bans[slot, side] += sign
        elif slot >= 0:
            for theirs in range(costs.shape[2]):
                costs[slot, side, theirs] += sign * graph.joins[edge, label, theirs]


@_compiled
def _best_move(
    costs: np.ndarray, bans: np.ndarray, sides: np.ndarray, labels: np.ndarray, moved: np.ndarray
) -> tuple[float, int, int, int]:
    best = (-np.inf, 0, 0, 0)
    for slot in range(len(sides)):
        if moved[slot]:
            continue
        now = 0.0 if sides[slot] == _OUT else costs[slot, sides[slot], labels[slot]]
        if sides[slot] != _OUT and now > best[0]:
            best = (now, slot, _OUT, labels[slot])
        for side in range(2):
            for label in range(costs.shape[2]):
                stays = side == sides[slot] and label == labels[slot]
                if not stays and not bans[slot, side] and now - costs[slot, side, label] > best[0]:
                    best = (now - costs[slot, side, label], slot, side, label)
    return best


@_compiled
def _involved(graph: Graph, clusters: np.ndarray, a: int, b: int) -> np.ndarray:
    """The nodes of two clusters, and the suppressed ones that they attract."""
    involved = np.zeros(len(clusters), np.bool_)
    for node in range(len(clusters)):
        if clusters[node] == a or clusters[node] == b:
            involved[node] = True
            for edge in range(graph.starts[node], graph.starts[node + 1]):
                if graph.attractive[edge] and clusters[graph.others[edge]] == SUPPRESSED:
                    involved[graph.others[edge]] = True
    return np.flatnonzero(involved)


@_compiled
def _improve_pair(graph: Graph, clusters: np.ndarray, labels: np.ndarray, a: int, b: int) -> bool:
    """Take the best of a sequence of moves, merging `b` into `a`, and suppressing `a`."""
    nodes, slots = _involved(graph, clusters, a, b), np.full(len(clusters), -1)
    count = len(nodes)
    costs, bans = np.empty((count, 2, graph.unary.shape[1])), np.zeros((count, 2), np.int64)
    sides, tried = np.empty(count, np.int64), np.empty(count, np.int64)
    for slot, node in enumerate(nodes):
        slots[node], tried[slot] = slot, labels[node]
        sides[slot] = 0 if clusters[node] == a else 1 if clusters[node] == b else _OUT
        for label in range(costs.shape[2]):
            costs[slot, 0, label] = costs[slot, 1, label] = graph.unary[node, label]
    for slot, node in enumerate(nodes):
        _tell_neighbours(graph, slots, costs, bans, node, sides[slot], tried[slot], 1)

    merging = dropping = 0.0
    for slot, node in enumerate(nodes):
        if sides[slot] == 0:
            own = graph.unary[node, tried[slot]]
            merging += -np.inf if bans[slot, 1] else own - costs[slot, 1, tried[slot]]
            dropping += (own + costs[slot, 0, tried[slot]]) / 2

    moved, order = np.zeros(count, np.bool_), np.empty(count, np.int64)
    total, best, length = 0.0, max(merging, dropping, _LEAST_GAIN), 0
    for step in range(count):
        gain, slot, side, label = _best_move(costs, bans, sides, tried, moved)
        if gain == -np.inf or step - length > _PATIENCE:
            break
        _tell_neighbours(graph, slots, costs, bans, nodes[slot], sides[slot], tried[slot], -1)
        _tell_neighbours(graph, slots, costs, bans, nodes[slot], side, label, 1)
        sides[slot], tried[slot], moved[slot], order[step] = side, label, True, slot
        total += gain
        if total > best:
            best, length = total, step + 1

    for slot in order[:length]:
        clusters[nodes[slot]], labels[nodes[slot]] = (a, b, SUPPRESSED)[sides[slot]], tried[slot]
    if not length and best > _LEAST_GAIN:
        for node in nodes:
            if clusters[node] == a:
                clusters[node] = b if merging >= dropping else SUPPRESSED
    return best > _LEAST_GAIN


@_compiled
def _connected(graph: Graph, clusters: np.ndarray) -> np.ndarray:
    """Clusters split where no attractive edge holds them together, and numbered from 0."""
    pieces, stack = np.full(len(clusters), SUPPRESSED), np.empty(len(clusters), np.int64)
    count = 0
    for seed in range(len(clusters)):
        if clusters[seed] == SUPPRESSED or pieces[seed] != SUPPRESSED:
            continue
        pieces[seed], stack[0], depth = count, seed, 1
        while depth:
            depth -= 1
            node = stack[depth]
            for edge in range(graph.starts[node], graph.starts[node + 1]):
                other = graph.others[edge]
                same = clusters[other] == clusters[seed]
                if same and graph.attractive[edge] and pieces[other] == SUPPRESSED:
                    pieces[other], stack[depth] = count, other
                    depth += 1
        count += 1
    return pieces


@_compiled
def search(graph: Graph, clusters: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Better clusters. `labels` change in place."""
    settled = np.zeros(len(clusters), np.bool_)  # nodes whose cluster the last round left alone
    for _ in range(_MAX_ROUNDS):
        clusters = _connected(graph, clusters)
        count = clusters.max() + 1
        stale, changed = np.zeros(2 * count, np.bool_), np.zeros(2 * count, np.bool_)
        for node in range(len(clusters)):
            if clusters[node] != SUPPRESSED and not settled[node]:
                stale[clusters[node]] = True
        for a in range(count):
            if stale[a] and _improve_pair(graph, clusters, labels, a, count + a):
                changed[a] = changed[count + a] = True
        met = np.full(2 * count, -1)
        for a in range(count):
            for member in np.flatnonzero(clusters == a):
                for edge in range(graph.starts[member], graph.starts[member + 1]):
                    b = clusters[graph.others[edge]]
                    if b > a and met[b] != a and graph.attractive[edge] and (stale[a] or stale[b]):
                        met[b] = a
                        if _improve_pair(graph, clusters, labels, a, b):
                            changed[a] = changed[b] = True
        if not changed.any():
            break
        for node in range(len(clusters)):
            settled[node] = not changed[clusters[node]]
    return _connected(graph, clusters)
