"""Skeletons and labels, drawn straight onto a picture's planes."""

import colorsys
from functools import lru_cache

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
    planes: list[np.ndarray],
    poses: Poses,
    names: dict[int, str] | None = None,
    from_rgb: np.ndarray | None = None,
) -> None:
    """Draw on one RGB picture, or on a Y plane and half-size U and V planes, by their 3x4 map.

    Filled poses are thin, so that a guess does not look like a measurement.
    """

    def inks(colour: Colour) -> list:
        return [colour] if from_rgb is None else (from_rgb @ (*colour, 1))[:, None].tolist()

    edges, shown = poses.skeleton.edge_indices, np.isfinite(poses.keypoints).all(axis=-1)
    joints, boxes, side = _fixed(poses.keypoints), _fixed(poses.boxes), max(planes[0].shape[:2])
    widths = np.clip(geometry.body_sizes(poses.boxes) / 90, 1, side / 400 + 1)
    tops = np.column_stack([geometry.centres(poses.boxes)[:, 0], poses.boxes[:, 1]]).tolist()
    black, font_size = inks((0, 0, 0))[0], max(side / 1800, 0.4)
    for row in np.flatnonzero(np.isfinite(widths)):
        track, width = int(poses.track_ids[row]), float(widths[row])
        colours = inks(track_colour(track))
        lines = joints[row, edges[shown[row, edges].all(axis=1)]]
        if not shown[row].any():
            lines = boxes[row, [0, 1, 2, 1, 2, 3, 0, 3, 0, 1]].reshape(1, 5, 2)
        if poses.sources[row] == Source.FILLED:
            _stroke(planes, colours, lines, 1)
        else:
            _stroke(planes, colours, lines, width)
            dots = joints[row, shown[row], None].repeat(2, axis=1)
            _stroke(planes, colours, dots, 1.5 * width + 1.5)
        if track != NO_TRACK:
            label = (names or {}).get(track, str(track))
            _draw_label(planes, colours, black, label, tops[row], font_size)


def _fixed(values: np.ndarray) -> np.ndarray:
    return (np.nan_to_num(values).clip(-1e5, 1e5) * 2**_FRACTION_BITS).round().astype(np.int32)


def _stroke(planes: list[np.ndarray], colours: list, lines: np.ndarray, width: float) -> None:
    each, half = list(lines), max(round(width / 2), 1)
    cv2.polylines(planes[0], each, False, colours[0], round(width), cv2.LINE_AA, _FRACTION_BITS)
    # Soft edges are slow, and the eye finds edges by brightness alone.
    for plane, colour in zip(planes[1:], colours[1:], strict=True):
        cv2.polylines(plane, each, False, colour, half, cv2.LINE_8, _FRACTION_BITS + 1)


@lru_cache(256)
def _text_size(label: str, size: float) -> tuple[int, ...]:
    return tuple(cv2.getTextSize(label, _FONT, size, 1)[0])


def _draw_label(
    planes: list[np.ndarray], papers: list, ink: list, label: str, above: list[float], size: float
) -> None:
    width, height = _text_size(label, size)
    left, bottom = round(max(above[0] - width / 2, 2)), round(max(above[1] - 5, height + 3))
    corners = (left - 2, bottom - height - 2), (left + width + 2, bottom + 3)
    for plane, paper, step in zip(planes, papers, (1, 2, 2), strict=False):
        first, last = ((x // step, y // step) for x, y in corners)
        cv2.rectangle(plane, first, last, paper, cv2.FILLED)
    cv2.putText(planes[0], label, (left, bottom), _FONT, size, ink, 1, cv2.LINE_AA)
