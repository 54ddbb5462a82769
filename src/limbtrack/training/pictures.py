"""Labelled pictures, drawn at random and kept decoded."""

import numpy as np

from limbtrack.core.labels import LabelledImage
from limbtrack.video.images import read_image
from limbtrack.video.picture import PADDING, Plane

_CACHE_BYTES = 4 * 2**30


class Pictures:
    """Decodes each picture once, until the cache is full."""

    def __init__(self) -> None:
        self._decoded: dict[int, Plane] = {}
        self._bytes = 0

    def __getitem__(self, image: LabelledImage) -> Plane:
        picture = self._decoded.get(id(image))
        if picture is None:
            picture = Plane(read_image(image.picture), np.eye(3), PADDING)
            if self._bytes < _CACHE_BYTES:
                self._decoded[id(image)] = picture
                self._bytes += picture.pixels.nbytes
        return picture


class Deck:
    """Deals indices in proportion to their weights, going through all before any comes again."""

    def __init__(self, weights: np.ndarray, rng: np.random.Generator) -> None:
        self._chances = weights / weights.max(initial=1e-9)
        self._rng = rng
        self._left: list[int] = []

    def deal(self) -> int:
        if not self._left:
            chosen = np.flatnonzero(self._rng.random(len(self._chances)) < self._chances)
            self._left = self._rng.permutation(chosen).tolist()
        return self._left.pop()
