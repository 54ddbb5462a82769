"""OpenSim's marker file, in the picture's plane: X to the right, Y up and Z zero."""

import re
from pathlib import Path

import numpy as np

from limbtrack.core.errors import LimbtrackError
from limbtrack.core.tracks import Tracks
from limbtrack.formats import text
from limbtrack.formats.checks import check_dense, identified

_FIELDS = (
    "DataRate CameraRate NumFrames NumMarkers Units OrigDataRate OrigDataStartFrame OrigNumFrames"
)


def write(tracks: Tracks, path: Path) -> None:
    """Several people's markers are told apart by a prefix."""
    tracks, scale = identified(tracks), tracks.video.metres_per_pixel
    ids, rate = tracks.ids, tracks.video.fps or tracks.frame_rate
    if rate is None:
        raise LimbtrackError("TRC needs a frame rate; give one with --fps")
    first, last = (tracks.frames[0], tracks.frames[-1]) if len(tracks) else (0, -1)
    count = last - first + 1
    check_dense(count, len(ids), len(tracks.skeleton), 3)
    floor = (tracks.video.height or np.nanmax(tracks.boxes[:, 3], initial=0) + 1) - 1
    x, y = np.moveaxis(tracks.keypoints.astype(float), -1, 0)
    markers = np.full((count, len(ids), len(tracks.skeleton), 3), np.nan)
    markers[tracks.frames - first, np.searchsorted(ids, tracks.track_ids)] = np.dstack(
        [x, floor - y, 0 * x + 0]
    )
    names = [
        text.as_cell(re.sub(r"\s", "_", name if len(ids) == 1 else f"id{track}_{name}"))
        for track in ids
        for name in tracks.skeleton.joints
    ]
    rate_text = f"{rate:.6g}"
    header: list[list] = [
        ["PathFileType", 4, "(X/Y/Z)", "markers.trc"],
        _FIELDS.split(),
        [
            rate_text,
            rate_text,
            count,
            len(names),
            "m" if scale else "px",
            rate_text,
            first + 1,
            count,
        ],
        ["Frame#", "Time", *(cell for name in names for cell in (name, "", ""))],
        ["", "", *(f"{axis}{number + 1}" for number in range(len(names)) for axis in "XYZ")],
        [],
    ]
    times = tracks.frame_times()
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines("\t".join(map(str, row)) + "\n" for row in header)
        for frame, row in enumerate(markers * (scale or 1), first):
            values = "".join(f"\t{value:.5f}" for value in row.ravel().tolist()).replace(
                "nan", "NaN"
            )
            file.write(f"{frame + 1}\t{times[frame]:.6f}{values}\n")
