"""Random views of whole scenes for the parts network, some of them as pairs of frames."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from limbtrack.core import geometry
from limbtrack.core.labels import LabelledImage, Visibility
from limbtrack.core.skeleton import Skeleton
from limbtrack.models import parts_codec
from limbtrack.models.parts_codec import Bodies
from limbtrack.training import augment
from limbtrack.training.pictures import Deck, Pictures
from limbtrack.video.picture import PADDING, middle

MOVING_SHARE = 0.25
_SHAPES = ((192, 192), (192, 192), (256, 224))
_LENGTHS = (45, 280)  # of the body that a view is about
_MAX_FRAME_STEP = 10


class Scene(NamedTuple):
    image: np.ndarray
    bodies: Bodies
    identities: np.ndarray  # (K,); equal for one body in the two frames of a pair
    unknown: np.ndarray  # (cells, J): where a joint may be that nobody labelled


class PartsSamples:
    """A batch is a list of scenes, in pairs that show the same bodies.

    The first `MOVING_SHARE` of them are frames a moment apart. The rest are unrelated views, in
    which little but a body's looks stays the same.
    """

    def __init__(
        self,
        images: list[LabelledImage],
        pictures: Pictures,
        skeleton: Skeleton,
        side: int,
        augmentation: augment.Augmentation,
        rng: np.random.Generator,
        batch: int = 16,
    ) -> None:
        self.images = [image for image in images if (image.visibility > 0).any()]
        self.pictures, self.flip, self.side = pictures, skeleton.flip_indices, side
        self.augmentation, self.rng, self.batch = augmentation, rng, batch
        crowds = np.clip([(im.visibility > 0).any(axis=1).sum() for im in self.images], 1, 6)
        weights = np.array([im.weight * (1 if im.exhaustive else 0.5) for im in self.images])
        self.deck, self.pair_deck = Deck(weights * crowds**0.6, rng), Deck(weights * crowds**2, rng)
        self.by_moment = {image.moment: image for image in self.images if image.moment}

    def __iter__(self) -> Iterator[list[Scene]]:
        while True:
            shape = _SHAPES[self.rng.integers(len(_SHAPES))]
            moving = int(MOVING_SHARE * self.batch) // 2
            draws = [self.pair] * moving + [self._two_views] * (self.batch // 2 - moving)
            yield [scene for draw in draws for scene in draw(shape)]

    def pair(self, shape: tuple[int, int]) -> tuple[Scene, Scene]:
        """Two labelled frames of one video, or else a photo in which everybody has moved."""
        rng, image = self.rng, self.images[self.pair_deck.deal()]
        fit, later = self._placement(image, self._any_box(image), shape), self._later(image)
        jolt = geometry.affine(
            middle(shape), middle(shape) + rng.normal(0, rng.choice([2, 6, 14]), 2),
            np.exp(rng.normal(0, 0.04)), rng.normal(0, 0.03),
        )  # fmt: skip
        first = self._view(image, fit, shape)
        second = self._view(later or image, jolt @ np.vstack([fit, [0, 0, 1]]), shape)
        second = second if later else _with_bodies_moved(second, rng)
        return self._relit(first, second)

    def _two_views(self, shape: tuple[int, int]) -> tuple[Scene, Scene]:
        image = self.images[self.deck.deal()]
        box = self._any_box(image)
        return self._relit(
            *(self._view(image, self._placement(image, box, shape), shape) for _ in range(2))
        )

    def _later(self, image: LabelledImage) -> LabelledImage | None:
        if not image.moment:
            return None
        video, frame = image.moment
        steps = self.rng.permutation(_MAX_FRAME_STEP) + 1
        return next(filter(None, (self.by_moment.get((video, frame + s)) for s in steps)), None)

    def _relit(self, *scenes: Scene) -> tuple[Scene, Scene]:
        """The light changes little between frames, so both take most of it from one draw."""
        rng, strength = self.rng, self.augmentation.strength
        both = augment.recolour(np.concatenate([scene.image for scene in scenes]), rng, strength)
        first, second = np.split(both, 2)
        second = cv2.convertScaleAbs(second, alpha=np.exp(rng.normal(0, 0.12)))
        return (
            scenes[0]._replace(image=first),
            scenes[1]._replace(image=augment.degrade(second, rng, 2 * strength)),
        )

    def _any_box(self, image: LabelledImage) -> np.ndarray:
        return image.boxes[self.rng.choice(np.flatnonzero((image.visibility > 0).any(axis=1)))]

    def _placement(
        self, image: LabelledImage, box: np.ndarray, shape: tuple[int, int]
    ) -> np.ndarray:
        rng, extent = self.rng, np.array(self.pictures[image].pixels.shape[1::-1])
        length, view = max(geometry.sizes(box).max(), 1), np.array(shape[::-1])
        scale = self.side / extent.max() * np.exp(rng.uniform(-0.6, 0.3))
        if not _LENGTHS[0] < scale * length < _LENGTHS[1]:
            scale = np.clip(scale * length, *_LENGTHS) ** 0.6 * rng.uniform(60, 200) ** 0.4 / length
        focus = geometry.centres(box) + rng.uniform(-0.3, 0.3, 2) * view / scale
        slack = np.abs(extent - 0.9 * view / scale) / 2
        focus = np.clip(focus, extent / 2 - slack, extent / 2 + slack)
        angle, mirror = self.augmentation.draw_angle(rng), self.augmentation.draw_mirror(rng)
        return geometry.affine(focus, middle(shape), scale, angle, mirror)

    def _view(self, image: LabelledImage, fit: np.ndarray, shape: tuple[int, int]) -> Scene:
        order = self.flip if np.linalg.det(fit[:, :2]) < 0 else np.arange(len(self.flip))
        visibility, boxes = image.visibility[:, order], augment.turn_boxes(image, fit)
        cells = parts_codec.origins(shape)
        inside = geometry.contains(boxes[:, None] + np.array([-6, -6, 6, 6]), cells)
        unknown = inside.T @ (visibility == Visibility.UNKNOWN)
        crowds = geometry.extents(geometry.transform(fit, image.ignored.reshape(-1, 2, 2)))
        unknown |= geometry.contains(crowds[:, None], cells).any(axis=0, keepdims=True).T
        if not image.exhaustive:
            unknown |= ~inside.any(axis=0, keepdims=True).T
        keypoints = geometry.transform(fit, image.keypoints[:, order])
        shown = geometry.contains(geometry.picture_box(*shape), keypoints).any(axis=1)
        identities = np.arange(len(boxes)) if image.identities is None else image.identities
        pixels = self.pictures[image].view(fit, shape)
        return Scene(pixels, Bodies(keypoints[shown], boxes[shown]), identities[shown], unknown)


def _with_bodies_moved(scene: Scene, rng: np.random.Generator) -> Scene:
    """Each body steps its own way, and drags the picture around it along."""
    (keypoints, boxes), shape = scene.bodies, scene.image.shape[:2]
    steps = (
        rng.normal(0, 1, (len(boxes), 2)).clip(-2, 2) * [0.1, 0.04] * scene.bodies.sizes[:, None]
    )
    centres, reach = geometry.centres(boxes) + steps, 0.45 * geometry.sizes(boxes) + 8

    def movement(points: np.ndarray) -> np.ndarray:
        pull = np.exp(-np.square((points[..., None, :] - centres) / reach).sum(axis=-1) / 2) ** 2
        return pull @ steps / (pull.sum(axis=-1, keepdims=True) + 0.05)

    coarse = movement(parts_codec.origins((shape[0], shape[1]))).astype(np.float32)
    field = cv2.resize(coarse.reshape(shape[0] // 8, -1, 2), (shape[1], shape[0]))
    sources = np.indices(shape, np.float32)[::-1].transpose(1, 2, 0) - field
    image = cv2.remap(scene.image, sources, None, cv2.INTER_LINEAR, borderValue=PADDING)  # type: ignore[call-overload]
    moved = keypoints + steps[:, None]
    for _ in range(8):
        moved = (moved + keypoints + movement(moved)) / 2
    # Where two bodies fold the picture over, nobody knows where a joint went.
    moved[np.abs(moved - movement(moved) - keypoints).max(axis=-1) > 2] = np.nan
    return scene._replace(image=image, bodies=Bodies(moved, boxes + np.tile(steps, 2)))
