"""Greedy additive edge contraction, a fast heuristic for the minimum-cost multicut."""

import heapq
from collections.abc import Callable

import numpy as np


def contract(
    node_count: int,
    edges: np.ndarray,
    weights: np.ndarray,
    compatible: Callable[[list[int], list[int]], bool] = lambda a, b: True,
) -> np.ndarray:
    """A cluster number for each node. A positive weight rewards keeping an edge's ends together.

    The two clusters with the greatest total weight between them merge, while that is positive and
    `compatible` accepts their lists of nodes.
    """
    members = {node: [node] for node in range(node_count)}
    links: list[dict[int, float]] = [{} for _ in range(node_count)]
    for (a, b), weight in zip(edges.tolist(), weights.tolist(), strict=True):
        if a != b:
            links[a][b] = links[b][a] = links[a].get(b, 0.0) + weight
    queue = [(-w, a, b) for a in members for b, w in links[a].items() if a < b and w > 0]
    heapq.heapify(queue)
    while queue:
        cost, a, b = heapq.heappop(queue)
        if links[a].get(b) != -cost or not compatible(members[a], members[b]):
            continue
        if len(links[a]) < len(links[b]):
            a, b = b, a
        members[a] += members.pop(b)
        del links[a][b], links[b][a]
        for other, weight in links[b].items():
            del links[other][b]
            total = links[a][other] = links[other][a] = links[a].get(other, 0.0) + weight
            if total > 0:
                heapq.heappush(queue, (-total, a, other))
        links[b] = {}
    clusters = np.empty(node_count, np.intp)
    for cluster, nodes in enumerate(members.values()):
        clusters[nodes] = cluster
    return clusters
