"""Choosing people, and measuring them. Results have one row for each row of the tracks."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from limbtrack.core import geometry
from limbtrack.core.errors import LimbtrackError, import_extra
from limbtrack.core.poses import SOURCE_NAMES, Source, groups
from limbtrack.core.tracks import Tracks

# The joints on either side of each human joint that bends.
_HINGES = {
    "elbow": ("shoulder", "wrist"), "shoulder": ("hip", "elbow"), "hip": ("shoulder", "knee"),
    "knee": ("hip", "ankle"), "ankle": ("knee", "toe"),
}  # fmt: skip


def select(
    tracks: Tracks,
    ids: Iterable[int] | None = None,
    *,
    largest: int | None = None,
    longest: int | None = None,
    start: float | None = None,
    end: float | None = None,
) -> Tracks:
    """Keep the seconds from `start` to `end`; then some ids, the longest present, the largest."""
    if ids is not None:
        if missing := set(ids := list(ids)) - set(tracks.ids.tolist()):
            raise LimbtrackError(f"no track has the id {min(missing)}")
        tracks = tracks[np.isin(tracks.track_ids, ids)]
    if start is not None or end is not None:
        _require_times(tracks)
        tracks = tracks[
            (tracks.times >= (start or 0)) & (tracks.times <= (np.inf if end is None else end))
        ]
    if longest is not None:
        tracks = _best(tracks, [len(rows) for rows in groups(tracks.track_ids)], longest)
    if largest is not None:
        sizes = geometry.body_sizes(tracks.boxes)
        tracks = _best(
            tracks, [np.nanmedian(sizes[rows]) for rows in groups(tracks.track_ids)], largest
        )
    return tracks


def _best(tracks: Tracks, merit: list[Any], count: int) -> Tracks:
    chosen = np.unique(tracks.track_ids)[np.argsort(-np.array(merit), kind="stable")[:count]]
    return tracks[np.isin(tracks.track_ids, chosen)]


def angle(tracks: Tracks, joint: str, between: tuple[str, str] | None = None) -> np.ndarray:
    """The inner angle at a joint, in degrees: 180 is straight, whichever way the body faces.

    Human elbows, shoulders, hips, knees and ankles know their neighbours; give others' `between`.
    """
    side, _, part = joint.rpartition("_")
    if between is None and part not in _HINGES:
        raise LimbtrackError(f"name the two joints that the angle at {joint!r} lies between")
    ends = between or [f"{side}_{name}" for name in _HINGES[part]]
    (ax, ay), (bx, by) = ((tracks.joint(name) - tracks.joint(joint)).T for name in ends)
    return np.degrees(np.arctan2(np.abs(ax * by - ay * bx), ax * bx + ay * by))


def speed(tracks: Tracks, joint: str | None = None) -> np.ndarray:
    """Of a joint, or of the box's centre: in metres a second once calibrated, else in pixels."""
    _require_times(tracks)
    points = geometry.centres(tracks.boxes) if joint is None else tracks.joint(joint)
    speeds = np.full(len(tracks), np.nan)
    for rows in groups(tracks.track_ids):
        for run in np.split(rows, np.flatnonzero(np.diff(tracks.frames[rows]) > 1) + 1):
            if len(run) > 1:
                speeds[run] = np.hypot(
                    *np.gradient(points[run].astype(float), tracks.times[run], axis=0).T
                )
    return speeds * (tracks.video.metres_per_pixel or 1)


def calibrate(tracks: Tracks, metres: float, pixels: float | None = None) -> Tracks:
    """Record the scale: `pixels` span `metres`, or else the one person here is `metres` tall."""
    if pixels is None:
        if len(tracks.ids) != 1:
            raise LimbtrackError(
                f"a height needs one person, and there are {len(tracks.ids)}; choose one"
            )
        pixels = _standing_height(tracks[tracks.sources != Source.FILLED])
    if not (0 < metres < np.inf and 0 < pixels < np.inf):
        raise LimbtrackError(f"cannot take a scale from {metres} m in {pixels} pixels")
    return replace(tracks, video=replace(tracks.video, metres_per_pixel=metres / pixels))


def _standing_height(body: Tracks) -> float:
    """From the lengths of shin, thigh and trunk, which a crouch does not change."""
    length = 0.0
    for ends in (("ankle", "knee"), ("knee", "hip"), ("hip", "shoulder")):
        spans = [
            body.joint(f"{side}_{ends[0]}") - body.joint(f"{side}_{ends[1]}")
            for side in ("left", "right")
        ]
        lengths = np.hypot(*np.concatenate(spans).T)
        if not np.isfinite(lengths).any():
            raise LimbtrackError(
                f"the height cannot be measured: no frame shows {ends[0]} and {ends[1]}"
            )
        length += np.nanpercentile(lengths, 65)  # a limb that points at the camera looks short
    return length / 0.779  # shoulders stand at 0.818 of a person's height, and ankles at 0.039


def to_pandas(tracks: Tracks) -> Any:
    """A DataFrame with the columns of the CSV format."""
    joints = len(tracks.skeleton)
    pandas = import_extra("pandas", "formats")
    joint_codes = np.tile(np.arange(joints), len(tracks))
    return pandas.DataFrame({
        "frame": tracks.frames.repeat(joints),
        "time": tracks.times.repeat(joints),
        "track_id": tracks.track_ids.repeat(joints),
        "keypoint": pandas.Categorical.from_codes(joint_codes, tracks.skeleton.joints),
        "x": tracks.keypoints[..., 0].ravel(),
        "y": tracks.keypoints[..., 1].ravel(),
        "score": tracks.scores.ravel(),
        "source": pandas.Categorical.from_codes(tracks.sources.repeat(joints), SOURCE_NAMES),
    })  # fmt: skip


def _require_times(tracks: Tracks) -> None:
    if np.isnan(tracks.times).any():
        raise LimbtrackError("these tracks have no times; give their frame rate")
