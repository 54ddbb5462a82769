"""Accuracy on photos, box tracks and keypoint tracks, by pycocotools and TrackEval."""

import copy
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

import limbtrack
from limbtrack.core import geometry, human
from limbtrack.core.poses import Poses
from limbtrack.core.tracks import Tracks, VideoInfo
from limbtrack.formats import coco as coco_format
from limbtrack.grouping import top_down
from limbtrack.metrics import coco, evaluate, identity, joints
from limbtrack.models.stages import Proposals
from limbtrack.video.images import read_image
from limbtrack.video.picture import Picture

LIMB_JOINTS = human.COCO.joints[5:]


def keypoint_ap(truth: dict, results: list[dict]) -> dict:
    return coco.average_precision(copy.deepcopy(truth), results, coco.sigmas_for(human.COCO.joints))


def photo_scores(model: limbtrack.Model, folder: Path, truth: dict) -> dict:
    names = tuple(image["file_name"] for image in truth["images"])
    whole = limbtrack.pose([folder / name for name in names], model=model, keep_doubtful=True)
    boxes, given = defaultdict(list), []
    for entry in truth["annotations"]:
        boxes[entry["image_id"]] += [entry["bbox"]] * (entry["num_keypoints"] > 0)
    for frame, image in enumerate(truth["images"]):
        true = geometry.from_xywh(np.reshape(boxes[image["id"]], (-1, 4))) - 0.5
        picture, sure = Picture(read_image(folder / image["file_name"])), np.ones(len(true))
        first = model.reader.read(picture, Proposals(true, sure))
        given.append(top_down.read_again(model.reader, picture, first, sure).taken_at(frame, 0))
    boxed = Tracks.collect(Poses.concatenate(model.skeleton, given), VideoInfo(images=names))
    return {
        "whole pipeline": keypoint_ap(truth, coco_format.results(whole)),
        "true boxes": keypoint_ap(truth, coco_format.results(boxed)),
    }


def _sequence(folder: Path, found: Poses, step: int) -> identity.Sequence:
    lines = (folder / "gt/gt.txt").read_text().splitlines()
    with tempfile.TemporaryDirectory() as work:
        kept = (line for line in lines if (int(line.split(",")[0]) - 1) % step == 0)
        (file := Path(work, "gt.txt")).write_text("\n".join(kept))
        return evaluate.mot_sequence(file, found[found.frames % step == 0])


def box_scores(results: dict[Path, Poses], step: int = 1) -> dict:
    """For MOTChallenge folders, on every `step`th frame: the pooled scores, and each one's HOTA."""
    each = {folder.name: _sequence(folder, found, step) for folder, found in results.items()}
    pooled = identity.score(list(each.values()))
    pooled["switches per 1000 found"] = round(1000 * pooled["switches"] / pooled["found"], 2)
    return pooled | {name: identity.score([one])["HOTA"] for name, one in each.items()}


def limb_scores(results: dict[Path, Poses]) -> dict:
    clips = [
        evaluate.joint_clip(folder / "annotations.json", found, LIMB_JOINTS)
        for folder, found in results.items()
    ]
    sequences = [identity.prepare(c.truth, c.found, joints.keypoint_similarity) for c in clips]
    return {
        "PCKh": joints.pckh(clips),
        "joint MOTA": round(float(np.mean(list(joints.mota(clips).values()))), 2),
        "keypoint HOTA": identity.score(sequences)["HOTA"],
    }


def interpolated(tracks: Poses, max_frames: int) -> Poses:
    """Straight lines across each track's gaps, as peers are usually post-processed."""
    parts = [tracks]
    for track in np.unique(tracks.track_ids):
        body = tracks[tracks.track_ids == track]
        gaps = np.diff(body.frames)
        for row in np.flatnonzero((gaps > 1) & (gaps <= max_frames)):
            a, b = body[[row] * (gaps[row] - 1)], body[row + 1]
            steps = np.arange(1, gaps[row])
            share = (steps / gaps[row]).astype(np.float32)[:, None]
            parts.append(
                replace(
                    a, frames=a.frames + steps, boxes=a.boxes + share * (b.boxes - a.boxes),
                    keypoints=a.keypoints + share[..., None] * (b.keypoints - a.keypoints),
                    scores=np.minimum(a.scores, b.scores),
                )
            )  # fmt: skip
    return Tracks.collect(Poses.concatenate(tracks.skeleton, parts), VideoInfo())
