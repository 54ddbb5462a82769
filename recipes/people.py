"""The bundled model's labels: COCO and LSP in one 23-joint skeleton."""

import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from limbtrack.core import geometry, human
from limbtrack.core.labels import LabelledImage, Visibility

BODY = human.BODY
HELD_OUT_EVERY = 20  # one COCO photo in this many is kept for choosing between designs
_FACE, _ANKLES = BODY.indices(BODY.joints[:5]), BODY.indices(["left_ankle", "right_ankle"])
_HEAD_TOP = BODY.index("head_top")
# A joint that a data set lacks is absent where all of these are, and unknown otherwise.
_NEIGHBOURS = {
    **dict.fromkeys(("neck", "head_top"), BODY.joints[:7]),
    **{
        f"{side}_{part}": (f"{side}_ankle",)
        for side in ("left", "right")
        for part in ("heel", "toe")
    },
}


def read(folder: Path, is_coco: bool) -> list[LabelledImage]:
    """LSP boxes one person a photo, loosely, and leaves out joints that are plainly there."""
    file = json.loads((folder / "annotations.json").read_bytes())
    slots = BODY.indices(file["categories"][0]["keypoints"])
    by_image = defaultdict(list)
    for annotation in file["annotations"]:
        by_image[annotation["image_id"]].append(annotation)
    images = []
    for entry in file["images"]:
        people = [a for a in by_image[entry["id"]] if not a["iscrowd"]]
        crowds = [a["bbox"] for a in by_image[entry["id"]] if a["iscrowd"]]
        given = np.reshape([a["keypoints"] for a in people], (-1, len(slots), 3))
        visibility = np.full((len(people), len(BODY)), Visibility.UNKNOWN, np.int8)
        keypoints = np.zeros((len(people), len(BODY), 2))
        visibility[:, slots], keypoints[:, slots] = given[..., 2], given[..., :2]
        keypoints[visibility <= 0] = np.nan
        boxes = geometry.from_xywh(np.reshape([a["bbox"] for a in people], (-1, 4))) - 0.5
        frame = geometry.picture_box(entry["height"], entry["width"])
        if is_coco:
            for joint, neighbours in _NEIGHBOURS.items():
                gone = (visibility[:, BODY.indices(neighbours)] == Visibility.ABSENT).all(axis=1)
                visibility[gone, BODY.index(joint)] = Visibility.ABSENT
            visibility[~(visibility > 0).any(axis=1)] = Visibility.UNKNOWN
            whole = (visibility[:, _ANKLES] == Visibility.VISIBLE).any(axis=1)
            whole &= (visibility[:, _FACE] > 0).any(axis=1) | (boxes[:, 1] > 3)
            whole &= (boxes[:, 3] < frame[3] - 2) & (visibility[:, _ANKLES] > 0).all(axis=1)
        else:
            visibility[visibility == Visibility.ABSENT] = Visibility.UNKNOWN
            whole = np.zeros(len(people), bool)
            boxes = geometry.intersections(_box_from_joints(keypoints), frame)
        images.append(
            LabelledImage(
                f"{folder.name}/{entry['file_name']}", folder / "images" / entry["file_name"],
                keypoints, visibility, boxes, whole,
                geometry.from_xywh(np.reshape(crowds, (-1, 4))), exhaustive=is_coco,
                weight=1.0 if is_coco else 0.45 if entry["file_name"].startswith("ext") else 0.8,
            )
        )  # fmt: skip
    return images


def _box_from_joints(keypoints: np.ndarray) -> np.ndarray:
    """Hands and feet reach past the last joints; the top of the head does not."""
    length = geometry.sizes(geometry.extents(keypoints)).max(axis=1)[:, None, None]
    reach = np.array([0.01 if name == "head_top" else 0.06 for name in BODY.joints])[:, None]
    return geometry.extents(
        np.concatenate([keypoints - reach * length, keypoints + reach * length], 1)
    )


def load(data: Path, work: Path | None) -> tuple[list[LabelledImage], list[LabelledImage]]:
    """Training pictures and held-out ones, with the model-made labels that `work` holds."""
    coco, lsp = read(data / "coco-train", is_coco=True), read(data / "lsp", is_coco=False)
    if work and (work / "feet.npz").exists():
        added = np.load(work / "feet.npz")["keypoints"]
        starts = np.cumsum([len(image.boxes) for image in coco + lsp])
        for image, keypoints in zip(coco + lsp, np.split(added, starts[:-1]), strict=True):
            new = np.isfinite(keypoints[..., 0]) & (image.visibility == Visibility.UNKNOWN)
            image.keypoints[new], image.visibility[new] = keypoints[new], Visibility.VISIBLE
    if work and (work / "boxes.npz").exists():
        found = np.load(work / "boxes.npz")
        each = np.split(found["rows"], np.cumsum(found["counts"])[:-1])
        lsp = [_with_everybody(image, rows) for image, rows in zip(lsp, each, strict=True)]
    held_out = coco[::HELD_OUT_EVERY]
    del coco[::HELD_OUT_EVERY]
    return coco + lsp, held_out


def _with_everybody(image: LabelledImage, rows: np.ndarray) -> LabelledImage:
    """An LSP photo with a detector's boxes, if one of them fits its labelled person."""
    boxes, sure = rows[:, :4], rows[:, 4] > 0.9
    overlap = geometry.iou(image.boxes[0], boxes)
    if (overlap * sure).max(initial=0) < 0.65:
        return image
    own = (overlap * sure).argmax()
    others = sure & (geometry.iou(boxes[own], boxes) < 0.6)
    doubtful = ~sure & (geometry.iou(boxes[:, None], boxes[sure]).max(axis=1) < 0.5)
    padding = ((0, others.sum()), (0, 0))
    whole = (image.visibility[0, _ANKLES] > 0).all() and np.isfinite(
        image.keypoints[0, _HEAD_TOP, 0]
    )
    return replace(
        image,
        keypoints=np.pad(image.keypoints, (*padding, (0, 0)), constant_values=np.nan),
        visibility=np.pad(image.visibility, padding, constant_values=Visibility.UNKNOWN),
        boxes=np.vstack([boxes[own], boxes[others]]),
        whole=np.pad([whole], padding[0]),
        ignored=boxes[doubtful],
        exhaustive=True,
    )
