"""Walkers on a floor, behind pillars, seen by a still camera."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from limbtrack.core import geometry
from limbtrack.core.human import BODY
from limbtrack.core.poses import Poses
from limbtrack.core.tracks import Tracks, VideoInfo
from limbtrack.simulation import figure
from limbtrack.simulation.figure import Outfit
from limbtrack.video.picture import Picture
from limbtrack.video.writer import Canvas, write_video


@dataclass(frozen=True)
class Walker:
    start: tuple[float, float]  # the point under the hips at time 0, in pixels
    height: float  # pixels
    heading: float  # radians; 0 walks to the right
    outfit: Outfit
    speed: float = 0.7  # body heights a second
    phase: float = 0.0

    def joints(self, time: float) -> np.ndarray:
        """(23, 3): x, y and depth in pixels."""
        walked = self.speed * time
        # The floor is seen at a low angle, so depth moves a walker only a little up the picture.
        travel = walked * np.array([np.cos(self.heading), -0.15 * np.sin(self.heading), 0])
        phase = self.phase + 2 * np.pi * walked / figure.STRIDE_LENGTH
        return (figure.pose(phase, self.heading) + travel) * self.height + [*self.start, 0]


@dataclass(frozen=True)
class Scene:
    walkers: tuple[Walker, ...]
    pillars: tuple[tuple[int, int], ...] = ()  # the columns that each one spans
    width: int = 640
    height: int = 360
    fps: float = 25.0
    seconds: float = 6.0
    seed: int = 0  # chooses the wall and the floor

    @property
    def times(self) -> np.ndarray:
        return np.arange(max(round(self.seconds * self.fps), 1)) / self.fps

    @cached_property
    def _backdrop(self) -> np.ndarray:
        rng = np.random.default_rng(self.seed)
        wall, floor = rng.uniform(150, 215) + rng.normal(0, 12, (2, 3)) - [[0], [45]]
        rows = np.arange(self.height)[:, None, None]
        plain = np.where(rows < self.height * rng.uniform(0.4, 0.6), wall, floor)
        blotches = rng.normal(0, 7, (self.height // 12 + 2, self.width // 12 + 2))
        texture = cv2.resize(blotches, (self.width, self.height), interpolation=cv2.INTER_CUBIC)
        return np.clip(plain + texture[..., None], 0, 255).astype(np.uint8)

    def draw(self, time: float) -> np.ndarray:
        """The (height, width, 3) RGB picture at one moment."""
        canvas = self._backdrop.copy()
        for walker in sorted(self.walkers, key=lambda walker: walker.start[1]):
            figure.draw(canvas, walker.joints(time), walker.height, walker.outfit)
        for left, right in self.pillars:
            shading = 105 + 35 * np.sin(np.linspace(0, np.pi, right - left))
            canvas[:, left:right] = shading[:, None]
        return canvas

    def poses(self, time: float, frame: int = 0) -> Poses:
        """The truth for everyone in view. Joints behind a pillar or out of the picture score 0."""
        joints = np.reshape([walker.joints(time) for walker in self.walkers], (-1, len(BODY), 3))
        boxes = [
            figure.box(j, walker.height) for j, walker in zip(joints, self.walkers, strict=True)
        ]
        in_view = geometry.contains(geometry.picture_box(self.height, self.width), joints[..., :2])
        shown = in_view.copy()
        for left, right in self.pillars:
            shown &= (joints[..., 0] < left) | (joints[..., 0] >= right)
        everyone = Poses.of(
            BODY, np.reshape(boxes, (-1, 4)), joints[..., :2], shown,
            track_ids=np.arange(len(joints)), frames=frame, times=time,
        )  # fmt: skip
        return everyone[in_view.mean(axis=1) > 0.3]

    def write(self, path: Path) -> None:
        """Save the scene as an H.264 video."""
        shape = self.height, self.width
        canvases = (Canvas(time, *Picture(self.draw(time)).yuv420(shape)) for time in self.times)
        write_video(path, canvases, self.fps)

    def truth(self) -> Tracks:
        parts = [self.poses(time, frame) for frame, time in enumerate(self.times)]
        video = VideoInfo("simulation", self.width, self.height, self.fps, len(parts))
        return Tracks.collect(Poses.concatenate(BODY, parts), video)


def crossing() -> Scene:
    """Three walkers who cross one another and each pass behind a pillar."""
    return Scene(
        walkers=(
            Walker((50, 330), 190, 0.0, Outfit((200, 50, 45), (40, 50, 90)), 0.48),
            Walker((590, 300), 170, np.pi, Outfit((50, 140, 70), (70, 60, 50)), 0.52, 1.0),
            Walker((170, 255), 130, -0.1, Outfit((235, 200, 60), (50, 50, 55), (140, 95, 70)), 0.5),
        ),
        pillars=((385, 465),),
    )
