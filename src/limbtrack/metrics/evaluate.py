"""Choosing the measures that a truth file allows."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from limbtrack import formats
from limbtrack.core import geometry
from limbtrack.core.errors import LimbtrackError
from limbtrack.core.poses import NO_TRACK, Poses
from limbtrack.core.skeleton import Skeleton
from limbtrack.core.tracks import Tracks
from limbtrack.formats import coco as coco_format
from limbtrack.formats import mot, posetrack, text
from limbtrack.formats.checks import parsing
from limbtrack.metrics import coco, identity, joints

_PEDESTRIAN, _DISTRACTORS = 1, (2, 7, 8, 12)
_HEAD_SHARE = 0.13  # of a body's size, where the truth gives no head box


def evaluate(truth: str | PathLike[str], result: Tracks | str | PathLike[str]) -> dict[str, Any]:
    """Every measure that applies, as nested dictionaries of percentages and counts."""
    path = Path(truth)
    true_tracks = formats.load(path)
    found = result if isinstance(result, Tracks) else formats.load(result)
    if not len(true_tracks):
        raise LimbtrackError(f"{path}: it holds nobody to score against")
    kind = formats.recognise(path)
    with parsing(path if isinstance(result, Tracks) else Path(result)):
        if kind == "coco" and true_tracks.video.images:
            return {"keypoints": _photo_scores(path, true_tracks.skeleton, result, found)}
        if (true_tracks.track_ids == NO_TRACK).any():
            raise LimbtrackError(f"the truth, {path}, has no track ids")
        if kind == "mot" or not len(true_tracks.skeleton) or not len(found.skeleton):
            sequence = (
                mot_sequence(path, found) if kind == "mot" else identity.prepare(true_tracks, found)
            )
            return {"boxes": identity.score([sequence]), "switches": identity.switches(sequence)}
        clip = joint_clip(path, found)
        sequence = identity.prepare(clip.truth, clip.found, joints.keypoint_similarity)
        precision, accuracy = joints.average_precision([clip]), joints.mota([clip])
        means = {
            "PCKh": joints.pckh([clip]),
            "joint_AP": round(float(np.mean(list(precision.values()))), 2),
            "joint_MOTA": round(float(np.mean(list(accuracy.values()))), 2),
        }
        return {
            "boxes": identity.score([identity.prepare(clip.truth, clip.found)]),
            "keypoints": identity.score([sequence]) | means,
            "joints": {name: {"AP": precision[name], "MOTA": accuracy[name]} for name in precision},
            "switches": identity.switches(sequence),
        }


def _photo_scores(path: Path, skeleton: Skeleton, result: Any, found: Tracks) -> dict[str, float]:
    given = (
        None
        if isinstance(result, Tracks) or formats.recognise(Path(result)) != "coco"
        else text.read_json(Path(result))
    )
    results = (
        given
        if isinstance(given, list)
        else coco_format.results(found.as_skeleton(skeleton), as_coco=False)
    )
    return coco.average_precision(text.read_json(path), results, coco.sigmas_for(skeleton.joints))


def mot_sequence(path: Path, found: Poses) -> identity.Sequence:
    """MOTChallenge's rules: only flagged pedestrians count, and look-alikes are excused."""
    table = mot.read_table(path)
    counted, classes = table.get("score", table["id"] * 0 + 1) != 0, table.get("class")
    if classes is None or (classes < 1).all():
        return identity.prepare(mot.as_poses(table), found, counted=counted)
    counted &= classes == _PEDESTRIAN
    return identity.prepare(
        mot.as_poses(table), found, counted=counted, distractors=np.isin(classes, _DISTRACTORS)
    )


def joint_clip(path: Path, found: Poses, only: tuple[str, ...] | None = None) -> joints.Clip:
    """Both sides on the labelled frames, in `only` these joints or in all that they share."""
    truth = formats.load(path)
    heads = _HEAD_SHARE * geometry.body_sizes(truth.boxes)
    if formats.recognise(path) == "posetrack":
        file = text.read_json(path)
        frames = posetrack.frame_numbers(file)
        given = {
            (frames[entry["image_id"]], entry["track_id"]): 0.6 * np.hypot(*entry["bbox_head"][2:])
            for entry in file["annotations"]
            if entry.get("bbox_head")
        }
        keys = zip(truth.frames.tolist(), truth.track_ids.tolist(), heads, strict=True)
        heads = np.array([given.get((frame, track)) or guess for frame, track, guess in keys])
        labelled = [
            frames[image["id"]] for image in file["images"] if image.get("is_labeled", True)
        ]
        found = found[np.isin(found.frames, labelled)]
    placed = np.isfinite(truth.keypoints[..., 0])
    names = only or tuple(
        name
        for name, used in zip(truth.skeleton.joints, placed.any(axis=0), strict=True)
        if used and name in found.skeleton.joints
    )
    if not names:
        raise LimbtrackError(f"it shares no joint name with {path}")
    posed = placed.any(axis=1)
    return joints.Clip(
        truth[posed].as_skeleton(Skeleton(names)), found.as_skeleton(Skeleton(names)), heads[posed]
    )
