"""From tracklets to finished tracks, with the whole recording in view."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from limbtrack.core.poses import Poses, groups
from limbtrack.tracking.absorbing import absorb
from limbtrack.tracking.filling import fill_track
from limbtrack.tracking.head_count import keep_known_bodies
from limbtrack.tracking.join_odds import bundled_network
from limbtrack.tracking.stitching import MAX_GAP, stitch
from limbtrack.tracking.tracklets import Tracklets

SMOOTHING_HZ = 6.0
_MIN_EVIDENCE = 0.4  # seconds of sightings, each weighed by how far it is above doubt
_DOUBT, _DOUBT_POWER = 0.8, 2.0


def finish(
    tracklets: Tracklets,
    *,
    people: int | None = None,
    smooth: float = SMOOTHING_HZ,
    carry: float = 0.0,
    motion_odds: Callable[[np.ndarray], np.ndarray] | None = None,
) -> Poses:
    """Stitch, drop what has little support, fill and smooth. Ids count from 0 as they appear."""
    stitched = stitch(tracklets, motion_odds or bundled_network().odds)
    poses, timeline = stitched.poses, stitched.timeline
    if not len(poses):
        return poses
    bodies = absorb([poses[rows] for rows in groups(poses.track_ids)], timeline)
    bodies = _supported(bodies, stitched, carry)
    if people is not None:
        bodies = keep_known_bodies(bodies, stitched, people)
    bodies.sort(key=lambda body: (body.frames[0], body.boxes[0, 0]))
    parts = []
    for track_id, body in enumerate(bodies):
        body = replace(body, track_ids=np.full(len(body), track_id))
        # Nothing is guessed across a scene cut, or across a long absence.
        breaks = (np.diff(body.times) > MAX_GAP) | (np.diff(timeline.shots(body.frames)) > 0)
        for rows in np.split(np.arange(len(body)), np.flatnonzero(breaks) + 1):
            parts.append(fill_track(body[rows], timeline, smooth, carry))
    return Poses.concatenate(poses.skeleton, parts)


def _supported(bodies: list[Poses], stitched: Tracklets, carry: float) -> list[Poses]:
    """The bodies seen for long enough, and surely enough by this recording's own standard."""
    clock = stitched.timeline.clock_times
    if len(clock) == 1:
        return bodies
    step = 1.2 * max(float(np.median(np.diff(clock))), carry)
    # Detectors differ in scale: one's doubtful score is another's best.
    doubt = _DOUBT * np.percentile(stitched.poses.confidence, 75) ** _DOUBT_POWER
    # A clip too short to hold the usual evidence still returns its people.
    needed = _MIN_EVIDENCE * min(np.ptp(clock) / 3, 1)

    def evidence(body: Poses) -> float:
        seconds = np.minimum(np.diff(body.times, prepend=body.times[0] - 0.03), step)
        return float(seconds @ np.maximum(body.confidence - doubt, 0)) / (1 - doubt)

    return [body for body in bodies if evidence(body) >= needed]
