"""ArtTrack's tracking: one multicut over the graphs of several frames, in overlapping windows."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Generic, NamedTuple, TypeVar

import cv2
import numpy as np

from limbtrack.core.matching import best_pairs
from limbtrack.grouping.arttrack import Graph
from limbtrack.grouping.candidates import Candidates
from limbtrack.models import parts_codec
from limbtrack.models.parts import Evidence
from limbtrack.multicut import fast
from limbtrack.multicut.problem import SUPPRESSED, Problem

WINDOW, OVERLAP = 8, 2  # frames
_REACH = 1.0  # body sizes, beyond which there is no temporal edge
Tag = TypeVar("Tag")


class Moment(NamedTuple, Generic[Tag]):
    tag: Tag
    evidence: Evidence
    graph: Graph


def temporal_features(
    before: Evidence, earlier: Candidates, after: Evidence, later: Candidates
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows of the pairs of one type that are in reach, and their (pairs, features)."""
    a, b = np.nonzero(earlier.joints[:, None] == later.joints)
    size = np.sqrt(earlier.sizes[a] * later.sizes[b])
    forward = earlier.points + _flow(before, after, earlier.points)
    backward = later.points + _flow(after, before, later.points)
    steps = [
        later.points[b] - earlier.points[a],
        later.points[b] - forward[a],
        backward[b] - earlier.points[a],
    ]
    lengths = np.linalg.norm(steps, axis=-1) / size
    near = lengths.min(axis=0) < _REACH
    a, b, lengths = a[near], b[near], lengths[:, near].clip(max=2 * _REACH)
    looks = (
        parts_codec.unit_length(e.features[c.cells]) for e, c in ((before, earlier), (after, later))
    )
    unlike = 1 - (next(looks)[a] * next(looks)[b]).sum(axis=1)
    mismatch = np.abs(np.log(earlier.sizes[a] / later.sizes[b]))
    return a, b, np.vstack([np.ones(len(a)), lengths, np.exp(-8 * lengths), unlike, mismatch]).T


def _flow(source: Evidence, target: Evidence, points: np.ndarray) -> np.ndarray:
    first, second = (cv2.cvtColor(e.pixels, cv2.COLOR_RGB2GRAY) for e in (source, target))
    if first.shape != second.shape:
        return np.zeros_like(points)
    field = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST).calc(
        first, second, None
    )  # type: ignore[call-overload]
    x, y = np.clip(points.round(), 0, np.array(first.shape[::-1]) - 1).astype(np.intp).T
    return field[y, x]


def follow(
    moments: Iterable[Moment[Tag]], weights: np.ndarray
) -> Iterator[tuple[Moment[Tag], np.ndarray]]:
    """Each moment with its nodes' clusters, whose numbers hold from window to window."""
    stream, count = iter(moments), 0
    window: list[Moment[Tag]] = []
    links: list[tuple[np.ndarray, np.ndarray]] = []
    known = np.zeros(0, np.intp)  # the clusters of the frames that the last window shares
    while new := list(itertools.islice(stream, WINDOW - len(window))):
        for moment in new:
            links += [_link(window[-1], moment, weights)] if window else []
            window.append(moment)
        clusters = fast.solve(_joined(window, links)).clusters
        names = count + np.arange(clusters.max(initial=0) + 1)
        both = (known != SUPPRESSED) & (clusters[: len(known)] != SUPPRESSED)
        old, rows = np.unique(known[both], return_inverse=True)
        shared = np.zeros((len(old), len(names)))
        np.add.at(shared, (rows, clusters[: len(known)][both]), 1)
        rows, columns = best_pairs(shared)
        names[columns], count = old[rows], count + len(names)
        named = np.where(clusters == SUPPRESSED, SUPPRESSED, names[clusters])
        each = np.split(named, np.cumsum([len(m.graph.nodes.joints) for m in window[:-1]]))
        yield from zip(new, each[-len(new) :], strict=True)
        window, links, known = (
            window[-OVERLAP:],
            links[1 - OVERLAP :],
            np.concatenate(each[-OVERLAP:]),
        )


def _link(before: Moment, after: Moment, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    a, b, features = temporal_features(
        before.evidence, before.graph.nodes, after.evidence, after.graph.nodes
    )
    return np.column_stack([a, b]), -(features @ weights)


def _joined(window: list[Moment], links: list[tuple[np.ndarray, np.ndarray]]) -> Problem:
    problems = [moment.graph.problem for moment in window]
    starts = np.cumsum([0, *(len(problem.unary) for problem in problems)])
    edges = [problem.edges + start for problem, start in zip(problems, starts, strict=False)]
    edges += [pairs + starts[index : index + 2] for index, (pairs, _) in enumerate(links)]
    joins = [problem.joins.ravel() for problem in problems] + [costs for _, costs in links]
    unary = np.concatenate([problem.unary[:, 0] for problem in problems])
    return Problem.with_fixed_labels(unary, np.vstack(edges), np.concatenate(joins))
