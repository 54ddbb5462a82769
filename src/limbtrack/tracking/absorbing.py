"""Giving a track the pieces that lie in its own gaps.

Stitching joins ends to starts, so a piece that a join has leapt over would be left to shadow its
own body.
"""

import numpy as np

from limbtrack.core import geometry
from limbtrack.core.poses import Poses, groups
from limbtrack.tracking.timeline import Timeline

_ON_PATH = 0.4  # mean overlap with where the track is taken to be
_MAX_SHARED = 0.2  # of a piece's sightings, which may be double detections of the track's own


def absorb(poses: Poses, piece: np.ndarray, timeline: Timeline) -> np.ndarray:
    """A cluster number for each piece. One may go into another that was seen more often.

    The poses are in order of frames.
    """
    members = groups(piece)
    boxes, frames = poses.boxes - timeline.box_pans(poses.frames), poses.frames
    first, last = (frames[[rows[end] for rows in members]] for end in (0, -1))
    sizes, hosts = np.bincount(piece), np.arange(len(members))
    # Between key frames only some bodies are looked at, so a missing sighting there is no gap.
    on_key_frame = np.isin(frames, timeline.pan_frames)
    # The largest go first, so that a piece's host has already found its own.
    for guest in np.argsort(-sizes, kind="stable"):
        rows, best = members[guest], _ON_PATH
        keys = frames[rows[on_key_frame[rows]]]
        middle = frames[rows[len(rows) // 2]]
        span = np.searchsorted(frames, [first[guest], last[guest] + 1])
        for other in np.flatnonzero((first < middle) & (last > middle) & (sizes > sizes[guest])):
            # Only the sightings around the guest matter, and a host may last for hours.
            start, stop = np.searchsorted(members[other], span)
            theirs = members[other][max(start - 1, 0) : stop + 1]
            shared = np.isin(keys, frames[theirs]).sum()
            if hosts[other] == other and shared <= _MAX_SHARED * len(keys):
                path = [np.interp(frames[rows], frames[theirs], edge) for edge in boxes[theirs].T]
                if (overlap := geometry.iou(boxes[rows], np.column_stack(path)).mean()) > best:
                    hosts[guest], best = other, overlap
        if (host := hosts[guest]) != guest:
            members[host] = np.insert(members[host], np.searchsorted(members[host], rows), rows)
    return np.unique(hosts, return_inverse=True)[1]
