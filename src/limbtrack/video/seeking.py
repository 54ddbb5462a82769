"""Any frame of a video, by its exact number."""

from collections import OrderedDict
from collections.abc import Iterator
from pathlib import Path

from limbtrack.core.errors import LimbtrackError
from limbtrack.video.picture import Picture
from limbtrack.video.reader import Frame, Video

_KEPT_PIXELS = 2**27
_READ_ON = 60  # frames ahead that are quicker to decode through than to seek to
_STEPS_BACK = 12  # frames before a seek's target that are kept, for stepping back


class FrameSeeker:
    """Keeps the frames it has just decoded, so that stepping either way is quick."""

    def __init__(self, path: Path) -> None:
        self.video = Video(path)
        self._index = self.video.index()
        self._recent: OrderedDict[int, Picture] = OrderedDict()
        self._frames: Iterator[Frame] = iter(())
        self._next = -_READ_ON - 1

    def __len__(self) -> int:
        return len(self._index)

    def __getitem__(self, number: int) -> Picture:
        if number not in self._recent:
            if not 0 <= number - self._next <= _READ_ON:
                self._frames = self.video.frames_from(
                    self._index.bookmark(max(number - _STEPS_BACK, 0))
                )
            self._read_to(number)
        if number not in self._recent:
            raise LimbtrackError(f"{self.video.source}: frame {number} cannot be decoded")
        return self._recent[number]

    def _read_to(self, number: int) -> None:
        for frame in self._frames:
            self._recent[frame.number], self._next = frame.picture, frame.number + 1
            self._recent.move_to_end(frame.number)
            height, width = frame.picture.shape
            if len(self._recent) > max(_KEPT_PIXELS // (height * width), 1):
                self._recent.popitem(last=False)
            if frame.number >= number:
                return
