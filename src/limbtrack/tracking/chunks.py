"""A video in chunks of about 30 seconds, each tracked from a fresh start.

A chunk's result depends on its frames alone, so chunks can be saved, resumed and shared among
machines, and the tracks come out the same. Neighbours share one frame, which joins them again.
"""

from __future__ import annotations

import io
import json
from collections.abc import Callable, Iterable, Iterator, MutableMapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from limbtrack.core import geometry
from limbtrack.core.matching import best_pairs
from limbtrack.core.poses import COLUMNS, Poses
from limbtrack.core.skeleton import Skeleton
from limbtrack.tracking import tracklets
from limbtrack.tracking.timeline import Timeline
from limbtrack.tracking.tracklets import Advance, Tracklets
from limbtrack.video.reader import Bookmark, Frame, Video

KEY_FRAMES_PER_CHUNK = 150
CHUNKS_PER_BLOCK = 5
Store = MutableMapping[int, bytes]  # encoded chunks by their number
Follow = Callable[[Iterable[Frame], Advance], Tracklets]


class Ending(NamedTuple):
    """Where a chunk stopped, and what had been learnt of the video by then."""

    bookmark: Bookmark
    is_last: bool
    shape: tuple[int, int]
    damage: str


def chunk_length(video: Video) -> int:
    return KEY_FRAMES_PER_CHUNK * tracklets.key_frame_step(video.fps)


def track_chunks(
    follow: Follow,
    video: Video,
    start: Bookmark | None = None,
    advance: Advance = lambda done: None,
) -> Iterator[bytes]:
    """Encoded chunks from `start`, which is where an earlier one ended, to the video's end."""
    source, length = video.frames_from(start), chunk_length(video)
    last, following = next(source), next(source, None)

    def frames() -> Iterator[Frame]:
        nonlocal last, following
        end = (last.number // length + 1) * length
        yield last
        while following is not None and last.number < end:
            last, following = following, next(source, None)
            yield last

    while True:
        found = follow(frames(), advance)
        yield encode(
            found, Ending(video.bookmark(last), following is None, last.picture.shape, video.damage)
        )
        if following is None:
            return


def complete(store: Store, follow: Follow, video: Video, advance: Advance) -> None:
    """Add the chunks that `store` lacks."""
    count = next(number for number in range(len(store) + 1) if number not in store)
    ending = read_ending(store[count - 1]) if count else None
    if not (ending and ending.is_last):
        start = ending.bookmark if ending else None
        for number, chunk in enumerate(track_chunks(follow, video, start, advance), count):
            store[number] = chunk


def encode(found: Tracklets, ending: Ending) -> bytes:
    file = io.BytesIO()
    np.savez(
        file, **{name: getattr(found.poses, name) for name in COLUMNS}, **found.timeline._asdict(),
        look_ids=np.array(list(found.looks)), looks=np.array(list(found.looks.values())),
        ending=np.array(json.dumps(ending)),
    )  # fmt: skip
    return file.getvalue()


def read_ending(chunk: bytes) -> Ending:
    bookmark, is_last, shape, damage = json.loads(str(np.load(io.BytesIO(chunk))["ending"]))
    return Ending(Bookmark(*bookmark), is_last, tuple(shape), damage)


def _decode(chunk: bytes, skeleton: Skeleton) -> Tracklets:
    arrays = np.load(io.BytesIO(chunk))
    return Tracklets(
        Poses(skeleton, *(arrays[name] for name in COLUMNS)),
        Timeline(*(arrays[name] for name in Timeline._fields)),
        dict(zip(arrays["look_ids"].tolist(), arrays["looks"], strict=True)),
    )


@dataclass(frozen=True)
class _Seam:
    """How a chunk fits on to those before it."""

    names: np.ndarray  # the id in the whole video of each of its tracklets
    pan: np.ndarray


class Blocks(Sequence[Tracklets]):
    """Runs of chunks as one, with ids and camera movement that hold for the whole video."""

    def __init__(self, store: Store, skeleton: Skeleton) -> None:
        self._store, self._skeleton = store, skeleton
        self._seams: list[_Seam] = []
        self.endings: list[Ending] = []
        shared, pan, count = Poses.concatenate(skeleton, []), np.zeros(2), 0
        while not (self.endings and self.endings[-1].is_last):
            self.endings.append(read_ending(chunk := store[len(self.endings)]))
            found = _decode(chunk, skeleton)
            poses, frames = found.poses, found.timeline.clock_frames
            names = count + np.arange(poses.track_ids.max(initial=-1) + 1)
            again = poses[poses.frames == frames[0]]
            rows, columns = best_pairs(geometry.iou(shared.boxes[:, None], again.boxes) - 0.7)
            names[again.track_ids[columns]] = shared.track_ids[rows]
            self._seams.append(_Seam(names, pan))
            shared = replace(poses, track_ids=names[poses.track_ids])[poses.frames == frames[-1]]
            pan, count = pan + found.timeline.pans[-1], count + len(names)

    def __len__(self) -> int:
        return -(-len(self._seams) // CHUNKS_PER_BLOCK)

    def __getitem__(self, index: int) -> Tracklets:  # type: ignore[override]
        numbers = range(len(self._seams))[index * CHUNKS_PER_BLOCK :][:CHUNKS_PER_BLOCK]
        if not numbers:
            raise IndexError(index)
        parts, timelines = [], []
        looks: dict[int, np.ndarray] = {}
        for number in numbers:
            found, seam = _decode(self._store[number], self._skeleton), self._seams[number]
            poses, (frames, times, pan_frames, pans, cuts) = found.poses, found.timeline
            skip = int(number > 0)  # the shared frame belongs to the earlier chunk
            parts.append(
                replace(poses, track_ids=seam.names[poses.track_ids])[poses.frames >= frames[skip]]
            )
            timelines.append(
                Timeline(frames[skip:], times[skip:], pan_frames, pans + seam.pan, cuts)
            )
            for track, look in found.looks.items():
                looks[seam.names[track]] = look + looks.get(seam.names[track], 0)
        return Tracklets(
            Poses.concatenate(self._skeleton, parts), Timeline.concatenate(timelines), looks
        )
