"""Greedy additive edge contraction, the first step of the fast solver.

`fast` compiles this very function. Stitching runs it as it is, because its graphs are solved
sooner than Numba is imported.
"""

import heapq
from collections.abc import Sequence

import numpy as np


def contract(
    count: int, first: Sequence[int], second: Sequence[int], costs: Sequence[float]
) -> np.ndarray:
    """A cluster number for each node, from the costs of joining `first` to `second`.

    The two clusters with the lowest total cost between them merge, while that is negative. An
    infinite cost survives every sum, so it keeps its two nodes apart exactly.
    """
    links = [{node: 0.0} for node in range(count)]  # Numba needs an entry to infer the type from
    for node in range(count):
        links[node].clear()
    for edge in range(len(costs)):
        a, b = first[edge], second[edge]
        links[a][b] = links[b][a] = costs[edge]
    queue = [(costs[e], first[e], second[e]) for e in range(len(costs)) if costs[e] < 0]
    heapq.heapify(queue)
    merges = [(0, 0)][:0]
    while queue:
        cost, a, b = heapq.heappop(queue)
        if links[a].get(b, 0.0) != cost:
            continue
        if len(links[a]) < len(links[b]):
            a, b = b, a
        merges.append((a, b))
        del links[a][b], links[b][a]
        for other, cost in links[b].items():
            del links[other][b]
            total = links[a][other] = links[other][a] = links[a].get(other, 0.0) + cost
            if total < 0:
                heapq.heappush(queue, (total, a, other))
        links[b].clear()
    roots = np.arange(count)
    for a, b in merges[::-1]:
        roots[b] = roots[a]
    return (np.cumsum(roots == np.arange(count)) - 1)[roots]
