"""Frames with their true timestamps, turned and stretched as a player shows them."""

from __future__ import annotations

import itertools
import re
import time
from collections.abc import Generator, Iterator
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np

from limbtrack.core.errors import MAX_PIXELS, LimbtrackError
from limbtrack.core.files import files_in, require_file
from limbtrack.core.threads import core_count
from limbtrack.core.tracks import VideoInfo, check_rate
from limbtrack.video.images import IMAGE_SUFFIXES, read_image
from limbtrack.video.picture import Picture, VideoPicture, middle

VIDEO_SUFFIXES = {".mp4", ".mov", ".m4v", ".mkv", ".avi", ".webm", ".mpg", ".mpeg", ".mts", ".wmv"}
DEFAULT_FPS = 30.0
_NETWORK_TIMEOUT = 10.0
_MOST_DECODING_THREADS = 16
_TEXT_CODECS = {"ansi", "bintext", "xbin", "idf"}  # FFmpeg would draw text files as video


class Frame(NamedTuple):
    number: int
    time: float  # seconds from the first frame
    picture: Picture
    stamp: int | None = None  # its timestamp in the file, where that can be trusted


class Bookmark(NamedTuple):
    """Enough to seek to a frame, and to number and time those after it as a full read would."""

    number: int
    stamp: int | None
    first_stamp: int | None


class FrameIndex:
    """Every frame's timestamp, in order."""

    def __init__(self, stamps: np.ndarray, count: int) -> None:
        self._stamps, self._count = np.sort(stamps), count
        self._usable = len(stamps) == count > 0 and (np.diff(self._stamps) > 0).all()

    def __len__(self) -> int:
        return self._count

    def bookmark(self, number: int) -> Bookmark:
        stamps = self._stamps[[number, 0]].tolist() if self._usable else (None, None)
        return Bookmark(number, *stamps)


class Video:
    """A video file, a URL or a folder of numbered pictures. Iterating decodes it.

    `fps` replaces the footage's own time base. After iterating, `info` holds the true frame
    count, and `damage` says what could not be read.
    """

    def __init__(self, source: Path | str, fps: float | None = None) -> None:
        check_rate(fps, source)
        self.source, self._given_fps = source, fps
        self.damage = ""
        self.start_time = 0.0  # the first frame's, by the file's clock
        self._first_stamp: int | None = None
        self._images: list[Path] = []
        self._connection: av.container.InputContainer | None = None
        self._shape: tuple[int, int] | None = None
        self._duration, self._stamped = 0.0, False
        if isinstance(source, Path) and source.is_dir():
            self._images = files_in(source, IMAGE_SUFFIXES)
            if not self._images:
                raise LimbtrackError(f"{source}: the folder holds no pictures")
            self._rate, self.frame_count = DEFAULT_FPS, len(self._images)
        else:
            container = self.open()
            # A live source may take only one connection, so its first is kept for reading.
            self._connection = None if isinstance(source, Path) else container
            with nullcontext() if self._connection else container:
                stream = _picture_stream(container)
                self._rate = float(stream.average_rate or stream.guessed_rate or DEFAULT_FPS)
                # AVI records the order of decoding alone, so reordered frames have no true stamps.
                self._stamped = (
                    container.format.name != "avi" or not stream.codec_context.has_b_frames
                )
                self._duration = _promised_seconds(container, stream)
                self.frame_count = stream.frames or round(self._duration * self._rate)

    @property
    def fps(self) -> float:
        return self._given_fps or self._rate

    @property
    def info(self) -> VideoInfo:
        height, width = self._shape or (None, None)
        # A URL may hold a password, so it is not recorded.
        name = self.source.name if isinstance(self.source, Path) else ""
        return VideoInfo(name, width, height, self.fps, self.frame_count, damage=self.damage)

    @property
    def has_own_clock(self) -> bool:
        return not self._images and self._given_fps is None

    def open(self) -> av.container.InputContainer:
        location, options = str(self.source), {}
        timeout = None if isinstance(self.source, Path) else _NETWORK_TIMEOUT
        if isinstance(self.source, Path):
            require_file(self.source)
            if not self.source.stat().st_size:
                raise LimbtrackError(f"{self.source}: the file is empty")
            # A playlist dressed up as a video must not make FFmpeg open a connection.
            location = f"file:{self.source}"
            options = {"protocol_whitelist": "file", "pattern_type": "none"}
        try:
            container = av.open(location, options=options, timeout=timeout)
        except av.FFmpegError as error:
            raise LimbtrackError(
                f"{self.source}: not a readable video ({error.strerror})"
            ) from error
        context = _picture_stream(container).codec_context if container.streams.video else None
        if context is None or context.name in _TEXT_CODECS:
            container.close()
            raise LimbtrackError(f"{self.source}: not a video (it holds no pictures)")
        if context.width * context.height > MAX_PIXELS:
            container.close()
            raise LimbtrackError(f"{self.source}: frames are over the limit of {MAX_PIXELS} pixels")
        return container

    def __iter__(self) -> Generator[Frame, None, None]:
        return self.frames_from(None)

    def frames_from(self, start: Bookmark | None) -> Generator[Frame, None, None]:
        frame, first = None, start.number if start else 0
        for frame in self._read_images(first) if self._images else self._read_from(start):
            self._shape = self._shape or frame.picture.shape
            yield frame._replace(time=frame.number / self._given_fps) if self._given_fps else frame
        if frame is None:
            raise LimbtrackError(f"{self.source}: no frame can be decoded")
        self.frame_count = frame.number + 1

    def bookmark(self, frame: Frame) -> Bookmark:
        return Bookmark(
            frame.number, frame.stamp, None if frame.stamp is None else self._first_stamp
        )

    def index(self) -> FrameIndex:
        """Found without decoding, so a damaged file may not bear it out."""
        if self._images:
            return FrameIndex(np.zeros(0), len(self._images))
        with self.open() as container:
            packets = self._packets(container, _picture_stream(container))
            stamps = [packet.pts for packet in packets if not packet.is_discard]
        return FrameIndex(
            np.array([stamp for stamp in stamps if stamp is not None and self._stamped]),
            len(stamps),
        )

    def _read_images(self, first: int) -> Iterator[Frame]:
        for number, path in enumerate(self._images[first:], first):
            yield Frame(number, number / self._rate, Picture(read_image(path)))

    def _read_from(self, start: Bookmark | None) -> Iterator[Frame]:
        if start and start.number and start.stamp is not None:
            frames = self._read_stream(start)
            if (first := next(frames, None)) and first.stamp == start.stamp:
                yield first
                yield from frames
                return
        # Some containers cannot seek, or land past the frame that is asked for.
        yield from (f for f in self._read_stream(None) if not start or f.number >= start.number)

    def _read_stream(self, start: Bookmark | None) -> Iterator[Frame]:
        connection, self._connection = self._connection, None
        with connection or self.open() as container:
            stream = _picture_stream(container)
            context, tick = stream.codec_context, stream.time_base or 0
            context.thread_type, size = "AUTO", (context.width, context.height)
            # FFmpeg would start one more thread than there are cores, which the networks need.
            context.thread_count = min(core_count(), _MOST_DECODING_THREADS)
            frames = self._decode(container, stream)
            if start and (wanted := start.stamp) is not None:
                with suppress(av.FFmpegError):
                    container.seek(wanted, stream=stream)
                frames = itertools.dropwhile(
                    lambda f: (f.best_effort_timestamp or 0) < wanted, frames
                )
            if (frame := next(frames, None)) is None:
                return
            # Seeking may land among frames that lean on earlier ones, which is no damage.
            self.damage = "" if start else self.damage
            origin = self._first_stamp = (
                start.first_stamp if start else frame.best_effort_timestamp
            ) or 0
            self.start_time, size = (
                float(origin * tick),
                size if all(size) else (frame.width, frame.height),
            )
            to_shown, shape = _orientation(frame, size, float(stream.sample_aspect_ratio or 1))
            number, seconds = start.number - 1 if start else -1, -np.inf
            for frame in itertools.chain([frame], frames):  # noqa: B020
                stamp = frame.best_effort_timestamp
                previous, seconds = seconds, float(((stamp or 0) - origin) * tick)
                if seconds <= previous:
                    stamp, seconds = None, previous + 1 / self._rate
                lost = self.damage and previous > -np.inf
                number += max(round((seconds - previous) * self._rate), 1) if lost else 1
                pixels = frame if (frame.width, frame.height) == size else frame.reformat(*size)
                yield Frame(
                    number,
                    seconds,
                    VideoPicture(pixels, to_shown, shape),
                    stamp if self._stamped else None,
                )
            # The last frame of a screen recording may stay up for long.
            end = seconds + float(frame.duration * tick)
            slack = 0.2 + 3 * max(end / (number + 1), 1 / self._rate) + max(self.start_time, 0)
            if self._duration - end > slack:
                self.damage = self.damage or f"it ends at {end:.1f} s of {self._duration:.1f} s"

    def _decode(
        self, container: av.container.InputContainer, stream: av.VideoStream
    ) -> Iterator[av.VideoFrame]:
        for packet in itertools.chain(self._packets(container, stream), [None]):
            try:
                frames = stream.codec_context.decode(packet)
            except av.FFmpegError:
                self.damage = "some of its frames cannot be decoded"
                continue
            yield from frames

    def _packets(
        self, container: av.container.InputContainer, stream: av.VideoStream
    ) -> Iterator[av.Packet]:
        try:
            yield from (packet for packet in container.demux(stream) if packet.size)
        except av.FFmpegError as error:
            self.damage = f"reading stopped early ({error.strerror})"


def _picture_stream(container: av.container.InputContainer) -> av.VideoStream:
    return container.streams.video[0]


def _promised_seconds(container: av.container.InputContainer, stream: av.VideoStream) -> float:
    """How long the header says that the pictures last, or 0 where it cannot be trusted."""
    if container.format.name == "avi":
        # FFmpeg shortens the duration of an AVI file that was cut off; a wrong count it leaves.
        cut_off = (stream.duration or 0) < stream.frames
        return float(stream.frames * (stream.time_base or 0)) * cut_off
    clock = re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", ""))
    if clock and container.format.name.startswith("matroska"):
        return float(np.array(clock.groups(), float) @ [3600, 60, 1])
    return float((stream.duration or 0) * (stream.time_base or 0))


def _orientation(
    frame: av.VideoFrame, size: tuple[int, int], stretch: float
) -> tuple[np.ndarray, tuple[int, int]]:
    """The 3x3 map from stored to shown pixels, and the shown (height, width)."""
    turn = np.eye(2)
    if (tag := frame.side_data.get("DISPLAYMATRIX")) is not None:  # type: ignore[call-overload]
        stored = np.frombuffer(bytes(tag), np.int32).reshape(3, 3)[:2, :2].T
        quarter_turn = np.sign(stored) * (np.abs(stored) > 0.7 * np.abs(stored).max())
        turn = quarter_turn if np.count_nonzero(quarter_turn) == 2 else turn
    linear = turn * [round(size[0] * stretch) / size[0], 1]
    width, height = np.abs(linear @ size).round().astype(int).tolist()
    shift = middle((height, width)) - linear @ middle(size[::-1])
    return np.vstack([np.column_stack([linear, shift]), [0, 0, 1]]), (height, width)


def camera_frames(index: int) -> Generator[Frame, None, None]:
    camera = cv2.VideoCapture(index)
    if not camera.isOpened():
        raise LimbtrackError(f"camera {index}: cannot be opened")
    try:
        start = None
        for number in itertools.count():
            received, pixels = camera.read()
            if not received:
                return
            now = time.perf_counter()
            start = start or now
            yield Frame(number, now - start, Picture(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)))
    finally:
        camera.release()
