"""Skeletons and labels, drawn straight onto a picture's planes."""

import colorsys
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from limbtrack.core import geometry
from limbtrack.core.poses import NO_TRACK, Poses, Source

Colour = tuple[int, int, int]
_FRACTION_BITS = 3
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_GOLDEN_TURN = 0.618034  # keeps the hues of nearby ids far apart


def track_colour(track_id: int) -> Colour:
    hue, saturation = (0.08 + track_id * _GOLDEN_TURN) % 1, (0.9, 0.6, 0.75)[track_id % 3]
    red, green, blue = (round(255 * value) for value in colorsys.hsv_to_rgb(hue, saturation, 1))
    return red, green, blue


def draw_poses(
    plane: np.ndarray,
    poses: Poses,
    names: dict[int, str] | None = None,
    scale: float = 1.0,
    ink: Callable[[Colour], Sequence[float]] = lambda colour: colour,
) -> None:
    """Draw on an RGB picture, or on one plane whose value for a colour `ink` gives.

    Filled poses are thin, so that a guess does not look like a measurement.
    """
    edges, shown = poses.skeleton.edge_indices, np.isfinite(poses.keypoints).all(axis=-1)
    joints, boxes = (
        _fixed((values + 0.5) * scale - 0.5) for values in (poses.keypoints, poses.boxes)
    )
    side = max(plane.shape[:2]) / scale
    widths = np.clip(geometry.body_sizes(poses.boxes) / 90, 1, side / 400 + 1) * scale
    for row in np.flatnonzero(np.isfinite(widths)):
        track, filled = int(poses.track_ids[row]), poses.sources[row] == Source.FILLED
        colour, width = ink(track_colour(track)), 1 if filled else max(round(widths[row]), 1)
        lines = list(joints[row, edges[shown[row, edges].all(axis=1)]])
        if not shown[row].any():
            lines = [boxes[row, [0, 1, 2, 1, 2, 3, 0, 3, 0, 1]].reshape(5, 2)]
        cv2.polylines(plane, lines, False, colour, width, cv2.LINE_AA, _FRACTION_BITS)
        if not filled:
            dots = list(joints[row, shown[row], None].repeat(2, axis=1))
            size = max(round(widths[row] * 1.5 + 1.5 * scale), 1)
            cv2.polylines(plane, dots, False, colour, size, cv2.LINE_AA, _FRACTION_BITS)
        if track != NO_TRACK:
            corner = geometry.centres(poses.boxes[row])[0], poses.boxes[row, 1]
            label = (names or {}).get(track, str(track))
            _draw_label(plane, label, corner, max(side / 1800, 0.4), scale, colour, ink((0, 0, 0)))


def _fixed(values: np.ndarray) -> np.ndarray:
    return (np.nan_to_num(values).clip(-1e5, 1e5) * 2**_FRACTION_BITS).round().astype(np.int32)


def _draw_label(
    plane: np.ndarray,
    label: str,
    above: tuple[float, float],
    size: float,
    scale: float,
    paper: Sequence[float],
    ink: Sequence[float],
) -> None:
    (width, height), _ = cv2.getTextSize(label, _FONT, size, 1)
    left, bottom = max(above[0] - width / 2, 2), max(above[1] - 5, height + 3)
    tag = np.array([[left - 2, bottom - height - 2], [left + width + 2, bottom + 3]]) * scale
    first, last = tag.round().astype(int).tolist()
    cv2.rectangle(plane, first, last, paper, cv2.FILLED)
    if scale == 1:
        cv2.putText(plane, label, (round(left), round(bottom)), _FONT, size, ink, 1, cv2.LINE_AA)
