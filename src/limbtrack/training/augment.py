"""Random changes that make labelled photos look like what a video brings."""

from dataclasses import dataclass

import cv2
import numpy as np

from limbtrack.core import geometry
from limbtrack.core.labels import LabelledImage


@dataclass(frozen=True)
class Augmentation:
    """Which changes leave the labels true, and how far to go."""

    mirror: bool = True
    any_angle: float = 0.1  # the share of samples turned by any angle, not just tilted
    body_sizes: tuple[float, float] = (20, 300)  # a body's longer side as the detector sees it
    strength: float = 1.0  # scales how often colour, blur and occlusion are applied
    bend: float = 0.0  # the share of crops whose limbs are swung to new poses

    def draw_mirror(self, rng: np.random.Generator) -> bool:
        return self.mirror and rng.random() < 0.5

    def draw_angle(self, rng: np.random.Generator) -> float:
        if rng.random() < self.any_angle:
            return rng.uniform(-np.pi, np.pi)
        return 0.0 if rng.random() < 0.45 else rng.normal(0, np.radians(18))


def turn_box(box: np.ndarray, points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """A body's box after an affine map. Turning its corners would leave it far too loose.

    The body is taken as its (K, 2) points, padded by rounded margins that reach the box's sides.
    """
    points = np.clip(points, box[:2], box[2:]) if len(points) else (box[None, :2] + box[2:]) / 2
    margins = np.concatenate([points.min(axis=0) - box[:2], box[2:] - points.max(axis=0)])
    directions = np.concatenate([-matrix[:, :2], matrix[:, :2]])
    padding = np.hypot(*(directions * np.where(directions < 0, margins[:2], margins[2:])).T)
    reach = (points @ directions.T).max(axis=0) + padding
    return reach * [-1, -1, 1, 1] + np.tile(matrix[:, 2], 2)


def turn_boxes(image: LabelledImage, matrix: np.ndarray) -> np.ndarray:
    bodies = zip(image.boxes, image.keypoints, image.visibility > 0, strict=True)
    return np.reshape([turn_box(box, points[on], matrix) for box, points, on in bodies], (-1, 4))


def bend(
    crop: np.ndarray, points: np.ndarray, box: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Swing and stretch a body's outer parts about its middle, each direction its own way.

    A few labelled frames hold few poses, which a network would otherwise learn by heart.
    """
    centre, radius = geometry.centres(box) @ [1, 1j], geometry.sizes(box).max() / 2
    waves = np.arange(1, 6)
    heights = (rng.normal(0, 0.1, (5, 2)) @ [1, 2.5j]) / waves**0.8
    phases = rng.uniform(0, 2 * np.pi, 5)

    def source(place: np.ndarray) -> np.ndarray:
        out = place - centre
        change = np.cos(np.angle(out)[..., None] * waves + phases) @ heights
        return centre + out * np.exp(change * np.clip(1.6 * np.abs(out) / radius - 0.3, 0, 1))

    moved = wanted = points @ [1, 1j]
    for _ in range(20):
        moved = moved + 0.4 * (wanted - source(moved))
    if (np.abs(source(moved) - wanted) > 0.5).any():
        return crop, points  # the picture has folded over
    y, x = 4 * np.indices((crop.shape[0] // 4, crop.shape[1] // 4)) + 1.5
    steps = (source(x + 1j * y) - x - 1j * y).astype(np.complex64)[..., None].view(np.float32)
    places = np.indices(crop.shape[:2], np.float32)[::-1].transpose(1, 2, 0)
    places = places + cv2.resize(steps, (crop.shape[1], crop.shape[0]))
    bent = cv2.remap(crop, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
    return bent, np.column_stack([moved.real, moved.imag])


def recolour(picture: np.ndarray, rng: np.random.Generator, strength: float) -> np.ndarray:
    if rng.random() > 0.85 * strength:
        return picture
    saturation = 0.0 if rng.random() < 0.08 else rng.uniform(0.5, 1.4)
    mix = saturation * np.eye(3) + (1 - saturation) * np.array([0.3, 0.59, 0.11])
    gain = np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.05, (3, 1)))
    if rng.random() < 0.1:
        mix = mix[rng.permutation(3)]
    shift = (1 - gain.mean()) * rng.uniform(0, 110) + rng.normal(0, 12)
    return cv2.transform(picture, np.column_stack([gain * mix, np.full(3, shift)]))


def degrade(picture: np.ndarray, rng: np.random.Generator, strength: float) -> np.ndarray:
    """Low resolution, motion blur and compression."""
    if rng.random() < 0.12 * strength:
        factor = rng.uniform(0.35, 0.8)
        small = cv2.resize(picture, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
        picture = cv2.resize(small, (picture.shape[1], picture.shape[0]))
    if rng.random() < 0.08 * strength:
        picture = cv2.blur(picture, (rng.choice([3, 5]), rng.choice([1, 3])))
    if rng.random() < 0.1 * strength:
        _, encoded = cv2.imencode(
            ".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(15, 60))]
        )
        picture = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
    return picture
