"""RTMPose and ViTPose, which read one body's crop."""

import cv2
import numpy as np

from limbtrack.core import geometry
from limbtrack.core.poses import Poses
from limbtrack.models import person_codec, stages
from limbtrack.models.adapters.skeletons import skeleton_for
from limbtrack.models.manifest import CROP_MARGIN
from limbtrack.models.runtime import Runtime
from limbtrack.video.picture import Picture, middle

USUAL_SHAPE = (256, 192)
_MEAN, _DEVIATION = np.array([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]], np.float32)
_HEATMAP_MARGIN = 10  # pixels around the box, as ViTPose's exports expect


class CropReader:
    cheap = False

    def __init__(self, network: Runtime, shape: tuple[int, int], joints: int) -> None:
        self._network, self._shape, self.skeleton = network, shape, skeleton_for(joints)
        self._heatmaps = len(network.signature().outputs) == 1

    def read(self, picture: Picture, proposals: stages.Proposals) -> Poses:
        boxes, shape = proposals.boxes, self._shape
        if not len(boxes):
            return Poses.of(self.skeleton, boxes)
        scales = person_codec.crop_scale(boxes, shape, CROP_MARGIN)
        if self._heatmaps:
            scales = (
                shape[::-1] / (np.maximum(geometry.sizes(boxes), 1) + 2 * _HEATMAP_MARGIN)
            ).min(axis=1)
        fits = stages.crop_fits(boxes, scales, shape)
        samples = (
            (((picture.view(fit, shape) - _MEAN) / _DEVIATION).transpose(2, 0, 1)[None],)
            for fit in fits
        )
        decode = _from_heatmaps if self._heatmaps else _from_axes
        points, scores = map(
            np.stack, zip(*(decode(out, shape) for out in self._network.run(samples)), strict=True)
        )
        keypoints, scores = stages.undo(fits, points), scores.clip(0, 1)
        sure = np.where(scores[..., None] > 0.3, keypoints, np.nan)
        # A detector's box is kept, but one that a track proposed must follow the joints.
        followed = np.isfinite((proposals.hints or Poses.of(self.skeleton, boxes)).keypoints).any(
            axis=(1, 2)
        )
        shift = np.zeros((len(boxes), 2))
        if proposals.hints:
            steps = sure - proposals.hints.keypoints
            shift[followed] = geometry.mean_where(steps, np.isfinite(steps), axis=1)[followed]
        corners = np.concatenate([boxes.reshape(-1, 2, 2) + shift[:, None], sure], axis=1)
        clearest = np.sort(scores, axis=1)[:, scores.shape[1] // 2 :].mean(axis=1)
        confidence = proposals.support**0.4 * clearest**0.8
        return Poses.of(self.skeleton, geometry.extents(corners), keypoints, scores, confidence)


def _from_axes(outputs: list[np.ndarray], shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """SimCC: bins along x, and along y. Its crops are centred on a pixel's corner."""
    bins = np.array([output.shape[-1] for output in outputs])
    points = np.column_stack([output[0].argmax(axis=-1) for output in outputs]) * shape[::-1] / bins
    return points - 0.5, np.minimum(*(output[0].max(axis=-1) for output in outputs))


def _from_heatmaps(
    outputs: list[np.ndarray], shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """The peak, refined by a parabola through the logarithm of the blurred map."""
    maps = outputs[0][0]
    joints, rows, columns = maps.shape
    blurred = np.stack([cv2.GaussianBlur(heat, (11, 11), 0) for heat in maps])
    logs = np.pad(np.log(blurred.clip(1e-3, 50)), ((0, 0), (1, 1), (1, 1)), "edge")
    row, column = np.divmod(maps.reshape(joints, -1).argmax(axis=1), columns)
    points = np.column_stack([column, row]).astype(float)
    for axis, (down, across) in enumerate(((0, 1), (1, 0))):
        low, peak, high = (
            logs[np.arange(joints), row + 1 + s * down, column + 1 + s * across] for s in (-1, 0, 1)
        )
        points[:, axis] += ((high - low) / 2 / np.maximum(2 * peak - low - high, 1e-6)).clip(-1, 1)
    return points * middle(shape) / middle((rows, columns)), maps.max(axis=(1, 2))
