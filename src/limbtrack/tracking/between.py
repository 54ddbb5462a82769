"""Second looks at the frames between two key frames, where interpolation would not do.

They go to limbs that move fast, and to bodies that appear or vanish, which are followed backwards
or forwards. Each look halves its span, so a few of them find the frame that matters.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from limbtrack.core import geometry
from limbtrack.core.poses import Poses
from limbtrack.grouping import top_down
from limbtrack.models.model import Model
from limbtrack.video.reader import Frame

# In body sizes moved by the fastest joints between two sightings.
_NOTICEABLE, _FAST = 0.04, 0.3
_WORTH_FOLLOWING = 0.6  # the confidence of a newcomer or a leaver
_SPARE_LOOKS = 0.8  # for each frame, shared among the bodies whose movement is only noticeable


class _Span(NamedTuple):
    """Frames `first` to `last`, with one body's pose on either side where it is known."""

    first: int
    last: int
    before: Poses | None
    after: Poses | None
    target: int | None = None  # the frame to look at, if not the middle one


def look_between(model: Model, frames: list[Frame], before: Poses, after: Poses) -> list[Poses]:
    """Further poses of the tracks in the key frames on either side of `frames`."""
    if not frames:
        return []
    spans = _first_spans(len(frames), before, after)
    if not model.reader.cheap:
        spans = [span for span in spans if span.before and span.after]
    spare, found = _SPARE_LOOKS * len(frames) * model.reader.cheap, []
    while spans:
        urgency = [_urgency(span, max(frames[0].picture.shape)) for span in spans]
        chosen: dict[int, list[_Span]] = {}
        for index in np.argsort(urgency)[::-1]:
            if urgency[index] >= _FAST or (urgency[index] >= _NOTICEABLE and spare >= 1):
                spare -= urgency[index] < np.inf
                span = spans[index]
                middle = (span.first + span.last) // 2 if span.target is None else span.target
                chosen.setdefault(middle, []).append(span)
        spans = []
        for middle, group in chosen.items():
            for span, pose in zip(group, _look(model, frames[middle], group), strict=True):
                found += [pose] if pose else []
                spans += _halves(span, middle, pose)
    return found


def _first_spans(count: int, before: Poses, after: Poses) -> list[_Span]:
    rows = {track: row for row, track in enumerate(after.track_ids.tolist())}
    spans, last = [], count - 1
    # Most newcomers and leavers are there all the while, which one look at the far end shows.
    for row, track in enumerate(before.track_ids.tolist()):
        if track in rows:
            spans.append(_Span(0, last, before[row], after[rows.pop(track)]))
        else:
            spans.append(_Span(0, last, before[row], None, target=last))
    spans += [_Span(0, last, None, after[row], target=0) for row in rows.values()]
    # A track that was only cut in two needs no following: its other half is right there.
    loose_before = before.boxes[~np.isin(before.track_ids, after.track_ids)]
    loose_after = after.boxes[list(rows.values())]

    def worth_following(pose: Poses, others: np.ndarray) -> bool:
        alone = geometry.iou(pose.boxes, others).max(initial=0) < 0.3
        return alone and pose.confidence[0] >= _WORTH_FOLLOWING

    return [
        span
        for span in spans
        if (span.before and (span.after or worth_following(span.before, loose_after)))
        or (span.after and worth_following(span.after, loose_before))
    ]


def _urgency(span: _Span, picture_side: int) -> float:
    if not (span.before and span.after):
        return np.inf
    before, after = span.before, span.after
    sure = np.minimum(before.scores[0], after.scores[0]) > 0.45
    steps = (after.keypoints[0] - before.keypoints[0])[sure]
    if len(steps) < 2:
        return 0.0
    size = float(geometry.body_sizes(before.boxes[0]))
    # Steady travel interpolates well, so it counts for less than limbs that move against it.
    travel = steps.mean(axis=0)
    movement = np.hypot(*(steps - travel).T).max() + 0.3 * np.hypot(*travel)
    return float(movement / max(size, picture_side / 8))


def _look(model: Model, frame: Frame, spans: list[_Span]) -> list[Poses | None]:
    expected = Poses.concatenate(model.skeleton, [_guess(span, frame.time) for span in spans])
    proposals = top_down.proposals_from(expected, frame.picture, expected.confidence)
    assert proposals.hints is not None
    # With one side unknown, the joints may be well away from where they were last seen.
    proposals.hints.keypoints[[not (span.before and span.after) for span in spans]] = np.nan
    poses = model.reader.read(frame.picture, proposals).taken_at(frame.number, frame.time)
    same = expected.similarity(poses, 0.2).diagonal() > 0.5
    same &= poses.confidence > 0.7 * expected.confidence
    confidence = np.minimum(poses.confidence, expected.confidence)
    poses = replace(poses, confidence=confidence, track_ids=expected.track_ids)
    return [poses[row] if same[row] else None for row in range(len(poses))]


def _guess(span: _Span, time: float) -> Poses:
    before, after = span.before or span.after, span.after or span.before
    assert before and after
    share = np.float32((time - before.times[0]) / (after.times[0] - before.times[0] or np.inf))
    return replace(
        before,
        keypoints=before.keypoints + share * (after.keypoints - before.keypoints),
        boxes=before.boxes + share * (after.boxes - before.boxes),
        scores=np.minimum(before.scores, after.scores),
        confidence=np.minimum(before.confidence, after.confidence),
    )


def _halves(span: _Span, middle: int, pose: Poses | None) -> list[_Span]:
    if pose:
        halves = [
            _Span(span.first, middle - 1, span.before, pose),
            _Span(middle + 1, span.last, pose, span.after),
        ]
    elif span.before and span.after:
        halves = []
    else:
        halves = [
            _Span(span.first, middle - 1, span.before, None),
            _Span(middle + 1, span.last, None, span.after),
        ]
    return [half for half in halves if half.first <= half.last and (half.before or half.after)]
