"""From tracklets to finished tracks, with the whole recording in view."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from limbtrack.core.poses import NO_TRACK, Poses, groups
from limbtrack.tracking.filling import fill_track
from limbtrack.tracking.identities import Rules, identify
from limbtrack.tracking.stitching import MAX_GAP
from limbtrack.tracking.timeline import Timeline
from limbtrack.tracking.tracklets import Tracklets

SMOOTHING_HZ = 6.0
_CONTEXT = MAX_GAP + 3  # seconds of the neighbouring blocks that filling and smoothing can feel


class Finished:
    """Stitched, filled and smoothed poses, block by block. It can be iterated more than once."""

    def __init__(
        self, blocks: Sequence[Tracklets], rules: Rules, smooth: float = SMOOTHING_HZ
    ) -> None:
        self._blocks, self._carry, self._smooth = blocks, rules.carry, smooth
        self._names = identify(blocks, rules)

    @property
    def identity_count(self) -> int:
        return 1 + max(int(track_ids.max(initial=NO_TRACK)) for _, track_ids in self._names)

    def __iter__(self) -> Iterator[Poses]:
        named = (self._named(index) for index in range(len(self._blocks)))
        before, block = None, next(named, None)
        while block is not None:
            after = next(named, None)
            yield self._fill(block, [part for part in (before, block, after) if part is not None])
            before, block = block, after

    def _named(self, index: int) -> Tracklets:
        block, (tracklets, track_ids) = self._blocks[index], self._names[index]
        ids = track_ids[np.searchsorted(tracklets, block.poses.track_ids)]
        return Tracklets(replace(block.poses, track_ids=ids)[ids != NO_TRACK], block.timeline, {})

    def _fill(self, block: Tracklets, around: list[Tracklets]) -> Poses:
        frames, times = block.timeline.clock_frames, block.timeline.clock_times
        if not len(frames):
            return block.poses
        near = [
            p[(p.times > times[0] - _CONTEXT) & (p.times < times[-1] + _CONTEXT)]
            for p in (b.poses for b in around)
        ]
        poses = Poses.concatenate(block.poses.skeleton, near)
        timeline, parts = Timeline.concatenate([part.timeline for part in around]), []
        # Frames that the video has lost, between two blocks, go with the later one.
        first = around[0].timeline.clock_frames[-1] + 1 if around[0] is not block else frames[0]
        for rows in groups(poses.track_ids):
            # Of two sightings in one frame, the surer stands.
            rows = rows[np.argsort(-poses.confidence[rows], kind="stable")]
            body = poses[rows[np.unique(poses.frames[rows], return_index=True)[1]]]
            # Nothing is guessed across a scene cut, or across a long absence.
            breaks = (np.diff(body.times) > MAX_GAP) | (np.diff(timeline.shots(body.frames)) > 0)
            for run in np.split(np.arange(len(body)), np.flatnonzero(breaks) + 1):
                filled = fill_track(body[run], timeline, self._smooth, self._carry)
                parts.append(filled[(filled.frames >= first) & (filled.frames <= frames[-1])])
        return Poses.concatenate(poses.skeleton, parts)


def finish(tracklets: Tracklets, rules: Rules, smooth: float = SMOOTHING_HZ) -> Poses:
    """For a recording that is all in memory."""
    (poses,) = Finished([tracklets], rules, smooth)
    return poses


def doubt_for(confidence: np.ndarray) -> float:
    """Detectors differ in scale, so what is doubtful is judged by their usual good score."""
    return 0.8 * float(np.percentile(confidence, 75)) ** 2 if len(confidence) else 0.0
