"""The peer, Ultralytics YOLO11n-pose on OpenVINO with ByteTrack. Runs in its own environment.

python peer.py export WEIGHTS.pt WORK HEIGHTxWIDTH|any
python peer.py track WORK VIDEO OUT.json [FRAME_STRIDE]
python peer.py pose WORK IMAGES OUT.json
"""

import json
import os
import shutil
import sys
from pathlib import Path

os.environ["YOLO_OFFLINE"] = "true"

from ultralytics import YOLO


def export(weights: str, work: str, shape: str) -> None:
    Path(work).mkdir(exist_ok=True)
    copy = shutil.copy(weights, Path(work, "peer.pt"))
    size = {"dynamic": True} if shape == "any" else {"imgsz": [int(n) for n in shape.split("x")]}
    YOLO(copy).export(format="openvino", **size)
    YOLO(copy).export(format="onnx", simplify=False, **size)


def track(work: str, video: str, output: str, stride: str = "1") -> None:
    step = int(stride)
    results = _model(work).track(
        video, tracker="bytetrack.yaml", stream=True, vid_stride=step, verbose=False
    )
    rows = [
        {**entry, "track_id": int(track)}
        for index, result in enumerate(results)
        if result.boxes.id is not None
        for entry, track in zip(_entries(result, index * step), result.boxes.id, strict=True)
    ]
    Path(output).write_text(json.dumps(rows))


def pose(work: str, images: str, output: str) -> None:
    results = _model(work).predict(images, conf=0.001, stream=True, verbose=False)
    rows = [entry for result in results for entry in _entries(result, int(Path(result.path).stem))]
    Path(output).write_text(json.dumps(rows))


def _model(work: str) -> YOLO:
    return YOLO(Path(work, "peer_openvino_model"), task="pose")


def _entries(result, image_id: int) -> list[dict]:
    columns = (
        result.boxes.xyxy.tolist(),
        result.boxes.conf.tolist(),
        result.keypoints.data.flatten(1).tolist(),
    )
    return [
        {
            "image_id": image_id,
            "category_id": 1,
            "bbox": [x, y, right - x, bottom - y],
            "score": score,
            "keypoints": joints,
        }
        for (x, y, right, bottom), score, joints in zip(*columns, strict=True)
    ]


if __name__ == "__main__":
    {"export": export, "track": track, "pose": pose}[sys.argv[1]](*sys.argv[2:])
