"""The exact solver: DeepCut's integer program on HiGHS, with its constraints added lazily.

x[v, l] keeps node v under label l. z[v, l, w, m] says that both are so kept and share a cluster,
and its sum over the labels is the paper's y[v, w].
"""

import time

import highspy
import numpy as np

from limbtrack.multicut import fast
from limbtrack.multicut.problem import SUPPRESSED, Problem, Solution

_ABSENT = -1  # in place of a variable that can only be 0
_TOLERANCE = 1e-5
_CUTS_PER_ROUND = 3000


def solve(
    problem: Problem, gap: float = 0.0, seconds: float = np.inf, one_cluster: bool = False
) -> Solution:
    """A solution within `gap` of the best, or after `seconds` the best known, with its bound."""
    deadline, best = time.monotonic() + seconds, fast.solve(problem)
    if not len(problem.unary):
        return best._replace(bound=0.0)
    if one_cluster:
        alone = [
            np.where(best.clusters == c, 0, SUPPRESSED) for c in range(best.clusters.max() + 2)
        ]
        options = [Solution(c, best.labels, problem.energy(c, best.labels)) for c in alone]
        best = min(options, key=lambda option: option.energy)
    program = _Program(problem, one_cluster)
    best = best._replace(bound=program.plain_bound)
    while best.gap > gap and (left := deadline - time.monotonic()) > 0:
        values, bound, finished = program.run(left, gap)
        best = best._replace(bound=max(best.bound, bound))
        if values is None or program.cut_off(values):
            continue
        if np.abs(values - values.round()).max() > _TOLERANCE:
            program.make_integral()
            continue
        clusters, labels = program.read(values)
        if (energy := problem.energy(clusters, labels)) < best.energy:
            best = Solution(clusters, labels, energy, best.bound)
        if finished:
            break
    return best


class _Program:
    def __init__(self, problem: Problem, one_cluster: bool) -> None:
        (count, labels), (a, b) = problem.unary.shape, problem.edges.T
        joins = np.zeros((count, labels, count, labels))
        joins[a, :, b], joins[b, :, a] = problem.joins, problem.joins.swapaxes(1, 2)
        usable = np.isfinite(problem.unary)
        pairs = np.isfinite(joins) & usable[:, :, None, None] & usable
        pairs &= (np.arange(count)[:, None] < np.arange(count))[:, None, :, None]
        self._x, self._z = np.full(usable.shape, _ABSENT), np.full(pairs.shape, _ABSENT)
        self._x[usable] = np.arange(usable.sum())
        self._z[pairs] = usable.sum() + np.arange(pairs.sum())
        self._z = np.maximum(self._z, self._z.transpose(2, 3, 0, 1))
        costs = np.concatenate([problem.unary[usable], joins[pairs]])
        self.plain_bound = float(np.minimum(costs, 0).sum())
        self._one_cluster, self._integral, self._count = one_cluster, False, len(costs)

        self._highs = highspy.Highs()
        for name, value in {"output_flag": False, "threads": 1, "mip_abs_gap": 1e-7}.items():
            self._highs.setOptionValue(name, value)
        self._highs.addVars(len(costs), np.zeros(len(costs)), np.ones(len(costs)))
        self._highs.changeColsCost(len(costs), np.arange(len(costs)), costs)
        self._add(self._x, self._x[:, :0], 1)

    def make_integral(self) -> None:
        kinds = np.full(self._count, highspy.HighsVarType.kInteger)
        self._highs.changeColsIntegrality(self._count, np.arange(self._count), kinds)
        self._integral = True

    def run(self, seconds: float, gap: float) -> tuple[np.ndarray | None, float, bool]:
        """The variables' values if it has any, a lower bound, and whether it finished in time."""
        # A linear program's limit counts the time of all runs, and an integer one's only its own.
        spent = 0 if self._integral else self._highs.getRunTime()
        self._highs.setOptionValue("time_limit", spent + seconds)
        self._highs.setOptionValue("mip_rel_gap", gap)
        self._highs.run()
        info = self._highs.getInfo()
        finished = self._highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
        if not (finished or self._integral):
            return None, -np.inf, False
        bound = info.mip_dual_bound if self._integral else info.objective_function_value
        feasible = info.primal_solution_status == highspy.kSolutionStatusFeasible
        values = np.append(self._highs.getSolution().col_value, 0) if feasible else None
        return values, bound, finished

    def cut_off(self, values: np.ndarray) -> bool:
        """Add the constraints that `values` break the most. False if they break none."""
        x, z, count = self._x, self._z, len(self._x)
        kept, joined = values[x], values[z].sum(axis=3)  # (v, l) and (v, l, w)
        together, upper = joined.sum(axis=1), np.triu(np.ones((count, count), bool), 1)
        before = self._highs.getNumRow()
        v, label, w = _worst(joined - kept[..., None])
        self._add(z[v, label, w], x[v, label, None], 0)
        if self._one_cluster:
            v, w = _worst((kept.sum(axis=1)[:, None] + kept.sum(axis=1) - together - 1) * upper)
            self._add(np.hstack([x[v], x[w]]), z[v, :, w], 1)
        # If v is with both u and w, then u is with w.
        v, label = np.nonzero(kept > _TOLERANCE)
        near = joined[v, label]
        excess = near[:, :, None] + near[:, None] - together - kept[v, label, None, None]
        rows, u, w = _worst(excess * upper)
        v, label = v[rows], label[rows]
        lowering = [z[u, :, w].reshape(len(u), x.shape[1] ** 2), x[v, label, None]]
        self._add(np.hstack([z[v, label, u], z[v, label, w]]), np.hstack(lowering), 0)
        return bool(self._highs.getNumRow() > before)

    def read(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        kept = values[self._x].sum(axis=1) > 0.5
        together = values[self._z].sum(axis=(1, 3)) + np.eye(len(kept)) > 0.5
        clusters = np.full(len(kept), SUPPRESSED)
        clusters[kept] = np.unique(together.argmax(axis=1)[kept], return_inverse=True)[1]
        return clusters, np.where(self._x == _ABSENT, -1, values[self._x]).argmax(axis=1)

    def _add(self, plus: np.ndarray, minus: np.ndarray, limit: float) -> None:
        """For each row: the variables in `plus`, less those in `minus`, come to `limit` at most."""
        if not len(plus):
            return
        plus, minus = plus.reshape(len(plus), -1), minus.reshape(len(plus), minus[0].size)
        columns = np.hstack([plus, minus])
        rows, places = np.nonzero(columns != _ABSENT)
        self._highs.addRows(
            len(plus), np.full(len(plus), -np.inf), np.full(len(plus), float(limit)), len(rows),
            np.searchsorted(rows, np.arange(len(plus))), columns[rows, places],
            np.where(places < plus.shape[1], 1.0, -1.0),
        )  # fmt: skip


def _worst(excess: np.ndarray) -> tuple[np.ndarray, ...]:
    broken = np.flatnonzero(excess > _TOLERANCE)
    # Many break equally. A fixed scramble spreads the choice over the graph.
    rank = excess.ravel()[broken] + 1e-3 * (broken * 0.6180339887 % 1)
    return np.unravel_index(broken[np.argsort(-rank)[:_CUTS_PER_ROUND]], excess.shape)
