"""Frame-to-frame matching of bodies to tracks, by motion, pose and appearance."""

from dataclasses import dataclass

import numpy as np

from limbtrack.core import geometry
from limbtrack.core.matching import best_pairs
from limbtrack.core.poses import NO_TRACK, Poses
from limbtrack.core.skeleton import Skeleton
from limbtrack.tracking import appearance, motion
from limbtrack.tracking.camera import Viewpoint

MIN_CONFIDENCE = 0.15
START_CONFIDENCE = 0.5
# These are log-odds, or weights that turn a cue into log-odds.
_CONFIDENCE_WEIGHT = 2.5
_MISS_COST = 1.5
_POSE_WEIGHT = 4.0
_DOUBT_NOISE = 1.0  # how much noisier a box of confidence 0 is than a sure one
_EARNED_PATIENCE = 1.0  # seconds for each second seen
_POSE_MEMORY, _LOOK_MEMORY = 0.33, 1.0  # seconds


@dataclass(frozen=True)
class Policy:
    patience: float  # seconds for which an unseen track may still be matched
    odds: float  # the log-odds of a match for a sure box exactly where it is expected
    margin: float  # a track is cut where another match comes within these log-odds of its best
    lost_cost: float = 0.0  # makes a long-lost track wait for a sure pose
    start: float = START_CONFIDENCE  # what a pose needs to begin a track


LIVE = Policy(patience=2.0, odds=13.0, margin=0.0, lost_cost=5.0, start=0.6)
# Where stitching follows, a cut costs little and a wrong match cannot be undone.
CAUTIOUS = Policy(patience=0.15, odds=10.0, margin=3.0)
# Following a doubtful body costs nothing where its detections are already made.
THOROUGH = Policy(patience=0.15, odds=10.0, margin=3.0, start=0.35)


class Associator:
    """Call `advance` and then `match` for each frame. Ids count from 0."""

    def __init__(self, skeleton: Skeleton, policy: Policy) -> None:
        self._policy, self._motion = policy, motion.Motion()
        # Each track's last pose. Its joints are measured from the centre of its box.
        self._last = Poses.concatenate(skeleton, [])
        self._looks: dict[int, np.ndarray] = {}
        self._seen = np.zeros(0)  # seconds for which each track has been matched
        self._next_id = 0
        self._pan = np.zeros(4)
        self._time = self._previous_time = -np.inf

    def advance(self, time: float, viewpoint: Viewpoint) -> None:
        # A track that was seen only briefly may be a double, and would steal its twin's matches.
        earned = np.minimum(_EARNED_PATIENCE * self._seen + 0.15, self._policy.patience)
        # However slow the frame rate, a track may miss one frame of it.
        kept = self._last.times >= np.minimum(time - earned, self._previous_time)
        kept &= not viewpoint.cut
        if not kept.all():
            self._motion.keep(kept)
            self._last, self._seen = self._last[kept], self._seen[kept]
            self._looks = {t: self._looks[t] for t in self._last.track_ids if t in self._looks}
        if len(self._last):
            self._motion.advance(time - self._time)
        self._previous_time, self._time = self._time, time
        self._pan[:2] = viewpoint.pan

    def expected(self) -> Poses:
        """Each track's last pose, with its time, moved to where the track should now be."""
        states, last = self._motion.states + self._pan, self._last
        return Poses.of(
            last.skeleton, motion.as_boxes(states), last.keypoints + states[:, None, :2],
            last.scores, last.confidence, last.track_ids, times=last.times,
        )  # fmt: skip

    def match(self, poses: Poses, looks: np.ndarray | None = None) -> np.ndarray:
        """The track id of each of this frame's poses, or NO_TRACK for those left over."""
        states = motion.as_states(poses.boxes) - self._pan
        noise = 1 + _DOUBT_NOISE * (1 - poses.confidence)
        odds = np.maximum(self._motion.fit(states, noise) + self._other_odds(poses, looks), 0)
        rows, columns = best_pairs(odds)
        self._motion.correct(rows, states[columns], noise[columns])
        self._seen[rows] += self._time - self._previous_time
        if self._policy.margin and len(rows):
            self._cut(np.flatnonzero(_doubtful(odds, rows, columns, self._policy.margin)))

        unmatched = poses.confidence >= self._policy.start
        unmatched[columns] = False
        if len(new := np.flatnonzero(unmatched)):
            rows = np.concatenate([rows, len(self._last) + np.arange(len(new))])
            columns = np.concatenate([columns, new])
            self._motion.add(states[new])
            self._seen = np.append(self._seen, np.zeros(len(new)))
            self._last = Poses.concatenate(poses.skeleton, [self._last, poses[new]])
            self._last.track_ids[-len(new) :] = self._new_ids(len(new))
        self._remember(rows, poses, columns, looks)
        ids = np.full(len(poses), NO_TRACK)
        ids[columns] = self._last.track_ids[rows]
        return ids

    def _other_odds(self, poses: Poses, looks: np.ndarray | None) -> np.ndarray:
        last = self._last
        odds = self._policy.odds + _CONFIDENCE_WEIGHT * np.log(poses.confidence + 1e-6)
        lost = (self._previous_time - last.times)[:, None]
        odds = (
            odds
            - _MISS_COST * (lost > 0)
            - (lost > 0.15) * self._policy.lost_cost * (1.3 - poses.confidence)
        )
        if len(last) and len(poses.skeleton):
            fresh = np.exp((last.times - self._time) / _POSE_MEMORY)[:, None]
            odds += _POSE_WEIGHT * fresh * (self.expected().similarity(poses, 0.15) - 0.5)
        if len(last) and looks is not None:
            remembered = np.stack([self._looks[track] for track in last.track_ids])
            odds += appearance.frame_odds(remembered, looks)
        return odds

    def _remember(
        self, rows: np.ndarray, poses: Poses, columns: np.ndarray, looks: np.ndarray | None
    ) -> None:
        last = self._last
        last.times[rows], last.confidence[rows] = self._time, poses.confidence[columns]
        if len(poses.skeleton):
            centres = geometry.centres(poses.boxes[columns])[:, None]
            last.keypoints[rows] = poses.keypoints[columns] - centres
            last.scores[rows] = poses.scores[columns]
        if looks is not None:
            kept = np.exp((self._previous_time - self._time) / _LOOK_MEMORY)
            for track, look in zip(last.track_ids[rows], looks[columns], strict=True):
                self._looks[track] = look + kept * self._looks.get(track, 0)

    def _cut(self, rows: np.ndarray) -> None:
        """These tracks go on under new ids."""
        for row, new in zip(rows, self._new_ids(len(rows)), strict=True):
            if (old := self._last.track_ids[row]) in self._looks:
                self._looks[new] = self._looks.pop(old)
            self._last.track_ids[row] = new

    def _new_ids(self, count: int) -> range:
        self._next_id += count
        return range(self._next_id - count, self._next_id)


def _doubtful(odds: np.ndarray, rows: np.ndarray, columns: np.ndarray, margin: float) -> np.ndarray:
    """The tracks that could take or lose a match, in a trade or not, at a loss under `margin`."""
    won = np.zeros(len(odds))
    won[rows] = odds[rows, columns]
    taking = odds[:, columns]  # (tracks, matches)
    given_back = np.zeros_like(taking)
    given_back[rows] = taking[rows].T
    close = (won[:, None] + won[rows] - taking - given_back < margin) & (taking > 0)
    close[rows, np.arange(len(rows))] = False
    doubtful = close.any(axis=1)
    doubtful[rows] |= close.any(axis=0)
    return doubtful
