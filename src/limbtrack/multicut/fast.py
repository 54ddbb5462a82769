"""The fast solver: greedy contraction, then Kernighan-Lin. It proves no bound."""

import numba
import numpy as np

from limbtrack.multicut import greedy, kernighan_lin
from limbtrack.multicut.problem import Problem, Solution

_contract = numba.njit(cache=True, nogil=True)(greedy.contract)


def solve(problem: Problem) -> Solution:
    # One set of types and layouts, so that one compiled form serves every caller.
    unary, joins = (np.array(a, np.float64, order="C") for a in (problem.unary, problem.joins))
    edges = np.array(problem.edges, np.int64, order="C")
    labels, (first, second) = unary.argmin(axis=1), edges.T.copy()
    if not len(unary):
        return Solution(labels, labels, 0.0)
    costs = joins[np.arange(len(edges)), labels[first], labels[second]]
    clusters = _contract(len(unary), first, second, costs)
    clusters = kernighan_lin.search(kernighan_lin.adjacency(unary, edges, joins), clusters, labels)
    return Solution(clusters, labels, problem.energy(clusters, labels))
