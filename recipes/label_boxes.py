"""Model-label everybody in LSP's photos with DETR, since LSP boxes nobody and skips bystanders.

python recipes/label_boxes.py DATA boxes.npz
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import people
import torch
from rich.progress import track
from transformers import DetrForObjectDetection

from limbtrack.core import geometry
from limbtrack.training.precision import has_bfloat16
from limbtrack.video.images import read_image

AREA = 352**2  # the photos are smaller than this, and their people large
PERSON = 1
PRECISION = torch.bfloat16 if has_bfloat16(torch.device("cpu")) else torch.float32
MEAN, DEVIATION = np.array([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]], np.float32)


@torch.inference_mode()
def detect(teacher: DetrForObjectDetection, picture: np.ndarray) -> np.ndarray:
    """Rows of a box and its score."""
    size = np.array(picture.shape[1::-1])
    # A few round sizes let the convolutions reuse their plans.
    enlarged = cv2.resize(
        picture, np.round(size * (AREA / size.prod()) ** 0.5 / 32).astype(int) * 32
    )
    with torch.autocast("cpu", enabled=torch.bfloat16 == PRECISION):
        found = teacher(torch.from_numpy((enlarged - MEAN) / DEVIATION)[None].permute(0, 3, 1, 2))
    scores = found.logits[0].float().softmax(-1)[:, PERSON].numpy()
    centres, sizes = found.pred_boxes[0].float().numpy().reshape(-1, 2, 2).swapaxes(0, 1) * size
    boxes = geometry.boxes_around(centres - 0.5, sizes)
    return np.column_stack([boxes, scores])[scores > 0.3]


def main(data: Path, output: Path) -> None:
    teacher = DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    teacher.model.to(PRECISION, memory_format=torch.channels_last)
    images = people.read(data / "lsp", is_coco=False)
    found = [detect(teacher, read_image(image.picture)) for image in track(images, "Labelling")]
    np.savez_compressed(output, rows=np.concatenate(found), counts=list(map(len, found)))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
