"""DeepCut and DeeperCut: an integer program selects, labels and groups candidates at once."""

import logging
from collections.abc import Callable
from functools import partial

import numpy as np

from limbtrack.core.poses import groups
from limbtrack.grouping.candidates import Candidates
from limbtrack.multicut import exact
from limbtrack.multicut.problem import APART, SUPPRESSED, Problem, Solution

MAX_CANDIDATES = 150  # in one program; the surest stay
MAX_SECONDS = 2.0  # for one program
GAP = 0.01
_MAX_LABELS = 3
_ONE_PLACE = 0.025  # body sizes
_SPLIT_ODDS = np.log(0.4 / 0.6)
Solver = Callable[[Problem], Solution]


def capped_solver(one_body: bool) -> Solver:
    return partial(_solve, one_body)


def _solve(one_body: bool, problem: Problem) -> Solution:
    solution = exact.solve(problem, GAP, MAX_SECONDS, one_body)
    if solution.gap > GAP:
        logging.getLogger("limbtrack").warning(
            "The solver stopped after %g s, with a gap of %.1f%%", MAX_SECONDS, 100 * solution.gap
        )
    return solution


def group(
    found: Candidates, pair_odds: np.ndarray, stages: np.ndarray, split: bool, solve: Solver
) -> np.ndarray:
    """Each candidate's cluster, deciding the joints of one stage after another.

    Candidates in one place are rival labels of one node. With `split`, the sure ones are nodes of
    their own, so that joints that overlap can both survive.
    """
    clusters = np.full(len(found.joints), SUPPRESSED)
    for stage in np.unique(stages):
        rows = np.flatnonzero(stages[found.joints] == stage)
        if not len(rows):
            continue
        rows = rows[np.argsort(-found.odds[rows], kind="stable")[:MAX_CANDIDATES]]
        apart = np.linalg.norm(found.points[rows, None] - found.points[rows], axis=-1)
        places = (apart <= _ONE_PLACE * found.sizes[rows]).argmax(axis=1)
        places = np.where(split & (found.odds[rows] > _SPLIT_ODDS), np.arange(len(rows)), places)
        nodes = [rows[rivals[:_MAX_LABELS]] for rivals in groups(places)]
        bodies = _best_of_each_joint(found, clusters)
        solution = solve(_problem(found, pair_odds, nodes, bodies))
        # A body that this stage adds nothing to is as good as suppressed, but it stays.
        names = solution.clusters.copy()
        idle = len(nodes) + np.flatnonzero(names[len(nodes) :] == SUPPRESSED)
        names[idle] = names.max() + 1 + np.arange(len(idle))
        clusters[:] = SUPPRESSED
        for node, label, name in zip(nodes, solution.labels, names, strict=False):
            clusters[node[label]] = name
        for body, name in zip(bodies, names[len(nodes) :], strict=True):
            clusters[body] = name
    return clusters


def _best_of_each_joint(found: Candidates, clusters: np.ndarray) -> list[np.ndarray]:
    kept = np.flatnonzero(clusters != SUPPRESSED)
    bodies = (kept[rows] for rows in groups(clusters[kept]))
    return [body[np.unique(found.joints[body], return_index=True)[1]] for body in bodies]


def _problem(
    found: Candidates, pair_odds: np.ndarray, nodes: list[np.ndarray], bodies: list[np.ndarray]
) -> Problem:
    """Each body of the earlier stages is fixed by making it one node, after the new ones."""
    count, labels = len(nodes) + len(bodies), max(map(len, nodes))
    stands_for, unary = np.zeros((count, labels, len(pair_odds))), np.full((count, labels), np.inf)
    for node, rows in enumerate(nodes):
        stands_for[node, np.arange(len(rows)), rows] = 1
        unary[node, : len(rows)] = -found.odds[rows]
    for node, rows in enumerate(bodies, len(nodes)):
        stands_for[node, 0, rows], unary[node, 0] = 1, 0
    flat = stands_for.reshape(count * labels, -1)
    first, second = np.triu_indices(count, 1)
    joins = -(flat @ pair_odds @ flat.T).reshape(count, labels, count, labels)[first, :, second]
    joins[first >= len(nodes)] = APART
    return Problem(unary, np.column_stack([first, second]), joins)
