"""Random mosaics for the detector."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from limbtrack.core import geometry
from limbtrack.core.labels import LabelledImage
from limbtrack.models import detector_codec
from limbtrack.training import augment
from limbtrack.training.pictures import Deck, Pictures
from limbtrack.video.picture import middle

SIDE = 256


class DetectorBatch(NamedTuple):
    images: np.ndarray  # (N, SIDE, SIDE, 3)
    boxes: list[np.ndarray]
    known: np.ndarray  # (N, cells): false where a body without a box may be


class DetectorSamples:
    def __init__(
        self,
        images: list[LabelledImage],
        pictures: Pictures,
        augmentation: augment.Augmentation,
        rng: np.random.Generator,
        batch: int = 16,
    ) -> None:
        self.images, self.augmentation, self.rng = images, augmentation, rng
        self.pictures, self.batch = pictures, batch
        self.cells = detector_codec.anchors(SIDE, SIDE)[0][:, :2]
        # Crowded pictures have more to teach; those with unboxed bystanders have less.
        weights = [
            image.weight * np.clip(len(image.boxes), 1, 8) ** 0.5 * (1 if image.exhaustive else 0.3)
            for image in images
        ]
        self.deck = Deck(np.array(weights), rng)

    def __iter__(self) -> Iterator[DetectorBatch]:
        while True:
            images, boxes, known = zip(*(self.draw() for _ in range(self.batch)), strict=True)
            yield DetectorBatch(np.stack(images), list(boxes), np.stack(known))

    def draw(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rng, strength = self.rng, self.augmentation.strength
        canvas = np.empty((SIDE, SIDE, 3), np.uint8)
        boxes, known = [], np.ones(len(self.cells), bool)
        for left, top, right, bottom in self._tiles():
            shape = bottom - top, right - left
            picture, tile_boxes, unknown = self._view(self.images[self.deck.deal()], shape)
            canvas[top:bottom, left:right] = augment.recolour(picture, rng, strength)
            boxes.append(tile_boxes + np.tile([left, top], 2))
            known &= ~geometry.contains(unknown[:, None], self.cells - [left, top]).any(axis=0)
        return augment.degrade(canvas, rng, strength), np.concatenate(boxes), known

    def _tiles(self) -> list[tuple[int, int, int, int]]:
        x, y = self.rng.integers(SIDE // 3, 2 * SIDE // 3, 2).tolist()
        layouts = [
            [(0, 0, SIDE, SIDE)],
            [(0, 0, x, SIDE), (x, 0, SIDE, SIDE)],
            [(0, 0, SIDE, y), (0, y, SIDE, SIDE)],
            [(0, 0, x, y), (x, 0, SIDE, y), (0, y, x, SIDE), (x, y, SIDE, SIDE)],
        ]
        return layouts[self.rng.choice(4, p=[0.35, 0.3, 0.15, 0.2])]

    def _view(
        self, image: LabelledImage, shape: tuple[int, int]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A random view of a picture, the boxes in it, and the regions that cannot be judged."""
        rng, picture, frame = self.rng, self.pictures[image], geometry.picture_box(*shape)
        extent, view = np.array(picture.pixels.shape[1::-1]), geometry.sizes(frame)
        focus, scale = rng.random(2) * extent, np.exp(rng.uniform(-0.7, 0.4))
        if len(image.boxes):
            box = image.boxes[rng.integers(len(image.boxes))]
            length = max(geometry.sizes(box).max(), 1)
            smallest, largest = self.augmentation.body_sizes
            # Never much larger than the view, nor blown up until it is all blur.
            high = max(min(largest, 1.3 * view.max(), 2.2 * length), smallest)
            # Nor so small that the view is mostly padding.
            low = np.clip(0.7 * (view / extent).max() * length, smallest, max(0.7 * high, smallest))
            scale = np.exp(rng.uniform(np.log(low), np.log(high))) / length
            if rng.random() < 0.85:
                focus = geometry.centres(box) + rng.uniform(-0.4, 0.4, 2) * view / scale
        slack = np.abs(extent - 0.9 * view / scale) / 2
        focus = np.clip(focus, extent / 2 - slack, extent / 2 + slack)
        turned = rng.random() < 0.4 * self.augmentation.any_angle
        angle = float(rng.integers(4) * np.pi / 2 if turned else 0)
        if self.augmentation.any_angle == 1:
            angle = self.augmentation.draw_angle(rng)
        fit = geometry.affine(focus, middle(shape), scale, angle, rng.random() < 0.5)
        boxes = augment.turn_boxes(image, fit)
        shown = geometry.intersections(boxes, frame)
        clear = geometry.areas(shown) > 0.2 * geometry.areas(boxes)
        clear &= (geometry.sizes(shown).min(axis=1) > 2) & (geometry.sizes(shown).max(axis=1) > 9)
        ignored = geometry.extents(geometry.transform(fit, image.ignored.reshape(-1, 2, 2)))
        unknown = [shown[~clear], geometry.intersections(ignored, frame)]
        if not image.exhaustive:
            unknown.append(frame[None])
        return picture.view(fit, shape), shown[clear], np.concatenate(unknown)
