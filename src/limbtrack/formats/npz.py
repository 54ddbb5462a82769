"""Dense (person, time, joint) arrays, as action recognition takes them."""

import zipfile
from pathlib import Path

import numpy as np

from limbtrack.core.errors import LimbtrackError
from limbtrack.core.poses import Poses
from limbtrack.core.tracks import Tracks, VideoInfo
from limbtrack.formats import header, joints
from limbtrack.formats.checks import MAX_CELLS, check_dense, identified

_ABSENT = -1


def write(tracks: Tracks, path: Path) -> None:
    tracks = identified(tracks)
    ids, count = tracks.ids, tracks.frame_count
    check_dense(count, max(len(ids), 1), len(tracks.skeleton) + 2, 3)
    slots = np.searchsorted(ids, tracks.track_ids), tracks.frames

    def dense(values: np.ndarray, absent: float) -> np.ndarray:
        array = np.full((len(ids), count, *values.shape[1:]), absent, values.dtype)
        array[slots] = values
        return array

    with path.open("wb") as file:
        np.savez_compressed(
            file, keypoints=dense(tracks.keypoints, np.nan), scores=dense(tracks.scores, 0),
            boxes=dense(tracks.boxes, np.nan), confidence=dense(tracks.confidence, 0),
            sources=dense(tracks.sources.astype(np.int8), _ABSENT), track_ids=ids,
            times=tracks.frame_times(), joints=np.array(tracks.skeleton.joints, str),
            header=np.array(header.encode(tracks)),
        )  # fmt: skip


def read(path: Path) -> Tracks:
    """Only `keypoints` is needed, so that other programs' arrays load too."""
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > 8 * MAX_CELLS:
            raise LimbtrackError(f"over the limit of {MAX_CELLS} numbers")
    with np.load(path, allow_pickle=False) as file:
        arrays = dict(file)
    keypoints = arrays["keypoints"]
    if keypoints.ndim != 4 or keypoints.shape[3] != 2:
        raise LimbtrackError(
            f"keypoints must be (people, frames, joints, 2), not {keypoints.shape}"
        )
    if "header" in arrays:
        skeleton, video, provenance = header.decode(str(arrays["header"]))
        people, frames = present = np.nonzero(arrays["sources"] != _ABSENT)
        columns = {
            n: arrays[n][present] for n in ("boxes", "keypoints", "scores", "confidence", "sources")
        }
        ids, times = arrays["track_ids"][people], arrays["times"][frames]
        poses = Poses.of(skeleton, track_ids=ids, frames=frames, times=times, **columns)
        return Tracks.collect(poses, video, provenance)
    named = "joints" in arrays
    skeleton = (
        joints.skeleton_named(arrays["joints"].tolist())
        if named
        else joints.unnamed_skeleton(keypoints.shape[2])
    )
    people, frames = present = np.nonzero(np.nan_to_num(keypoints).any(axis=(2, 3)))
    scores = arrays.get("scores", np.ones(keypoints.shape[:3]))
    triples = np.dstack([keypoints[present], scores[present]])
    poses = joints.from_triples(skeleton, triples, frames=frames, track_ids=people)
    return Tracks.collect(poses, VideoInfo(frame_count=keypoints.shape[1]))
