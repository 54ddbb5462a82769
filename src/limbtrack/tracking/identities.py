"""Which body each tracklet belongs to, decided for a recording of any length.

Each block of the recording is stitched alone. Only the two ends of its bodies are kept, and those
are stitched again across blocks, so memory does not grow with the poses.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from limbtrack.core import geometry
from limbtrack.core.poses import NO_TRACK, Poses, groups
from limbtrack.core.skeleton import Skeleton
from limbtrack.tracking.absorbing import absorb
from limbtrack.tracking.head_count import known_bodies
from limbtrack.tracking.join_odds import bundled_odds
from limbtrack.tracking.stitching import MAX_GAP, MotionOdds, Stitching
from limbtrack.tracking.timeline import Timeline
from limbtrack.tracking.tracklets import Tracklets

_MIN_EVIDENCE = 0.4  # seconds of sightings, each weighed by how far it is above doubt
_END_SECONDS = 2.0


class Rules(NamedTuple):
    doubt: float  # sightings of this confidence or less are no evidence of a body
    carry: float = 0.0  # seconds that the pipeline itself may skip between sightings
    people: int | None = None
    motion_odds: MotionOdds = bundled_odds


class _Summary(NamedTuple):
    """One block's bodies, numbered from 0."""

    tracklets: np.ndarray  # the block's tracklet ids, ascending
    bodies: np.ndarray  # the body of each; NO_TRACK if it has too little support
    ends: Poses  # the boxes near each body's first and last sighting, under their tracklet's id
    owners: np.ndarray  # the body of each row of `ends`
    evidence: np.ndarray
    looks: np.ndarray | None
    timeline: Timeline


def identify(blocks: Iterable[Tracklets], rules: Rules) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each block, its ascending tracklet ids and the track id of each, or NO_TRACK.

    A tracklet that goes on into the next block has the same id there. Track ids count from 0 in
    order of appearance.
    """
    summaries = [_summarise(block, rules) for block in blocks]
    offsets = np.cumsum([0, *(len(summary.evidence) for summary in summaries)])
    track_ids = np.append(
        _across(summaries, offsets, rules) if offsets[-1] else offsets[:0], NO_TRACK
    )
    return [
        (s.tracklets, track_ids[np.where(s.bodies == NO_TRACK, NO_TRACK, s.bodies + offset)])
        for s, offset in zip(summaries, offsets, strict=False)
    ]


def _summarise(block: Tracklets, rules: Rules) -> _Summary:
    poses, timeline = block.poses.as_skeleton(Skeleton(())), block.timeline
    poses = poses[np.argsort(poses.frames, kind="stable")]
    tracklets, piece = np.unique(poses.track_ids, return_inverse=True)
    clock, limits = (
        timeline.clock_times,
        np.append(timeline.clock_frames[:1], timeline.clock_frames[-1:]),
    )
    if not len(poses):
        empty = timeline.only_at(limits) if len(limits) else timeline
        return _Summary(tracklets, tracklets, poses, piece, np.zeros(0), None, empty)
    looks = np.stack([block.looks[name] for name in tracklets]) if block.looks else None
    stitching = Stitching(poses, piece, looks, timeline)
    stitching.join(rules.motion_odds)
    stitching.merge(absorb(poses, stitching.piece, timeline))

    step = 1.2 * max(float(np.median(np.diff(clock))) if len(clock) > 1 else 1, rules.carry)
    evidence, ends, kept = [], np.zeros(len(poses), bool), []
    for body, rows in enumerate(groups(stitching.piece)):
        times = poses.times[rows]
        seconds = np.minimum(np.diff(times, prepend=times[0] - 0.03), step)
        support = seconds @ np.maximum(poses.confidence[rows] - rules.doubt, 0) / (1 - rules.doubt)
        # Near a block's edge, a body may find the rest of its support in the next.
        if support >= _MIN_EVIDENCE or min(times[0] - clock[0], clock[-1] - times[-1]) < MAX_GAP:
            ends[rows] = np.minimum(times - times[0], times[-1] - times) < _END_SECONDS
            kept.append(body)
            evidence.append(support)
    numbers = np.full(stitching.piece.max() + 1, NO_TRACK)
    numbers[kept] = np.arange(len(kept))
    return _Summary(
        tracklets, numbers[stitching.clusters], poses[ends], numbers[stitching.piece[ends]],
        np.array(evidence), None if stitching.looks is None or not kept else stitching.looks[kept],
        timeline.only_at(np.append(poses.frames[ends], limits)),
    )  # fmt: skip


def _across(summaries: list[_Summary], offsets: np.ndarray, rules: Rules) -> np.ndarray:
    """The track id of every block's every body."""
    ends = Poses.concatenate(Skeleton(()), [summary.ends for summary in summaries])
    owners = np.concatenate(
        [s.owners + offset for s, offset in zip(summaries, offsets, strict=False)]
    )
    looks = [summary.looks for summary in summaries if summary.looks is not None]
    timeline = Timeline.concatenate([summary.timeline for summary in summaries])
    stitching = Stitching(ends, owners, np.concatenate(looks) if looks else None, timeline)
    if len(summaries) > 1:
        stitching.merge(_continuations(ends, owners))
        stitching.join(rules.motion_odds)

    evidence = np.bincount(stitching.clusters, np.concatenate([s.evidence for s in summaries]))
    # A clip too short to hold the usual evidence still returns its people.
    real = evidence >= _MIN_EVIDENCE * min(np.ptp(timeline.clock_times) / 3, 1)
    bodies = [
        replace(ends[rows], track_ids=stitching.piece[rows]) for rows in groups(stitching.piece)
    ]
    teams = [[body] for body in np.flatnonzero(real).tolist()]
    if rules.people is not None:
        prominence = evidence * [geometry.body_sizes(body.boxes).mean() for body in bodies] + 1e-9
        teams = known_bodies(bodies, prominence * real, stitching, rules.people)
    teams.sort(key=lambda team: min((bodies[b].frames[0], bodies[b].boxes[0, 0]) for b in team))
    track_ids = np.full(len(bodies), NO_TRACK)
    for track_id, team in enumerate(teams):
        track_ids[team] = track_id
    return track_ids[stitching.clusters]


def _continuations(ends: Poses, owners: np.ndarray) -> np.ndarray:
    """Clusters of the bodies that end and then start with the same tracklet."""
    clusters: list[int] = []
    last_of: dict[int, int] = {}
    for body, rows in enumerate(groups(owners)):
        clusters.append(last_of.pop(ends.track_ids[rows[0]], body))
        last_of[ends.track_ids[rows[-1]]] = clusters[-1]
    return np.unique(clusters, return_inverse=True)[1]
