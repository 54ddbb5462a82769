"""Giving a track the pieces that lie in its own gaps.

Stitching joins ends to starts, so a piece that a join has leapt over would be left to shadow its
own body.
"""

from dataclasses import replace

import numpy as np

from limbtrack.core import geometry
from limbtrack.core.poses import Poses, groups
from limbtrack.tracking.timeline import Timeline

_ON_PATH = 0.4  # mean overlap with where the track is taken to be
_MAX_SHARED = 0.2  # of a piece's sightings, which may be double detections of the track's own


def absorb(bodies: list[Poses], timeline: Timeline) -> list[Poses]:
    """`bodies` are each in order of time. Each may go into one that was seen more often."""
    bodies = sorted(bodies, key=len)
    first, last = (np.array([body.frames[end] for body in bodies]) for end in (0, -1))
    fixed = [body.boxes - timeline.box_pans(body.frames) for body in bodies]
    kept = []
    for index, body in enumerate(bodies):
        best, best_overlap = None, _ON_PATH
        middle = body.frames[len(body) // 2]
        for other in (
            index + 1 + np.flatnonzero((first[index + 1 :] < middle) & (last[index + 1 :] > middle))
        ):
            host = bodies[other].frames
            if np.isin(body.frames, host).mean() > _MAX_SHARED:
                continue
            path = np.column_stack([np.interp(body.frames, host, edge) for edge in fixed[other].T])
            if (overlap := geometry.iou(fixed[index], path).mean()) > best_overlap:
                best, best_overlap = other, overlap
        if best is None:
            kept.append(body)
            continue
        both = Poses.concatenate(body.skeleton, [bodies[best], body])
        rows = np.unique(both.frames, return_index=True)[1]
        bodies[best] = replace(both[rows], track_ids=np.full(len(rows), both.track_ids[0]))
        fixed[best] = np.concatenate([fixed[best], fixed[index]])[rows]
        first[best], last[best] = both.frames.min(), both.frames.max()
    return kept
