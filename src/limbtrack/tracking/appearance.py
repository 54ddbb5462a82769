"""What a body looks like: a colour histogram for each of its parts, from what shows of them.

A look is a (parts, bins) array of counts, so looks of one body add up over time.
"""

from functools import cache

import numpy as np

from limbtrack.core import geometry
from limbtrack.core.poses import Poses
from limbtrack.core.skeleton import Skeleton
from limbtrack.video.picture import Picture

_LUMA_LEVELS, _CHROMA_LEVELS, _CHROMA_STEP = 6, 3, 14.0
_BINS = _LUMA_LEVELS * _CHROMA_LEVELS**2
_STEPS = np.linspace(0.15, 0.85, 5)
_MAX_PARTS = 12
_BANDS = np.array([0.08, 0.25, 0.42, 0.6, 0.78])  # down a box, for bodies without joints


def describe(poses: Poses, picture: Picture) -> np.ndarray:
    """(N, parts, bins) looks. A part counts for as much as it is surely seen, and is unshared."""
    points, weights, parts = _limb_samples(poses) if poses.skeleton.edges else _box_samples(poses)
    weights = weights * geometry.contains(picture.box, points)
    # Where two boxes overlap, the colours may be the other body's. The lower one is in front.
    core = geometry.boxes_around(geometry.centres(poses.boxes), 0.8 * geometry.sizes(poses.boxes))
    in_front = poses.boxes[:, 3] > poses.boxes[:, 3, None]
    covered = (geometry.contains(core[:, None], points[:, None]) & in_front[..., None]).any(axis=1)
    colours = _colours(picture, np.nan_to_num(points))
    part_count = int(parts.max()) + 1
    slots = (np.arange(len(poses))[:, None] * part_count + parts) * _BINS
    bins, shares = _soft_bins(colours)
    shares *= (weights * np.where(covered, 0.1, 1))[..., None]
    counts = np.bincount(
        (slots[..., None] + bins).ravel(), shares.ravel(), len(poses) * part_count * _BINS
    )
    return counts.reshape(len(poses), part_count, _BINS).astype(np.float32) / len(parts)


def distance(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From 0 to 1, over the parts that both show, and how much of them both show. Broadcasts."""
    mass_a, mass_b = a.sum(axis=-1) + 1e-9, b.sum(axis=-1) + 1e-9
    common = np.einsum("...b,...b->...", np.sqrt(a), np.sqrt(b)) / np.sqrt(mass_a * mass_b)
    weights = 2 * mass_a * mass_b / (mass_a + mass_b)
    seen = weights.sum(axis=-1)
    return (np.sqrt(np.maximum(1 - common, 0)) * weights).sum(axis=-1) / seen, seen


def frame_odds(remembered: np.ndarray, looks: np.ndarray) -> np.ndarray:
    """(tracks, N) log-odds that each look in a frame is each track's."""
    apart, seen = distance(remembered[:, None], looks)
    return np.clip(14 * (0.45 - apart), -5, 3) * seen / (seen + 0.15)


def _limb_samples(poses: Poses) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    mixes, parts = _sampling_plan(poses.skeleton)
    placed = np.isfinite(poses.keypoints[..., 0])
    trust = np.clip(2.5 * poses.scores - 0.5, 0.01, 1) * placed
    weights = np.exp(np.log(trust + 1e-9) @ mixes.T)
    return mixes @ np.nan_to_num(poses.keypoints), weights, parts


@cache
def _sampling_plan(skeleton: Skeleton) -> tuple[np.ndarray, np.ndarray]:
    """(samples, J) mixes of joints that lie on the body, and the part that each belongs to.

    A limb and its mirror image are one part. Where both their ends are joined, as a torso's sides
    are, the samples fill the space between them.
    """
    joint, flip = np.eye(len(skeleton)), skeleton.flip_indices
    edges = [frozenset(edge) for edge in skeleton.edge_indices.tolist()]
    samples: dict[frozenset[int], list[np.ndarray]] = {}
    for a, b in skeleton.edge_indices.tolist():
        if flip[a] == b:
            continue
        along = np.outer(1 - _STEPS, joint[a]) + np.outer(_STEPS, joint[b])
        closed = all(frozenset((end, flip[end])) in edges for end in (a, b))
        lines = [along + share * (along[:, flip] - along) for share in (0.1, 0.25, 0.4)]
        samples.setdefault(frozenset((a, b, flip[a], flip[b])), []).extend(
            lines if closed else [along]
        )
    chosen = [np.concatenate(lines) for lines in samples.values()][:_MAX_PARTS] or [joint]
    return np.concatenate(chosen), np.repeat(np.arange(len(chosen)), [len(part) for part in chosen])


def _box_samples(poses: Poses) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    band, down, across = np.indices((len(_BANDS), 3, 5)).reshape(3, -1)
    shares = np.column_stack([0.34 + 0.08 * across, _BANDS[band] + 0.05 * (down - 1)])
    points = poses.boxes[:, None, :2] + shares * geometry.sizes(poses.boxes)[:, None]
    return points, np.broadcast_to(poses.confidence[:, None], points.shape[:2]), band


def _colours(picture: Picture, points: np.ndarray) -> np.ndarray:
    """(..., 3) luma, red and blue differences at the points."""
    rgb = picture.colours_at(points.reshape(-1, 2))
    to_ycc = np.array([[0.299, 0.587, 0.114], [0.5, -0.419, -0.081], [-0.169, -0.331, 0.5]])
    return (rgb @ to_ycc.T).reshape(*points.shape[:-1], 3)


def _soft_bins(colours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each colour's eight nearest bins and their shares, so that near colours score as near."""
    # Dark clothes are the commonest, so they get the finer steps.
    luma = np.sqrt(np.maximum(colours[..., :1], 0) / 255) * (_LUMA_LEVELS + 0.5) - 1.2
    chroma = colours[..., 1:] / _CHROMA_STEP + (_CHROMA_LEVELS - 1) / 2
    top = np.array([_LUMA_LEVELS, _CHROMA_LEVELS, _CHROMA_LEVELS]) - 1.001
    position = np.clip(np.concatenate([luma, chroma], axis=-1), 0, top)
    low = position.astype(np.intp)
    steps = np.array([_CHROMA_LEVELS**2, _CHROMA_LEVELS, 1])
    sides = np.stack([1 - (position - low), position - low], axis=-1)
    shares = (
        sides[..., 0, :, None, None] * sides[..., 1, None, :, None] * sides[..., 2, None, None, :]
    )
    corners = np.indices((2, 2, 2)).reshape(3, 8).T @ steps
    return (low @ steps)[..., None] + corners, shares.reshape(*low.shape[:-1], 8)
