"""Distances, mean shift and temporal votes among joints' embeddings, in NumPy and torch alike."""

import math
from typing import Any, NamedTuple

_CENTRE_SPREAD = 0.3  # body sizes between two votes that count as one unit apart
_SHARPNESS = 2.5  # the inverse of the mean shift's bandwidth
SHIFTS = 2
_OTHER_JOINT, _PER_SIZE, _NOBODY = 4.0, 2.0, -3.0  # logits of the temporal vote


class Embedded(NamedTuple):
    tags: Any  # (N,) keypoint embeddings (KE)
    centres: Any  # (N, 2) votes for the body's centre: the spatial instance embedding (SIE)
    sizes: Any  # (N,)

    def mixed(self, weights: Any) -> "Embedded":
        """(M, N) weighted means."""
        weights = weights / weights.sum(1)[:, None].clip(1e-9)
        return Embedded(*(weights @ column for column in self))


def squared_distances(a: Embedded, b: Embedded) -> Any:
    x, y = (a.centres[:, axis, None] - b.centres[:, axis] for axis in (0, 1))
    scale = _CENTRE_SPREAD**2 * a.sizes[:, None] * b.sizes
    return (a.tags[:, None] - b.tags) ** 2 + (x**2 + y**2) / scale


def shift(points: Embedded, mask: Any = 1) -> Embedded:
    """One step of Gaussian blurring mean shift, among the pairs that `mask` allows."""
    squares = (squared_distances(points, points) * (_SHARPNESS**2 / 2)).clip(0, 30)
    return points.mixed(math.e**-squares * mask)


class Joints(NamedTuple):
    """One frame's joints, as the temporal vote sees them."""

    types: Any  # (N,)
    points: Any  # (N, 2)
    codes: Any  # (N, CODE_LENGTH)
    centres: Any  # (N, 2) SIE
    sizes: Any


def temporal_votes(here: Joints, there: Joints, mask: Any = 1) -> Any:
    """(N, 2): where each joint's body has its centre in the other frame (TIE).

    A joint attends to the joints there that look like it, and takes over their SIE. One that
    finds none keeps its own. Forward and backward fields are this with the frames swapped.
    """
    x, y = (here.points[:, axis, None] - there.points[:, axis] for axis in (0, 1))
    logits = here.codes @ there.codes.T - _PER_SIZE * (x**2 + y**2) ** 0.5 / here.sizes[:, None]
    logits = logits - _OTHER_JOINT * (here.types[:, None] != there.types) - _NOBODY
    weights = math.e ** logits.clip(-30, 30) * mask
    return (weights @ there.centres + here.centres) / (weights.sum(1)[:, None] + 1)
