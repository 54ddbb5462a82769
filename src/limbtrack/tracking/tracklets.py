"""Short, pure pieces of track, from a video and a model, or from poses that are given."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from limbtrack.core.poses import NO_TRACK, Poses, groups
from limbtrack.core.skeleton import Skeleton
from limbtrack.core.threads import ahead
from limbtrack.models.model import Model
from limbtrack.models.stages import Detections
from limbtrack.tracking import appearance
from limbtrack.tracking.association import CAUTIOUS, MIN_CONFIDENCE, THOROUGH, Associator, Policy
from limbtrack.tracking.between import look_between
from limbtrack.tracking.camera import STILL, Camera, Viewpoint
from limbtrack.tracking.follower import KEY_FRAME_INTERVAL, Follower
from limbtrack.tracking.timeline import Timeline
from limbtrack.video.reader import Frame

_MAX_FRAMES_BETWEEN = 15  # they are all held in memory
_STRETCH = 0.8  # seconds
Advance = Callable[[int], None]  # told how many frames are done


@dataclass(frozen=True)
class Tracklets:
    poses: Poses  # `track_ids` name the tracklets
    timeline: Timeline
    # For each tracklet, its looks added up over odd and even stretches: (2, parts, bins).
    looks: dict[int, np.ndarray]


class _KeyFrame(NamedTuple):
    skipped: list[Frame]
    frame: Frame
    detections: Detections
    viewpoint: Viewpoint


def key_frame_step(fps: float) -> int:
    return min(math.ceil(KEY_FRAME_INTERVAL * fps), _MAX_FRAMES_BETWEEN + 1)


def from_video(
    model: Model, interval: float, frames: Iterable[Frame], advance: Advance
) -> Tracklets:
    """Key frames are `interval` seconds apart. Decoding and the detector have a thread each."""
    follower, record = Follower(model, CAUTIOUS), Record()
    found: list[Poses] = []
    previous = Poses.concatenate(model.skeleton, [])
    for key in ahead(_detect(model, ahead(frames, 4), interval), 1):
        poses, looks = follower.step(key.frame, key.viewpoint, key.detections)
        found += [*look_between(model, key.skipped, previous, poses), poses]
        record.add([*key.skipped, key.frame], key.viewpoint, poses.track_ids, looks)
        previous = poses
        advance(key.frame.number + 1)
    return Tracklets(Poses.concatenate(model.skeleton, found), record.timeline(), record.looks)


def _detect(model: Model, frames: Iterable[Frame], interval: float) -> Iterator[_KeyFrame]:
    camera = Camera()

    def key_frame(held: list[Frame]) -> _KeyFrame:
        detections = model.finder.detect(held[-1].picture)
        viewpoint = camera.update(held[-1].picture, detections.boxes[detections.scores > 0.3])
        return _KeyFrame(held[:-1], held[-1], detections, viewpoint)

    held, key_time = [], -np.inf
    for frame in frames:
        held.append(frame)
        if frame.time - key_time >= interval or len(held) > _MAX_FRAMES_BETWEEN:
            yield key_frame(held)
            held, key_time = [], frame.time
    if held:
        yield key_frame(held)


def from_detections(
    poses: Poses, frames: Iterable[Frame] | None = None, policy: Policy | None = THOROUGH
) -> Tracklets:
    """Match another tool's detections. The frames add appearance and the camera's movement."""
    poses = poses[(poses.confidence >= MIN_CONFIDENCE)]
    rows_by_frame = {int(poses.frames[rows[0]]): rows for rows in groups(poses.frames)}
    moments = frames or (Frame(n, poses.times[rows[0]], None) for n, rows in rows_by_frame.items())  # type: ignore[arg-type]
    sightings = ((frame, poses[rows_by_frame.get(frame.number, slice(0))]) for frame in moments)
    return from_sightings(poses.skeleton, sightings, policy)


def from_sightings(
    skeleton: Skeleton,
    sightings: Iterable[tuple[Frame, Poses]],
    policy: Policy | None,
    advance: Advance = lambda done: None,
) -> Tracklets:
    """Match each frame's poses by `policy`. With none, their own ids stand until a scene cut."""
    associator = Associator(skeleton, policy) if policy else None
    camera, record, found = Camera(), Record(), []
    names: dict[tuple[int, int], int] = {}
    shot = 0
    for frame, poses in sightings:
        looks, viewpoint = None, STILL
        if frame.picture:
            viewpoint = camera.update(frame.picture, poses.boxes)
            looks = appearance.describe(poses, frame.picture)
        if associator:
            associator.advance(frame.time, viewpoint)
            ids = associator.match(poses, looks)
        else:
            shot += viewpoint.cut
            given = poses.track_ids.tolist()
            ids = np.array([names.setdefault((shot, track), len(names)) for track in given], int)
            ids[poses.track_ids == NO_TRACK] = NO_TRACK
        record.add([frame], viewpoint, ids, looks)
        found.append(replace(poses, track_ids=ids).taken_at(frame.number, frame.time))
        advance(frame.number + 1)
    poses = Poses.concatenate(skeleton, found)
    record.looks.pop(NO_TRACK, None)
    return Tracklets(poses[poses.track_ids != NO_TRACK], record.timeline(), record.looks)


class Record:
    """What the stages after matching need to know of each frame."""

    def __init__(self) -> None:
        self.looks: dict[int, np.ndarray] = {}
        self._clock: list[tuple[int, float]] = []
        self._views: list[tuple[float, ...]] = []

    def add(
        self, frames: list[Frame], viewpoint: Viewpoint, ids: np.ndarray, looks: np.ndarray | None
    ) -> None:
        """The viewpoint, ids and looks are those of the last of `frames`."""
        self._clock += [(frame.number, frame.time) for frame in frames]
        self._views.append((frames[-1].number, *viewpoint.pan, viewpoint.cut))
        if looks is not None:
            stretch = int(frames[-1].time // _STRETCH) % 2
            for track, look in zip(ids.tolist(), looks, strict=True):
                self.looks.setdefault(track, np.zeros((2, *look.shape), np.float32))[stretch] += (
                    look
                )

    def timeline(self) -> Timeline:
        frames, times = np.reshape(self._clock, (-1, 2)).T
        views = np.reshape(self._views, (-1, 4))
        return Timeline(frames, times, views[:, 0], views[:, 1:3], views[views[:, 3] > 0, 0])
