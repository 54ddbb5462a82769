"""Random crops for the person network, with the cuts, crowds and loose boxes of real video."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from limbtrack.core import geometry
from limbtrack.core.labels import LabelledImage, Visibility
from limbtrack.models import person_codec
from limbtrack.models.manifest import Manifest
from limbtrack.training import augment
from limbtrack.training.pictures import Deck, Pictures
from limbtrack.video.picture import PADDING, middle

_EMPTY_SHARE = 0.08


class PersonSample(NamedTuple):
    """One crop, or a stack of them. Coordinates are crop pixels, and NaN where unknown."""

    image: np.ndarray
    hint_box: np.ndarray
    anchor: np.ndarray
    keypoints: np.ndarray
    visibility: np.ndarray
    visible_box: np.ndarray
    whole_box: np.ndarray


class PersonSamples:
    def __init__(
        self,
        images: list[LabelledImage],
        pictures: Pictures,
        manifest: Manifest,
        augmentation: augment.Augmentation,
        rng: np.random.Generator,
        batch: int = 32,
        box_only_share: float = 0.04,
    ) -> None:
        self.manifest, self.augmentation, self.rng = manifest, augmentation, rng
        self.pictures, self.batch, self.box_only_share = pictures, batch, box_only_share
        self.flip = manifest.skeleton.flip_indices
        self.edges = manifest.skeleton.edge_indices
        bodies = [(image, index) for image in images for index in range(len(image.boxes))]
        self.posed = [(im, i) for im, i in bodies if (im.visibility[i] > 0).any()]
        self.boxed = [(im, i) for im, i in bodies if not (im.visibility[i] > 0).any()]
        self.scenes = [image for image in images if image.exhaustive]
        # Tiny bodies and those with few joints have little to teach.
        lengths = np.array([geometry.sizes(image.boxes[i]).max() for image, i in self.posed])
        joints = np.array([(image.visibility[i] > 0).sum() for image, i in self.posed])
        small, large = np.percentile(lengths, [30, 75])
        worth = np.clip(lengths / small, 0.3, 1) * np.clip(lengths / large, 1, 1.5)
        worth *= np.clip(2 * joints / np.median(joints), 0.3, 1)
        self.posed_deck = Deck([image.weight for image, _ in self.posed] * worth, rng)
        spans = np.array([geometry.sizes(image.boxes[i]).max() for image, i in self.boxed])
        self.boxed_deck = Deck(np.clip(spans / small, 0.3, 1) ** 2, rng)

    def __iter__(self) -> Iterator[PersonSample]:
        waiting: dict[tuple[int, ...], list[PersonSample]] = defaultdict(list)
        while True:
            sample = self.draw()
            (alike := waiting[sample.image.shape]).append(sample)
            if len(alike) == self.batch:
                yield PersonSample(*(np.stack(column) for column in zip(*alike, strict=True)))
                alike.clear()

    def draw(self) -> PersonSample:
        rng, strength = self.rng, self.augmentation.strength
        choice = rng.random()
        sample = self._nobody() if choice < _EMPTY_SHARE and self.scenes else None
        if sample is None:
            boxed = choice > 1 - self.box_only_share and self.boxed
            body = (
                self.boxed[self.boxed_deck.deal()] if boxed else self.posed[self.posed_deck.deal()]
            )
            sample = self._somebody(*body)
        image = augment.degrade(augment.recolour(sample.image, rng, strength), rng, strength)
        return sample._replace(image=image)

    def _any(self, bodies: list[tuple[LabelledImage, int]]) -> tuple[LabelledImage, int]:
        return bodies[self.rng.integers(len(bodies))]

    def _shape(self, box: np.ndarray) -> tuple[int, int]:
        """Mostly the crop that such a box gets in use, in a picture of this size or larger."""
        shapes = self.manifest.crop_shapes
        if self.rng.random() < 0.15:
            return shapes[self.rng.integers(len(shapes))]
        boxes = box[None] * np.exp(self.rng.uniform(-0.5, 1))
        return shapes[person_codec.choose_crops(boxes, shapes, self.manifest.crop_margin)[0][0]]

    def _somebody(self, image: LabelledImage, index: int) -> PersonSample:
        rng, strength = self.rng, self.augmentation.strength
        mirror, angle = self.augmentation.draw_mirror(rng), self.augmentation.draw_angle(rng)
        order = self.flip if mirror else np.arange(len(self.flip))
        points, visibility = image.keypoints[index, order], image.visibility[index, order]
        turn = geometry.affine(np.zeros(2), np.zeros(2), 1, angle, mirror)
        whole = augment.turn_box(image.boxes[index], points[visibility > 0], turn)
        points = geometry.transform(turn, points)

        shown, side = whole, None
        if rng.random() < 0.18 * strength:
            shown, side = self._cut(whole, points)
        # A track that predicts a half-hidden body proposes its whole box.
        hint = whole if rng.random() < 0.25 else shown
        if rng.random() < 0.25 and (visibility > 0).sum() > 8:
            hint = self._without_strays(hint, points[visibility > 0])
        hint = self._loosen(hint)
        shape = self._shape(hint)
        scale = float(person_codec.crop_scale(hint, shape, self.manifest.crop_margin))
        scale *= np.exp(rng.uniform(-0.15, 0.08))
        fit = geometry.affine(geometry.centres(hint), middle(shape), scale)
        crop = self.pictures[image].view(fit @ np.vstack([turn, [0, 0, 1]]), shape)
        points = geometry.transform(fit, points)
        hint, shown, whole = geometry.transform(
            fit, np.reshape([hint, shown, whole], (3, 2, 2))
        ).reshape(3, 4)

        if side is None and (visibility > 0).any() and rng.random() < self.augmentation.bend:
            before = geometry.extents(points)
            crop, points = augment.bend(crop, points, shown, rng)
            hint, shown, whole = np.array([hint, shown, whole]) + geometry.extents(points) - before

        cover = np.zeros(shape, np.uint8)
        if side is not None:
            beyond = np.array([0, 0, shape[1], shape[0]], float)
            beyond[(side + 2) % 4] = shown[side]
            out_of_frame = rng.random() < 0.4
            self._paint(crop, cover, beyond, plain=out_of_frame)
            if out_of_frame:
                visibility[geometry.contains(beyond, points)] = Visibility.ABSENT
        pasted = rng.random() < 0.15 * strength and self._paste_body(crop, cover, shown)
        if rng.random() < 0.25 * strength:
            size = geometry.sizes(shown).mean() * rng.uniform(0.12, 0.4, 2)
            spot = shown[:2] + rng.random(2) * geometry.sizes(shown)
            self._paint(crop, cover, geometry.boxes_around(spot, size), plain=False)

        inside = geometry.contains(geometry.picture_box(*shape), points)
        visibility[(visibility > 0) & ~inside] = Visibility.ABSENT
        placed = np.flatnonzero(visibility > 0)
        x, y = np.clip(points[placed].round().astype(int), 0, [shape[1] - 1, shape[0] - 1]).T
        visibility[placed[cover[y, x] > 0]] = Visibility.HIDDEN
        points[visibility <= 0] = np.nan
        anchor = (
            self.manifest.anchors(points) + rng.normal(0, 0.035, 2) * geometry.sizes(hint).max()
        )
        if rng.random() < (0.3 if pasted else 0.55):
            anchor[:] = np.nan
        unknown = np.full(4, np.nan)
        return PersonSample(
            crop, hint, anchor, points, visibility, shown, whole if image.whole[index] else unknown
        )

    def _nobody(self) -> PersonSample | None:
        """A body-like box that fits nobody, often right beside somebody."""
        rng = self.rng
        image = self.scenes[rng.integers(len(self.scenes))]
        picture = self.pictures[image]
        like, index = self._any(self.posed)
        size = geometry.sizes(like.boxes[index]) * np.exp(rng.normal(0, 0.2, 2))
        centres = rng.random((8, 2)) * picture.pixels.shape[1::-1]
        if len(image.boxes) and rng.random() < 0.5:
            near = image.boxes[rng.integers(len(image.boxes))]
            size = geometry.sizes(near) * np.exp(rng.normal(0, 0.2, 2))
            centres = geometry.centres(near) + rng.normal(0, 0.8, (8, 2)) * size
        boxes = geometry.boxes_around(centres, np.maximum(size, 8))
        others = np.concatenate([image.boxes, image.ignored])
        common = geometry.areas(geometry.intersections(boxes[:, None], others))
        smaller = np.minimum(geometry.areas(boxes)[:, None], geometry.areas(others))
        free = boxes[(common < 0.25 * smaller).all(axis=1)]
        if not len(free):
            return None
        shape = self._shape(free[0])
        scale = float(person_codec.crop_scale(free[0], shape, self.manifest.crop_margin))
        fit = geometry.affine(geometry.centres(free[0]), middle(shape), scale)
        hint = geometry.transform(fit, free[0].reshape(2, 2)).ravel()
        anchor = hint[:2] + geometry.sizes(hint) * rng.uniform(0.1, 0.7, 2)
        joints, unknown = len(self.flip), np.full(4, np.nan)
        return PersonSample(
            picture.view(fit, shape), hint, anchor + (np.nan if rng.random() < 0.55 else 0),
            np.full((joints, 2), np.nan), np.zeros(joints, np.int8), unknown, unknown,
        )  # fmt: skip

    def _cut(self, box: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, int | None]:
        """The box with one side moved in, as by the frame's edge or a wall, and that side."""
        side = int(self.rng.choice(4, p=[0.17, 0.08, 0.17, 0.58]))
        cut = box.copy()
        cut[side] += (box[(side + 2) % 4] - box[side]) * self.rng.uniform(0.1, 0.75)
        return (cut, side) if geometry.contains(cut, points).sum() >= 3 else (box, None)

    def _without_strays(self, box: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Detectors often leave an outstretched limb out of their box."""
        ranked, count = np.sort(points, axis=0), self.rng.integers(1, 3)
        core = np.append(ranked[count], ranked[-1 - count])
        core += 0.08 * geometry.sizes(box).max() * np.array([-1, -1, 1, 1])
        narrowed = geometry.intersections(box, core)
        return narrowed if (geometry.sizes(narrowed) > 0.35 * geometry.sizes(box)).all() else box

    def _loosen(self, box: np.ndarray) -> np.ndarray:
        spread = self.rng.choice([0.025, 0.06, 0.12], p=[0.35, 0.45, 0.2])
        size = geometry.sizes(box)
        centre = geometry.centres(box) + self.rng.normal(0, spread, 2) * (size + size.min()) / 2
        return geometry.boxes_around(centre, size * np.exp(self.rng.normal(0, 1.5 * spread, 2)))

    def _paint(self, crop: np.ndarray, cover: np.ndarray, box: np.ndarray, plain: bool) -> None:
        """Cover a box with the padding colour, or with a piece of another picture."""
        left, top, right, bottom = np.maximum(box.round().astype(int), 0)
        region = crop[top:bottom, left:right]
        cover[top:bottom, left:right] = 1
        if plain or not region.size:
            region[:] = PADDING
            return
        # Corners seldom show anybody.
        other = self.pictures[self._any(self.posed)[0]].pixels
        corner = other[:: self.rng.choice([-1, 1]), :: self.rng.choice([-1, 1])]
        piece = corner[: self.rng.integers(4, 70), : self.rng.integers(4, 70)]
        region[:] = cv2.resize(np.ascontiguousarray(piece), (region.shape[1], region.shape[0]))

    def _paste_body(self, crop: np.ndarray, cover: np.ndarray, box: np.ndarray) -> bool:
        """Put another body partly in front, cut out along its limbs."""
        rng, shape = self.rng, (crop.shape[0], crop.shape[1])
        image, index = self._any(self.posed)
        size, other = geometry.sizes(box), image.boxes[index]
        if not len(self.edges) or (image.visibility[index] > 0).mean() < 0.5:
            return False
        shift = [rng.choice([-1, 1]) * rng.uniform(0.3, 0.9), rng.uniform(-0.05, 0.35)]
        length = size.max() * rng.uniform(0.8, 1.3)
        fit = geometry.affine(
            geometry.centres(other), geometry.centres(box) + shift * size,
            length / max(geometry.sizes(other).max(), 1), self.augmentation.draw_angle(rng),
        )  # fmt: skip
        points = geometry.transform(fit, image.keypoints[index])
        limbs = points[self.edges]
        limbs = limbs[np.isfinite(limbs).all(axis=(1, 2))].round().astype(np.int32)
        mask = np.zeros(shape, np.uint8)
        cv2.polylines(mask, list(limbs), False, 1, max(int(length * rng.uniform(0.1, 0.15)), 1))
        cv2.copyTo(self.pictures[image].view(fit, shape), mask, crop)
        cover |= mask
        return True
