"""Poses from and to the bare x, y and score triples that most formats hold."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from limbtrack.core import geometry, human
from limbtrack.core.poses import Poses
from limbtrack.core.skeleton import Skeleton


def skeleton_named(names: Sequence[str], edges: Sequence[Sequence[int]] = ()) -> Skeleton:
    """A skeleton for a file's joint names. Known human joints get their limbs back."""
    names = [human.canonical_name(name) for name in names] if human.is_human(names) else list(names)
    pairs = [(names[a], names[b]) for a, b in edges if a != b]
    known = [edge for edge in human.BODY.edges if set(edge) <= set(names)]
    return Skeleton.with_mirrored_names(names, pairs or known)


def unnamed_skeleton(count: int, guess: bool = True) -> Skeleton:
    """With `guess`, the joint counts of our human skeletons stand for those."""
    known = {len(skeleton): skeleton for skeleton in (human.COCO, human.BODY) if guess}
    return known.get(count) or Skeleton(tuple(f"joint_{index}" for index in range(count)))


def from_triples(
    skeleton: Skeleton, triples: Any, boxes: np.ndarray | None = None, **columns: Any
) -> Poses:
    """Poses from (N, J, 3) values. A joint with NaN, or a score of 0 or less, is missing.

    A pose without a box gets its joints' extent, padded to about the body's outline.
    """
    triples = np.asarray(triples, np.float32).reshape(len(triples), len(skeleton), 3)
    placed = np.isfinite(triples[..., :2]).all(axis=-1) & ~(triples[..., 2] <= 0)
    keypoints = np.where(placed[..., None], triples[..., :2], np.nan)
    scores = np.where(placed, np.nan_to_num(triples[..., 2], nan=1).clip(max=1), 0)
    padded = geometry.padded_extents(keypoints)
    boxes = padded if boxes is None else np.where(np.isfinite(boxes), boxes, padded)
    if "confidence" not in columns or columns["confidence"] is None:
        columns["confidence"] = np.sqrt(geometry.mean_where(scores, placed))
    return Poses.of(skeleton, boxes, keypoints, scores, **{"times": np.nan, **columns})


def triples(poses: Poses, missing: float = np.nan) -> np.ndarray:
    """(N, J, 3) float64, rounded for text. A missing joint is three of `missing`."""
    values = np.dstack(
        [poses.keypoints.astype(float).round(2), poses.scores.astype(float).round(4)]
    )
    placed = np.isfinite(values).all(axis=-1, keepdims=True)
    # A score of 0 would read back as a missing joint.
    return np.where(placed, np.maximum(values, [-np.inf, -np.inf, 1e-4]), missing)
