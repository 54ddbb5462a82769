"""What the page's timeline shows: each track's spans, and the joins most worth a look."""

from typing import Any

import numpy as np

from limbtrack.core import geometry
from limbtrack.core.poses import Source, groups
from limbtrack.core.tracks import Tracks
from limbtrack.render.draw import track_colour

_MAX_JOINS = 200


def timeline(tracks: Tracks) -> list[dict[str, Any]]:
    lanes = []
    for rows in groups(tracks.track_ids):
        track, frames = int(tracks.track_ids[rows[0]]), tracks.frames[rows]
        filled = tracks.sources[rows] == Source.FILLED
        starts = np.flatnonzero(np.r_[True, (np.diff(frames) > 1) | (filled[1:] != filled[:-1])])
        spans = np.column_stack([frames[starts], frames[np.r_[starts[1:], 0] - 1], filled[starts]])
        name, colour = (
            tracks.video.names.get(track, str(track)),
            "#{:02x}{:02x}{:02x}".format(*track_colour(track)),
        )
        lanes.append({"id": track, "name": name, "colour": colour, "spans": spans.tolist()})
    return lanes


def doubtful_joins(tracks: Tracks) -> list[dict[str, Any]]:
    """Where a track comes back after being unseen, the longest and farthest absences first."""
    seen = tracks[tracks.sources != Source.FILLED]
    order = np.lexsort((seen.frames, seen.track_ids))
    gaps = np.flatnonzero((np.diff(seen.track_ids[order]) == 0) & (np.diff(seen.frames[order]) > 1))
    before, after = seen[order[gaps]], seen[order[gaps + 1]]
    seconds = (after.frames - before.frames) / (tracks.video.fps or 30)
    sizes = np.stack([geometry.body_sizes(poses.boxes) for poses in (before, after)])
    travel = np.hypot(
        *(geometry.centres(after.boxes) - geometry.centres(before.boxes)).T
    ) / sizes.mean(axis=0)
    doubt = np.nan_to_num(seconds + travel + 3 * np.ptp(np.log(sizes), axis=0))
    return [
        {
            "track": int(after.track_ids[row]),
            "frame": int(after.frames[row]),
            "seconds": round(seconds[row], 2),
        }
        for row in np.argsort(-doubt, kind="stable")[:_MAX_JOINS]
    ]
