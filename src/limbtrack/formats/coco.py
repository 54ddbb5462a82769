"""COCO keypoint results, in which every number is finite. Annotation files are read too."""

import itertools
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from limbtrack.core import geometry, human
from limbtrack.core.errors import LimbtrackError
from limbtrack.core.poses import NO_TRACK, Poses
from limbtrack.core.skeleton import Skeleton
from limbtrack.core.tracks import Tracks, VideoInfo
from limbtrack.formats import joints, text


def write(tracks: Tracks, path: Path) -> None:
    text.write_json(results(tracks), path)


def results(tracks: Tracks, as_coco: bool = True) -> list[dict[str, Any]]:
    if as_coco and set(human.COCO.joints) <= set(tracks.skeleton.joints):
        tracks = tracks.as_skeleton(human.COCO)
    tracks = tracks[np.isfinite(tracks.boxes).all(axis=1)]
    triples, boxes = joints.triples(tracks), tracks.boxes.astype(float)
    guesses = np.pad(geometry.centres(boxes).round(2), ((0, 0), (0, 1)))[:, None]
    triples = np.where(np.isfinite(triples), triples, guesses)
    names, ids = tracks.video.images, image_ids(tracks.video.images)
    return [
        {
            "image_id": ids[frame] if names else frame,
            "category_id": 1,
            "keypoints": triples[row].ravel().tolist(),
            "score": round(float(tracks.confidence[row]), 5),
            "bbox": geometry.to_xywh(boxes[row]).round(2).tolist(),
            **({"file_name": names[frame]} if names else {"track_id": int(tracks.track_ids[row])}),
        }
        for row, frame in enumerate(tracks.frames.tolist())
    ]


def image_ids(names: tuple[str, ...]) -> list[int]:
    """A file whose stem is a number has that id; the others get the lowest free ones from 1."""
    stems = [PurePath(name).stem for name in names]
    owners: dict[int, int] = {}
    for index, stem in enumerate(stems):
        if stem.isascii() and stem.isdigit():
            owners.setdefault(int(stem), index)
    ids = {index: number for number, index in owners.items()}
    free = (number for number in itertools.count(1) if number not in owners)
    return [ids[index] if index in ids else next(free) for index in range(len(names))]


def read(path: Path) -> Tracks:
    file = text.read_json(path)
    if isinstance(file, list):
        entries, named = file, {e["image_id"]: e["file_name"] for e in file if "file_name" in e}
        skeleton = joints.unnamed_skeleton(len(file[0].get("keypoints", ())) // 3 if file else 17)
    else:
        entries = [entry for entry in file["annotations"] if not entry.get("iscrowd")]
        named, skeleton = {i["id"]: i["file_name"] for i in file["images"]}, read_skeleton(file)
    # Named pictures are numbered in order. Otherwise the image id is the frame.
    order = {image: frame for frame, image in enumerate(sorted(named))}
    frames = [order[e["image_id"]] if named else e["image_id"] for e in entries]
    images = tuple(str(named[image]) for image in order)
    return Tracks.collect(read_poses(entries, skeleton, frames), VideoInfo(images=images))


def read_skeleton(file: dict[str, Any]) -> Skeleton:
    kinds = [category for category in file["categories"] if category.get("keypoints")]
    if len({tuple(kind["keypoints"]) for kind in kinds}) != 1:
        raise LimbtrackError(f"it needs one list of keypoint names, and has {len(kinds)}")
    edges = np.array(kinds[0].get("skeleton") or [], int).reshape(-1, 2)
    # COCO counts these from 1, and several labelling tools from 0.
    edges -= edges.min(initial=1) > 0
    return joints.skeleton_named([str(name) for name in kinds[0]["keypoints"]], edges.tolist())


def read_triples(entry: dict[str, Any], count: int) -> np.ndarray:
    values = np.array(entry.get("keypoints") or [0] * 3 * count, float)
    if values.size != 3 * count:
        raise LimbtrackError(
            f"a pose in image {entry['image_id']} has {values.size / 3:g} joints, not {count}"
        )
    return values.reshape(count, 3)


def read_poses(entries: list[dict[str, Any]], skeleton: Skeleton, frames: list[int]) -> Poses:
    triples = [read_triples(entry, len(skeleton)) for entry in entries]
    for entry, values in zip(entries, triples, strict=True):
        values[:, 2] *= np.array(entry.get("scores") or 1, float).clip(1e-4, 1)
    boxes = np.array([e.get("bbox") or [np.nan] * 4 for e in entries], float).reshape(
        len(entries), 4
    )
    scored = all("score" in entry for entry in entries)
    return joints.from_triples(
        skeleton, triples, geometry.from_xywh(boxes), frames=frames,
        confidence=[entry["score"] for entry in entries] if scored else None,
        track_ids=[entry.get("track_id", NO_TRACK) for entry in entries],
    )  # fmt: skip
