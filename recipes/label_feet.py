"""Model-label heels and toes, and LSP's faces, with BlazePose heavy where it agrees with the truth.

python recipes/label_feet.py DATA pose_landmark_heavy.tflite feet.npz
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import people
from rich.progress import track

from limbtrack.core import geometry
from limbtrack.core.human import BODY
from limbtrack.core.labels import Visibility
from limbtrack.models.runtime import import_openvino
from limbtrack.video.images import read_image
from limbtrack.video.picture import middle, warp

SHAPE = (256, 256)
# Where COCO's 17 joints, then heels and toes, are among BlazePose's landmarks.
LANDMARKS = [0, 2, 5, 7, 8, 11, 12, 13, 14, 15, 16, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32]
SLOTS = BODY.indices(name for name in BODY.joints if name not in ("neck", "head_top"))
SHOULDERS, HIPS, ANKLES = (
    BODY.indices([f"left_{part}", f"right_{part}"]) for part in ("shoulder", "hip", "ankle")
)
FACE, HEAD = BODY.indices(BODY.joints[:5]), BODY.indices(["neck", "head_top"])


def teach(teacher: Any, picture: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The joints to add to one person, NaN elsewhere."""
    hips, (up_x, up_y) = truth[HIPS].mean(axis=0), (truth[SHOULDERS] - truth[HIPS]).mean(axis=0)
    torso = np.hypot(up_x, up_y)
    # BlazePose expects an upright body with its hips in the middle.
    radius = max(1.12 * np.nanmax(np.linalg.norm(truth - hips, axis=1)), 1.7 * torso)
    fit = geometry.affine(hips, middle(SHAPE), 102 / radius, -np.arctan2(up_x, -up_y))
    outputs = teacher(warp(picture, fit, SHAPE)[None].astype(np.float32) / 255)
    landmarks = next(out for out in outputs.values() if out.size == 195).reshape(39, 5)
    found = np.full_like(truth, np.nan)
    found[SLOTS] = (landmarks[LANDMARKS, :2] - 0.5 - fit[:, 2]) @ np.linalg.inv(fit[:, :2]).T
    error = np.linalg.norm(found - truth, axis=1) / radius

    added = np.full_like(truth, np.nan)
    for side, ankle in zip(("left", "right"), ANKLES, strict=True):
        if error[ankle] < 0.07:
            foot = BODY.indices([f"{side}_heel", f"{side}_toe"])
            added[foot] = found[foot] + (truth[ankle] - found[ankle]) / 2
    head_length = np.linalg.norm(np.subtract(*truth[HEAD]))
    on_head = (
        np.linalg.norm(found[FACE].mean(axis=0) - truth[HEAD].mean(axis=0)) < 0.3 * head_length
    )
    faces_camera = found[SHOULDERS[0]] @ fit[0, :2] > found[SHOULDERS[1]] @ fit[0, :2] + 15
    if on_head and faces_camera and error[SHOULDERS].max() < 0.08:
        added[FACE[:3]] = found[FACE[:3]]
    return added


def main(data: Path, weights: Path, output: Path) -> None:
    teacher = import_openvino().Core().compile_model(weights, "CPU", {"INFERENCE_NUM_THREADS": 1})
    images = people.read(data / "coco-train", True) + people.read(data / "lsp", False)
    added = []
    for image in track(images, "Labelling"):
        usable = (image.visibility[:, [*SHOULDERS, *HIPS]] > 0).all(axis=1)
        usable &= (image.visibility[:, ANKLES] == Visibility.VISIBLE).any(axis=1)
        usable &= geometry.sizes(image.boxes).max(axis=1) > 60
        joints = np.full_like(image.keypoints, np.nan)
        for index in np.flatnonzero(usable):
            joints[index] = teach(teacher, read_image(image.picture), image.keypoints[index])
        added.append(joints)
    np.savez_compressed(output, keypoints=np.concatenate(added))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
