"""Simulated figures as training pictures, so that the model also sees `limbtrack demo`'s clip."""

import cv2
import numpy as np

from limbtrack.core import geometry
from limbtrack.core.labels import LabelledImage, Visibility
from limbtrack.simulation import Scene, Walker
from limbtrack.simulation.figure import Outfit

WIDTH, HEIGHT = 400, 280


def draw(count: int, rng: np.random.Generator) -> list[LabelledImage]:
    images = []
    for index in range(count):
        left = int(rng.integers(WIDTH - 80))
        pillars = ((left, left + int(rng.integers(15, 80))),) if rng.random() < 0.6 else ()
        walkers = tuple(_walker(rng) for _ in range(rng.integers(1, 4)))
        scene = Scene(walkers, pillars, WIDTH, HEIGHT, seed=int(rng.integers(1, 2**31)))
        poses = scene.poses(0)
        shown = poses.scores.mean(axis=1)
        clear = poses[shown > 0.4]
        picture = cv2.imencode(".png", scene.draw(0)[..., ::-1])[1].tobytes()
        boxes = geometry.intersections(clear.boxes, geometry.picture_box(HEIGHT, WIDTH))
        images.append(
            LabelledImage(
                f"figures/{index}", picture, clear.keypoints.astype(float),
                np.where(clear.scores > 0, Visibility.VISIBLE, Visibility.HIDDEN).astype(np.int8),
                boxes, (boxes == clear.boxes).all(axis=1),
                ignored=poses.boxes[(shown > 0) & (shown <= 0.4)],
            )
        )  # fmt: skip
    return images


def _walker(rng: np.random.Generator) -> Walker:
    floor = rng.uniform(0.55, 0.98) * HEIGHT
    shirt, trousers, hair = (tuple(rng.integers(15, top, 3).tolist()) for top in (250, 140, 110))
    skin = tuple((np.array([235, 180, 145]) * rng.uniform(0.45, 1.05)).astype(int).tolist())
    heading = rng.choice([0, np.pi]) + rng.normal(0, 0.6)
    return Walker(
        (rng.uniform(0.05, 0.95) * WIDTH, floor), floor * rng.uniform(0.45, 0.8), heading,
        Outfit(shirt, trousers, skin, hair), phase=rng.uniform(0, 2 * np.pi),
    )  # fmt: skip
