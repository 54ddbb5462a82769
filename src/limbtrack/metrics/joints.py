"""Joint-by-joint measures, under PoseTrack's rule: right means within half a head size."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from limbtrack.core import geometry
from limbtrack.core.poses import Poses, groups
from limbtrack.metrics import identity
from limbtrack.metrics.coco import sigmas_for


class Clip(NamedTuple):
    """Truth and result in one skeleton, and each true pose's head size."""

    truth: Poses
    found: Poses
    head_sizes: np.ndarray


def keypoint_similarity(truth: Poses, found: Poses) -> np.ndarray:
    """COCO's similarity over the labelled joints. One that the result lacks counts as wrong."""
    sigmas = sigmas_for(truth.skeleton.joints)
    each = geometry.joint_similarity(
        truth.keypoints[:, None], found.keypoints, truth.boxes[:, None], sigmas
    )
    return geometry.mean_where(np.nan_to_num(each), np.isfinite(truth.keypoints[:, None, :, 0]))


def _errors_by_frame(clip: Clip) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each frame, its true rows, its found rows, and (true, found, J) errors in head sizes."""
    frames = np.concatenate([clip.truth.frames, clip.found.frames])
    result = []
    for both in groups(frames):
        rows, columns = (
            both[both < len(clip.truth)],
            both[both >= len(clip.truth)] - len(clip.truth),
        )
        apart = np.linalg.norm(
            clip.truth.keypoints[rows, None] - clip.found.keypoints[columns], axis=-1
        )
        result.append((rows, columns, apart / clip.head_sizes[rows, None, None]))
    return result


def pckh(clips: list[Clip]) -> float:
    """The share of true joints that are right in the found pose that suits theirs best."""
    right = sum(
        (errors <= 0.5).sum(axis=-1).max(axis=1, initial=0).sum()
        for clip in clips
        for _, _, errors in _errors_by_frame(clip)
    )
    labelled = sum(np.isfinite(clip.truth.keypoints[..., 0]).sum() for clip in clips)
    return round(100 * float(right / max(labelled, 1)), 2)


def average_precision(clips: list[Clip]) -> dict[str, float]:
    """For each joint. A true pose is matched by the best of the found poses that suit it best."""
    right = []
    for clip in clips:
        hits = np.zeros(clip.found.scores.shape, bool)
        labelled = np.isfinite(clip.truth.keypoints[..., 0]).sum(axis=1)
        for rows, columns, errors in _errors_by_frame(clip):
            if errors.size:
                share = (errors <= 0.5).sum(axis=-1) / np.maximum(labelled[rows, None], 1)
                share *= np.arange(len(rows))[:, None] == share.argmax(axis=0)
                matched = np.flatnonzero(share.max(axis=1) > 0)
                best = share.argmax(axis=1)[matched]
                hits[columns[best]] = errors[matched, best] <= 0.5
        right.append(hits)
    skeleton, hits = clips[0].truth.skeleton, np.concatenate(right)
    truth, found = (Poses.concatenate(skeleton, [clip[side] for clip in clips]) for side in (0, 1))  # type: ignore[misc]
    result = {}
    for joint, name in enumerate(skeleton.joints):
        given = np.flatnonzero(np.isfinite(found.keypoints[:, joint, 0]))
        ranked = hits[given[np.argsort(-found.scores[given, joint], kind="stable")], joint]
        precision = np.cumsum(ranked) / np.arange(1, len(ranked) + 1)
        envelope = np.maximum.accumulate(precision[::-1])[::-1]
        total = np.isfinite(truth.keypoints[:, joint, 0]).sum()
        result[name] = round(100 * float(envelope @ ranked / max(total, 1)), 2)
    return result


def mota(clips: list[Clip]) -> dict[str, float]:
    """For each joint, tracked as an object of its own."""
    return {
        name: identity.score([_joint_sequence(clip, joint) for clip in clips], hota=False)["MOTA"]
        for joint, name in enumerate(clips[0].truth.skeleton.joints)
    }


def _joint_sequence(clip: Clip, joint: int) -> identity.Sequence:
    def similarity(truth: Poses, found: Poses) -> np.ndarray:
        apart = np.linalg.norm(truth.keypoints[:, None, joint] - found.keypoints[:, joint], axis=-1)
        return np.maximum(1 - apart / truth.confidence[:, None], 0)

    # The confidence column carries the head sizes through the selection of rows.
    truth = replace(clip.truth, confidence=clip.head_sizes)
    placed = (poses[np.isfinite(poses.keypoints[:, joint, 0])] for poses in (truth, clip.found))
    return identity.prepare(next(placed), next(placed), similarity)
