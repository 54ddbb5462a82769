"""COCO keypoint annotations."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from limbtrack.core import geometry
from limbtrack.core.errors import LimbtrackError
from limbtrack.core.files import replacing
from limbtrack.core.labels import Labels
from limbtrack.core.poses import Source
from limbtrack.core.tracks import Tracks
from limbtrack.formats import coco, joints, text
from limbtrack.formats.labels.common import labelled_image, locate_all
from limbtrack.video.images import encode_jpeg


def read(path: Path) -> Labels:
    file = text.read_json(path)
    if not isinstance(file, dict):
        raise LimbtrackError("it is a list of results; training needs COCO annotations")
    skeleton, by_image = coco.read_skeleton(file), defaultdict(list)
    kinds = {category["id"] for category in file["categories"] if category.get("keypoints")}
    for entry in file["annotations"]:
        if entry.get("category_id", min(kinds)) in kinds:
            by_image[entry["image_id"]].append(entry)
    if strays := set(by_image) - {image["id"] for image in file["images"]}:
        raise LimbtrackError(f"a pose belongs to image {strays.pop()}, which is not listed")
    # COCO itself keeps annotations/person_keypoints_train2017.json beside train2017/.
    homes, split = (path.absolute().parent, path.absolute().parent.parent), path.stem.split("_")[-1]
    folders = [home / inner for home in homes for inner in ("", split, f"images/{split}", "images")]
    names = [image["file_name"] for image in file["images"]]
    images = []
    for entry, name, picture in zip(file["images"], names, locate_all(names, folders), strict=True):
        bodies = [body for body in by_image[entry["id"]] if not body.get("iscrowd")]
        crowds = [body for body in by_image[entry["id"]] if body.get("iscrowd")]
        triples = np.reshape(
            [coco.read_triples(body, len(skeleton)) for body in bodies], (-1, len(skeleton), 3)
        )
        video, tracks = (
            entry.get("vid_id", entry.get("video_id")),
            [b.get("track_id") for b in bodies],
        )
        moment = (str(video), int(entry["frame_id"])) if "frame_id" in entry else None
        image = labelled_image(name, picture, triples, _boxes(bodies), moment, tracks)
        image.ignored = _boxes(crowds)
        images.append(image)
    return Labels(skeleton, images)


def _boxes(entries: list[dict]) -> np.ndarray:
    """COCO measures boxes from the corner of the first pixel, and not its centre."""
    boxes = np.array([entry.get("bbox") or [0] * 4 for entry in entries], float)
    return geometry.from_xywh(boxes.reshape(len(entries), 4)) - 0.5


def write(tracks: Tracks, pictures: Iterable[tuple[int, np.ndarray]], folder: Path) -> Path:
    """Save some frames' pictures, with their poses as labels. Returns the label file."""
    images: list[dict] = []
    annotations: list[dict] = []
    for frame, pixels in pictures:
        name, poses = f"{frame:08d}.jpg", tracks.at(frame)
        with replacing(folder / "images" / name) as partial:
            partial.write_bytes(encode_jpeg(pixels))
        images.append(
            {
                "id": frame,
                "frame_id": frame,
                "file_name": name,
                "height": pixels.shape[0],
                "width": pixels.shape[1],
            }
        )
        boxes = geometry.to_xywh(poses.boxes.astype(float) + 0.5).round(2).tolist()
        for box, triples, source, track in zip(
            boxes, joints.triples(poses, 0), poses.sources, poses.track_ids.tolist(), strict=True
        ):
            # A guessed pose is no label, unless its user has moved a joint of it.
            guessed = source == Source.FILLED and triples[:, 2].max() < 1
            triples[:, 2] = 2 * (triples[:, 2] > 0)
            annotations.append({
                "id": len(annotations) + 1, "image_id": frame, "category_id": 1, "bbox": box,
                "iscrowd": int(guessed), "keypoints": triples.ravel().tolist(), "track_id": track,
            })  # fmt: skip
    edges = (tracks.skeleton.edge_indices + 1).tolist()
    category = {"id": 1, "name": "body", "keypoints": tracks.skeleton.joints, "skeleton": edges}
    with replacing(folder / "annotations.json") as partial:
        text.write_json(
            {"images": images, "annotations": annotations, "categories": [category]}, partial
        )
    return folder / "annotations.json"
