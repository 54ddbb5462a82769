"""Any frame of a video, by its exact number."""

from collections import OrderedDict
from collections.abc import Iterator
from pathlib import Path

from limbtrack.core.errors import LimbtrackError
from limbtrack.video.picture import Picture
from limbtrack.video.reader import Frame, Video

_KEPT_PIXELS = 2**27
_READ_ON = 60  # frames ahead that are quicker to decode through than to seek to


class FrameSeeker:
    """Keeps the frames it has just decoded, so that stepping either way is quick."""

    def __init__(self, path: Path) -> None:
        self.video = Video(path)
        self._stamps = self.video.timestamps()
        self._recent: OrderedDict[int, Picture] = OrderedDict()
        self._frames: Iterator[Frame] = iter(())
        self._next = -_READ_ON - 1

    def __len__(self) -> int:
        return len(self._stamps) or self.video.frame_count

    def __getitem__(self, number: int) -> Picture:
        if number not in self._recent:
            if not 0 <= number - self._next <= _READ_ON:
                self._frames = self.video.frames_near(number, self._stamps)
            if not self._read_to(number):
                # Some containers cannot seek, or land past the frame that is asked for.
                self._frames = iter(self.video)
                if not self._read_to(number):
                    raise LimbtrackError(f"{self.video.source}: frame {number} cannot be decoded")
        return self._recent[number]

    def _read_to(self, number: int) -> bool:
        for frame in self._frames:
            self._recent[frame.number], self._next = frame.picture, frame.number + 1
            self._recent.move_to_end(frame.number)
            if len(self._recent) > max(
                _KEPT_PIXELS // (frame.picture.shape[0] * frame.picture.shape[1]), 1
            ):
                self._recent.popitem(last=False)
            if frame.number >= number:
                return frame.number == number
        return False
