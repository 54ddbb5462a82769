"""YOLO-pose and RTMO, which find everybody's box and joints in one pass."""

import json
from collections.abc import Callable
from weakref import WeakKeyDictionary

import numpy as np

from limbtrack.core import geometry
from limbtrack.core.matching import best_pairs
from limbtrack.core.poses import Poses
from limbtrack.models import stages
from limbtrack.models.adapters.skeletons import skeleton_for
from limbtrack.models.detector_codec import best_boxes
from limbtrack.models.runtime import Runtime
from limbtrack.video.picture import Picture

Found = tuple[np.ndarray, np.ndarray, np.ndarray]  # boxes, their scores, (N, J, 2 or 3) joints
_USUAL_SIDE = 640
_MIN_SCORE = 0.003
_TO_OUR_SCALE = 0.6  # these models' usual threshold of about 0.3 becomes our 0.5


class WholePicture:
    """Reading a proposal picks the pose that suits it from the picture's one pass."""

    cheap = False
    least_useful_score = _MIN_SCORE

    def __init__(
        self,
        network: Runtime,
        shape: tuple[int, int] | None,
        side: int,
        prepare: Callable[[np.ndarray], np.ndarray],
        decode: Callable[[list[np.ndarray]], Found],
        joints: int,
    ) -> None:
        self._network, self._shape, self._side = network, shape, side
        self._prepare, self._decode, self.skeleton = prepare, decode, skeleton_for(joints)
        self._passes: WeakKeyDictionary[Picture, Poses] = WeakKeyDictionary()

    def detect(self, picture: Picture) -> stages.Detections:
        poses = self._pass(picture)
        return stages.Detections(poses.boxes, poses.confidence)

    def read(self, picture: Picture, proposals: stages.Proposals) -> Poses:
        found = self._pass(picture)
        overlap = geometry.iou(proposals.boxes[:, None], found.boxes)
        merit = (overlap > 0.4) * overlap * (1 + found.confidence) + 4 * (overlap > 0.999)
        rows, columns = best_pairs(merit)
        nobody = Poses.of(
            self.skeleton, proposals.boxes, geometry.centres(proposals.boxes)[:, None], confidence=0
        )
        chosen = len(found) + np.arange(len(nobody))
        chosen[rows] = columns
        return Poses.concatenate(self.skeleton, [found, nobody])[chosen]

    def _pass(self, picture: Picture) -> Poses:
        if picture not in self._passes:
            shape = self._shape or stages.stepped_shape(picture, self._side)
            fit = stages.letterbox(picture, shape)
            pixels = self._prepare(picture.view(fit, shape).transpose(2, 0, 1)[None])
            boxes, scores, joints = self._decode(self._network.run([(pixels,)])[0])
            kept = best_boxes(boxes, scores, 0.7)
            # Both measure boxes from the first pixel's corner, as their training labels do.
            boxes, joints, scores = stages.undo(fit, boxes[kept] - 0.5), joints[kept], scores[kept]
            keypoints = stages.undo(fit, joints[..., :2])
            joint_scores = joints[..., 2] if joints.shape[2] == 3 else scores[:, None]
            confidence = scores**_TO_OUR_SCALE
            self._passes[picture] = Poses.of(
                self.skeleton, boxes, keypoints, joint_scores, confidence
            )
        return self._passes[picture]


def yolo(
    network: Runtime, shape: tuple[int, int] | None, metadata: dict[str, str]
) -> WholePicture | None:
    side = max(json.loads(metadata.get("imgsz", f"[{_USUAL_SIDE}]")))
    _, rows, columns = network.signature().outputs[0]
    if not (rows and columns):
        ((output,),) = network.run([(np.zeros((1, 3, *(shape or (side, side))), np.float32),)])
        _, rows, columns = output.shape
    # YOLO26 lists finished boxes in rows. The others give a column for every cell.
    finished = rows > columns or metadata.get("end2end") == "True"
    joints, width = json.loads(metadata.get("kpt_shape", "0")) or (
        (columns - 6 if finished else rows - 5) // 3,
        3,
    )
    classes = (columns - 5 if finished else rows - 4) - joints * width
    if joints < 1 or classes < 1 or (classes > 1 and (finished or "kpt_shape" not in metadata)):
        return None

    def decode(outputs: list[np.ndarray]) -> Found:
        table = outputs[0][0] if finished else outputs[0][0].T
        scores = table[:, 4 : 4 + classes].max(axis=1)
        table, scores = table[scores > _MIN_SCORE], scores[scores > _MIN_SCORE]
        boxes = table[:, :4] if finished else geometry.boxes_around(table[:, :2], table[:, 2:4])
        return boxes, scores, table[:, -joints * width :].reshape(-1, joints, width)

    return WholePicture(network, shape, side, lambda rgb: rgb * np.float32(1 / 255), decode, joints)


def rtmo(network: Runtime, shape: tuple[int, int] | None) -> WholePicture:
    def decode(outputs: list[np.ndarray]) -> Found:
        boxes, joints = sorted((output[0] for output in outputs), key=np.ndim)
        return boxes[:, :4], boxes[:, 4], joints

    shape = shape or (_USUAL_SIDE, _USUAL_SIDE)
    joints = decode(network.run([(np.zeros((1, 3, *shape), np.float32),)])[0])[2].shape[1]
    return WholePicture(
        network, shape, _USUAL_SIDE, lambda rgb: rgb[:, ::-1].astype(np.float32), decode, joints
    )
