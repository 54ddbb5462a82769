"""SLEAP's labels file, through sleap-io."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from limbtrack.core.errors import LimbtrackError, import_extra
from limbtrack.core.poses import NO_TRACK, groups
from limbtrack.core.skeleton import Skeleton
from limbtrack.core.tracks import Tracks, VideoInfo
from limbtrack.formats import joints


def write(tracks: Tracks, path: Path) -> None:
    sleap, own = import_extra("sleap_io", "formats"), tracks.skeleton
    skeleton = sleap.Skeleton(list(own.joints), list(own.edges), list(own.symmetries))
    video = sleap.Video(
        list(tracks.video.images) or tracks.video.name or "video.mp4", open_backend=False
    )
    named = {i: sleap.Track(tracks.video.names.get(i, f"track_{i}")) for i in tracks.ids.tolist()}

    def instance(row: int) -> Any:
        return sleap.PredictedInstance.from_numpy(
            tracks.keypoints[row], skeleton, point_scores=tracks.scores[row],
            score=float(tracks.confidence[row]), track=named.get(tracks.track_ids[row]),
        )  # fmt: skip

    frames = [
        sleap.LabeledFrame(video, int(tracks.frames[rows[0]]), [instance(row) for row in rows])
        for rows in groups(tracks.frames)
    ]
    labels = sleap.Labels(frames, [video], [skeleton], list(named.values()))
    labels.provenance["fps"] = tracks.video.fps
    sleap.save_slp(labels, str(path), verbose=False)


def open_labels(path: Path) -> tuple[Any, Skeleton]:
    """The file as sleap-io reads it, with its videos left closed: they may be URLs."""
    labels = import_extra("sleap_io", "formats").load_slp(str(path.absolute()), open_videos=False)
    if len(labels.skeletons) != 1:
        raise LimbtrackError(f"it needs one skeleton, and has {len(labels.skeletons)}")
    theirs = labels.skeletons[0]
    named = joints.skeleton_named(theirs.node_names, theirs.edge_inds)
    pairs = sorted(sorted(theirs.index(node) for node in pair.nodes) for pair in theirs.symmetries)
    symmetries = tuple((named.joints[a], named.joints[b]) for a, b in pairs)
    known = {frozenset(pair) for pair in symmetries} <= {frozenset(p) for p in named.symmetries}
    return labels, named if known else Skeleton(named.joints, named.edges, symmetries)


def read(path: Path) -> Tracks:
    labels, skeleton = open_labels(path)
    if len({id(frame.video) for frame in labels.labeled_frames}) > 1:
        raise LimbtrackError("it holds several videos; export one from SLEAP")
    ours = [re.fullmatch(r"track_([0-9]{1,15})", track.name) for track in labels.tracks]
    numbers = [int(match[1]) for match in ours if match] if all(ours) else list(range(len(ours)))
    ids = {id(track): number for track, number in zip(labels.tracks, numbers, strict=True)}
    # A user's correction replaces the prediction that it was made from.
    found = [
        (frame.frame_idx, body)
        for frame in labels.labeled_frames
        for body in frame.user_instances
        + (frame.unused_predictions if frame.user_instances else frame.predicted_instances)
    ]
    triples = [
        body.numpy(scores=True)
        if hasattr(body, "score")
        else np.pad(body.numpy(), ((0, 0), (0, 1)), constant_values=1)
        for _, body in found
    ]
    fps, frames = labels.provenance.get("fps"), np.array([frame for frame, _ in found], np.int64)
    poses = joints.from_triples(
        skeleton, triples, frames=frames, times=frames / (fps or np.nan),
        confidence=np.nan_to_num([getattr(body, "score", 1.0) for _, body in found], nan=1),
        track_ids=[ids.get(id(body.track), NO_TRACK) for _, body in found],
    )  # fmt: skip
    source = labels.videos[0].filename if labels.videos else ""
    names = {} if all(ours) else {ids[id(track)]: track.name for track in labels.tracks}
    return Tracks.collect(
        poses, VideoInfo(Path(source).name if isinstance(source, str) else "", fps=fps, names=names)
    )
