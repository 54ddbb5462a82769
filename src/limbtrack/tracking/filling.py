"""From one body's scattered sightings to a smooth pose in every frame between them."""

import numpy as np

from limbtrack.core import geometry
from limbtrack.core.poses import Poses, Source
from limbtrack.grouping.top_down import MIN_JOINT_SCORE
from limbtrack.tracking import smoothing
from limbtrack.tracking.hidden_legs import fill_legs
from limbtrack.tracking.sides import repair_sides
from limbtrack.tracking.strays import find_strays
from limbtrack.tracking.timeline import Timeline

_BOX_CUTOFF = 1.5  # Hz
_FILLED_SCORE = 0.25  # the most that a guessed joint scores


def fill_track(seen: Poses, timeline: Timeline, cutoff: float, carry: float) -> Poses:
    """Rows for every frame from the first of `seen` to the last.

    Joints are smoothed at `cutoff` Hz; 0 leaves what was measured as it is. Gaps of up to `carry`
    seconds are the pipeline's own skipped frames, and longer ones are marked as filled.
    """
    frames = np.arange(seen.frames[0], seen.frames[-1] + 1)
    times, measured = timeline.times(frames), seen.frames - frames[0]
    before = np.searchsorted(seen.frames, frames, side="right") - 1
    after = np.searchsorted(seen.frames, frames)
    span = seen.times[after] - seen.times[before]
    share = (times - seen.times[before]) / np.where(span > 0, span, np.inf)
    skipped = (span <= carry) | (times[measured[after] - 1] - seen.times[before] < carry)
    sources = np.where(skipped, Source.PROPAGATED, Source.FILLED)
    sources[measured] = seen.sources
    filled = sources == Source.FILLED

    def interpolate(values: np.ndarray) -> np.ndarray:
        return values[before] + (share * (values[after] - values[before]).T).T

    # Each sighting speaks for the time around it, so the cut-off holds at any sampling rate.
    seconds = np.zeros(len(frames))
    seconds[measured] = np.gradient(seen.times).clip(max=max(0.2, carry)) if len(seen) > 1 else 1
    seconds[filled] = 0.05 * np.gradient(times)[filled] if len(frames) > 1 else 1
    pans = timeline.box_pans(frames)
    boxes = interpolate(seen.boxes - pans[measured])
    confidence = np.minimum(seen.confidence[before], seen.confidence[after])
    if cutoff:
        weights = seconds * (confidence / seen.confidence.max()) ** 2
        smooth = smoothing.spline(times, boxes[None], weights[None], _BOX_CUTOFF)[0]
        boxes = np.where((geometry.sizes(smooth) > 0).all(axis=1, keepdims=True), smooth, boxes)
    boxes += pans
    poses = Poses.of(
        seen.skeleton, boxes, confidence=np.where(filled, confidence / 2, confidence),
        track_ids=seen.track_ids[0], sources=sources, frames=frames, times=times,
    )  # fmt: skip
    if not len(seen.skeleton):
        return poses

    sizes = geometry.body_sizes(boxes)
    keypoints, scores = repair_sides(
        seen.skeleton, seen.times, seen.keypoints, seen.scores, sizes[measured]
    )
    centres = geometry.centres(boxes)[:, None]
    joints = interpolate(np.nan_to_num(keypoints - centres[measured])) + centres
    sighted_scores, scores = scores, np.minimum(scores[before], scores[after])
    if cutoff:
        paths = (joints - centres) / sizes[:, None, None]
        strays = find_strays(times, paths, measured, sighted_scores)
        lost = (scores < MIN_JOINT_SCORE) | strays[before] | strays[after]
        trust = np.where(lost, 1e-4, np.minimum(scores / 0.7, 1) ** 2)
        joints = smoothing.smooth_joints(
            times, joints.swapaxes(0, 1), seconds * trust.T, sizes, cutoff
        )
        joints = joints.swapaxes(0, 1)
    poses.keypoints[:] = joints
    poses.scores[:] = np.where(filled[:, None], np.minimum(scores, _FILLED_SCORE), scores)
    fill_legs(poses)
    return poses
