import itertools

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from limbtrack.multicut import exact, fast, greedy
from limbtrack.multicut.problem import APART, SUPPRESSED, Problem


def random_problem(seed, nodes=5, labels=2, density=0.8):
    rng = np.random.default_rng(seed)
    edges = np.array(list(itertools.combinations(range(nodes), 2)))
    edges = edges[rng.random(len(edges)) < density]
    unary, joins = rng.normal(0, 1, (nodes, labels)), rng.normal(0, 2, (len(edges), labels, labels))
    unary[:, 1:][rng.random((nodes, labels - 1)) < 0.2] = np.inf
    joins[rng.random(len(edges)) < 0.15] = APART
    return Problem(unary, edges, joins)


def energy(problem, clusters, labels):
    total = sum(problem.unary[v, labels[v]] for v in range(len(labels)) if clusters[v] >= 0)
    for (a, b), costs in zip(problem.edges, problem.joins, strict=True):
        total += costs[labels[a], labels[b]] if clusters[a] == clusters[b] >= 0 else 0
    return total


def enumerated(problem, most_clusters):
    nodes, labels = problem.unary.shape
    partitions = [[]]
    for _ in range(nodes):
        partitions = [
            [*p, c] for p in partitions for c in range(-1, min(max([-1, *p]) + 2, most_clusters))
        ]
    return min(
        energy(problem, clusters, chosen)
        for clusters in partitions
        for chosen in itertools.product(*(range(labels if c >= 0 else 1) for c in clusters))
    )


@pytest.mark.parametrize("one_cluster", [False, True])
@pytest.mark.parametrize(("nodes", "labels"), [(5, 2), (7, 1)])
def test_the_exact_solver_equals_enumeration(nodes, labels, one_cluster):
    for seed in range(12):
        problem = random_problem(seed, nodes, labels)
        solution = exact.solve(problem, one_cluster=one_cluster)
        best = enumerated(problem, 1 if one_cluster else nodes)
        assert energy(problem, solution.clusters, solution.labels) == pytest.approx(best)
        assert solution.energy == pytest.approx(best) and solution.gap < 1e-4


def test_the_exact_solver_improves_on_its_start_and_ignores_node_order():
    improved = 0
    for seed in range(6):
        problem, order = random_problem(seed, 10), np.random.default_rng(seed).permutation(10)
        shuffled = Problem(problem.unary[np.argsort(order)], order[problem.edges], problem.joins)
        best, quick = exact.solve(problem).energy, fast.solve(problem).energy
        assert exact.solve(shuffled).energy == pytest.approx(best)
        assert best <= quick + 1e-9
        improved += best < quick - 1e-6
    assert improved


def test_the_fast_solver_is_feasible_and_near_the_best():
    found = best = 0
    for seed in range(30):
        problem = random_problem(seed, 9, density=0.5)
        solution = fast.solve(problem)
        assert solution.energy == pytest.approx(energy(problem, solution.clusters, solution.labels))
        a, b = problem.edges.T
        inside = (solution.clusters[a] == solution.clusters[b]) & (solution.clusters[a] >= 0)
        pieces = connected_components(
            coo_array((inside, (a, b)), (9, 9)).toarray(), directed=False
        )[1]
        kept = solution.clusters >= 0
        assert len(set(pieces[kept])) == len(set(solution.clusters[kept]))
        found, best = found + solution.energy, best + exact.solve(problem).energy
    assert best - 1e-6 <= found < 0.96 * best


@pytest.mark.parametrize("solve", [fast.solve, exact.solve])
def test_no_attraction_overcomes_must_not_link(solve):
    edges, joins = np.array([[0, 1], [1, 2], [0, 2]]), np.array([-1e9, -1e9, APART])
    clusters = solve(Problem.with_fixed_labels(np.full(3, -1.0), edges, joins)).clusters
    assert clusters[0] != clusters[2] and clusters[1] in (clusters[0], clusters[2])


@pytest.mark.parametrize("solve", [fast.solve, exact.solve])
def test_a_lone_node_survives_if_it_is_likely(solve):
    lone = Problem.with_fixed_labels(np.array([-0.1, 0.1]), np.zeros((0, 2), int), np.zeros(0))
    assert solve(lone).clusters.tolist() == [0, SUPPRESSED]
    assert solve(Problem(lone.unary[:0], lone.edges, lone.joins)).energy == 0


def test_at_its_cap_the_exact_solver_gives_a_feasible_answer_and_its_gap():
    problem = random_problem(0, 70)
    solution = exact.solve(problem, seconds=0.2)
    assert solution.energy == pytest.approx(energy(problem, solution.clusters, solution.labels))
    assert solution.energy < 0 and 0.01 < solution.gap < np.inf


def test_contraction_is_the_same_compiled_and_not():
    problem = random_problem(1, 40, 1, 0.3)
    first, second, costs = *problem.edges.T.copy(), problem.joins.ravel()
    plain = greedy.contract(40, first.tolist(), second.tolist(), costs.tolist())
    assert plain.tolist() == fast._contract(40, first, second, costs).tolist()
    assert 1 < len(set(plain)) < 40 and costs[plain[first] == plain[second]].sum() < 0
