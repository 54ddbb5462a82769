"""Corrections to tracks, each of which can be undone."""

from dataclasses import replace

import numpy as np

from limbtrack.core import geometry
from limbtrack.core.errors import LimbtrackError
from limbtrack.core.poses import Source
from limbtrack.core.tracks import Tracks

_UNDO_BYTES = 2**30
_CORRECTED = "corrected_frames"


class Editor:
    """Tracks are values, so each edit makes new ones and undoing goes back to the old."""

    def __init__(self, tracks: Tracks) -> None:
        self.tracks = self.saved = tracks
        self.history: list[Tracks] = []

    @property
    def corrected_frames(self) -> list[int]:
        """The frames in which a joint has been moved."""
        return self.tracks.provenance.get(_CORRECTED, [])

    def undo(self) -> None:
        if self.history:
            self.tracks = self.history.pop()

    def swap(self, track: int, other: int, frame: int) -> None:
        """From `frame` on, two tracks trade their identities."""
        later, ids = self.tracks.frames >= frame, self.tracks.track_ids.copy()
        ids[self._rows(track) & later], ids[self._rows(other) & later] = other, track
        self._become(self.tracks.with_ids(ids))

    def merge(self, track: int, other: int) -> None:
        """`other` becomes part of `track`. Where both have a pose, a guess gives way."""
        tracks, ours, theirs = self.tracks, self._rows(track), self._rows(other)
        if track == other:
            raise LimbtrackError("choose two different tracks")
        seen = tracks.sources != Source.FILLED
        if len(both := np.intersect1d(tracks.frames[ours & seen], tracks.frames[theirs & seen])):
            raise LimbtrackError(
                f"both are seen in frame {both[0]}; split or delete one there first"
            )
        dropped = ours & np.isin(tracks.frames, tracks.frames[theirs & seen])
        dropped |= theirs & np.isin(tracks.frames, tracks.frames[ours & ~dropped])
        self._become(tracks[~dropped].with_ids(np.where(theirs, track, tracks.track_ids)[~dropped]))

    def split(self, track: int, frame: int) -> None:
        """From `frame` on, the track has a new identity."""
        later = self._rows(track) & (self.tracks.frames >= frame)
        if later.sum() in (0, self._rows(track).sum()):
            raise LimbtrackError("choose a frame inside the track, after its first")
        new = max([self.tracks.track_ids.max(), *self.tracks.video.names]) + 1
        self._become(self.tracks.with_ids(np.where(later, new, self.tracks.track_ids)))

    def delete(self, track: int) -> None:
        self._become(self.tracks[~self._rows(track)])

    def rename(self, track: int, name: str) -> None:
        self._rows(track)
        names = {**self.tracks.video.names, int(track): " ".join(str(name).split())[:80]}
        video = replace(self.tracks.video, names={key: text for key, text in names.items() if text})
        self._become(replace(self.tracks, video=video))

    def move(self, track: int, frame: int, joint: int, x: float, y: float) -> None:
        rows = np.flatnonzero(self._rows(track) & (self.tracks.frames == frame))
        if not len(rows) or not 0 <= joint < len(self.tracks.skeleton) or not abs(x) + abs(y) < 1e6:
            raise LimbtrackError("there is no such joint in this frame")
        row, moved = rows[0], self.tracks[np.arange(len(self.tracks))]
        moved.keypoints[row, joint], moved.scores[row, joint] = (x, y), 1
        moved.boxes[row] = geometry.extents(np.vstack([moved.boxes[row].reshape(2, 2), (x, y)]))
        corrected = sorted({*self.corrected_frames, int(frame)})
        self._become(replace(moved, provenance={**moved.provenance, _CORRECTED: corrected}))

    def _rows(self, track: int) -> np.ndarray:
        if not (rows := self.tracks.track_ids == track).any():
            raise LimbtrackError(f"no track has the id {track}")
        return rows

    def _become(self, tracks: Tracks) -> None:
        depth = max(_UNDO_BYTES // (2 * tracks.keypoints.nbytes + 64 * len(tracks) + 1), 3)
        self.history = [*self.history, self.tracks][-depth:]
        self.tracks = tracks
