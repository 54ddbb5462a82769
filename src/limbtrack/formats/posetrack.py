"""PoseTrack18: one COCO-like file for a sequence."""

import re
from pathlib import Path, PurePath

import numpy as np

from limbtrack.core import geometry, human
from limbtrack.core.errors import LimbtrackError
from limbtrack.core.skeleton import Skeleton
from limbtrack.core.tracks import Tracks, VideoInfo
from limbtrack.formats import coco, joints, text
from limbtrack.formats.checks import identified

MAX_FRAMES = 1_000_000
SKELETON = joints.skeleton_named(["nose", "neck", "head_top", *human.COCO.joints[3:]])


def write(tracks: Tracks, path: Path) -> None:
    if tracks.frame_count > MAX_FRAMES:
        raise LimbtrackError(f"posetrack lists every frame, up to a limit of {MAX_FRAMES}")
    is_human = human.is_human(tracks.skeleton.joints)
    tracks = identified(tracks.as_skeleton(SKELETON) if is_human else tracks)
    stem = PurePath(tracks.video.name).stem
    sequence = int(number[0]) if (number := re.match(r"[0-9]{6}", stem)) else 0
    folder, first = stem if number else "000000_mpii", 10**10 + sequence * 10**4
    images = [
        {
            "id": first + frame, "frame_id": first + frame, "vid_id": f"{sequence:06d}",
            "file_name": f"images/{folder}/{frame:06d}.jpg", "nframes": tracks.frame_count,
            "is_labeled": True,
        }
        for frame in range(tracks.frame_count)
    ]  # fmt: skip
    triples, boxes = joints.triples(tracks, 0), np.nan_to_num(tracks.boxes.astype(float))
    scores, triples[..., 2] = triples[..., 2].tolist(), triples[..., 2] > 0
    annotations = [
        {
            "id": row + 1, "image_id": first + frame, "category_id": 1,
            "track_id": int(tracks.track_ids[row]), "keypoints": triples[row].ravel().tolist(),
            "scores": scores[row], "score": round(float(tracks.confidence[row]), 5),
            "bbox": geometry.to_xywh(boxes[row]).round(2).tolist(),
        }
        for row, frame in enumerate(tracks.frames.tolist())
    ]  # fmt: skip
    category = _category(tracks.skeleton, is_human)
    file = {"images": images, "annotations": annotations, "categories": [category]}
    text.write_json({**file, "fps": tracks.video.fps}, path)


def _category(skeleton: Skeleton, is_human: bool) -> dict:
    names = ["head_bottom" if is_human and name == "neck" else name for name in skeleton.joints]
    edges = (skeleton.edge_indices + 1).tolist()
    return {
        "id": 1,
        "name": "person",
        "supercategory": "person",
        "keypoints": names,
        "skeleton": edges,
    }


def frame_numbers(file: dict) -> dict[int, int]:
    """Each image id's frame, counted from the sequence's first."""
    images = sorted(file["images"], key=lambda image: image["id"])
    stems = [PurePath(image["file_name"]).stem for image in images]
    numbers = [
        int(s) if s.isdigit() else i["id"] % 10**4 for s, i in zip(stems, images, strict=True)
    ]
    # Some sequences name their first frame 1.
    first = int(numbers[:1] == [1] and len(images) == images[0].get("nframes"))
    return {image["id"]: number - first for image, number in zip(images, numbers, strict=True)}


def read(path: Path) -> Tracks:
    file = text.read_json(path)
    frames, entries = frame_numbers(file), file["annotations"]
    poses = coco.read_poses(
        entries, coco.read_skeleton(file), [frames[e["image_id"]] for e in entries]
    )
    fps = file.get("fps")
    poses.times[:] = poses.frames / (fps or np.nan)
    return Tracks.collect(
        poses, VideoInfo(fps=fps, frame_count=max(frames.values(), default=-1) + 1)
    )
