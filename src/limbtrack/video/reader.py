"""Frames with their true timestamps, turned and stretched as a player shows them."""

from __future__ import annotations

import itertools
import re
import time
from collections.abc import Generator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np

from limbtrack.core.errors import LimbtrackError
from limbtrack.core.files import files_in, require_file
from limbtrack.core.tracks import VideoInfo, check_rate
from limbtrack.video.images import IMAGE_SUFFIXES, read_image
from limbtrack.video.picture import MAX_PIXELS, Picture, VideoPicture, middle

VIDEO_SUFFIXES = {".mp4", ".mov", ".m4v", ".mkv", ".avi", ".webm", ".mpg", ".mpeg", ".mts", ".wmv"}
DEFAULT_FPS = 30.0
_NETWORK_TIMEOUT = 10.0
_TEXT_CODECS = {"ansi", "bintext", "xbin", "idf"}  # FFmpeg would draw text files as video


class Frame(NamedTuple):
    number: int
    time: float  # seconds from the first frame
    picture: Picture


class Video:
    """A video file, a URL or a folder of numbered pictures. Iterating decodes it.

    `fps` replaces the footage's own time base. After iterating, `info` holds the true frame
    count, and `damage` says what could not be read.
    """

    def __init__(self, source: Path | str, fps: float | None = None) -> None:
        check_rate(fps, source)
        self.source, self._given_fps = source, fps
        self.damage = ""
        self.start_time = 0.0  # the first frame's timestamp in the file
        self._images: list[Path] = []
        self._shape: tuple[int, int] | None = None
        self._duration = 0.0
        if isinstance(source, Path) and source.is_dir():
            self._images = files_in(source, IMAGE_SUFFIXES)
            if not self._images:
                raise LimbtrackError(f"{source}: the folder holds no pictures")
            self._rate, self.frame_count = DEFAULT_FPS, len(self._images)
        else:
            with self.open() as container:
                stream = _picture_stream(container)
                self._rate = float(stream.average_rate or stream.guessed_rate or DEFAULT_FPS)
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
        frame, seconds = None, 0.0
        for frame in self._read_images() if self._images else self._read_stream():
            self._shape, seconds = self._shape or frame.picture.shape, frame.time
            yield frame._replace(time=frame.number / self._given_fps) if self._given_fps else frame
        if frame is None:
            raise LimbtrackError(f"{self.source}: no frame can be decoded")
        self.frame_count = frame.number + 1
        # The last frame of a screen recording may stay up for long.
        last = frame.picture.frame if isinstance(frame.picture, VideoPicture) else None
        end = seconds + (float(last.duration * (last.time_base or 0)) if last else 0)
        if self._duration - end - max(self.start_time, 0) > 0.2 + 3 * max(
            end / self.frame_count, 1 / self._rate
        ):
            self.damage = self.damage or f"it ends at {end:.1f} s of {self._duration:.1f} s"

    def timestamps(self) -> np.ndarray:
        """Every frame's timestamp in the file, found without decoding. Empty if there are none."""
        if self._images:
            return np.zeros(0)
        with self.open() as container:
            stream = _picture_stream(container)
            stamps = [
                p.pts
                for p in self._packets(container, stream)
                if p.pts is not None and not p.is_discard
            ]
            return np.sort(stamps) * float(stream.time_base or 0)

    def frames_near(self, number: int, timestamps: np.ndarray) -> Iterator[Frame]:
        """Frames from the last key frame before `number` on."""
        if self._images:
            return self._read_images(number)
        return self._read_stream(timestamps, number) if 0 < number < len(timestamps) else iter(self)

    def _read_images(self, first: int = 0) -> Iterator[Frame]:
        for number, path in enumerate(self._images[first:], first):
            yield Frame(number, number / self._rate, Picture(read_image(path)))

    def _read_stream(self, timestamps: np.ndarray | None = None, near: int = 0) -> Iterator[Frame]:
        with self.open() as container:
            stream = _picture_stream(container)
            stream.codec_context.thread_type = "AUTO"
            stretch = float(stream.sample_aspect_ratio or 1)
            if timestamps is not None and stream.time_base:
                with suppress(av.FFmpegError):
                    container.seek(round(timestamps[near] / stream.time_base), stream=stream)
            number, seconds, size = -1, -np.inf, None
            for frame, after_loss in self._decode(container, stream):
                if size is None:
                    size, self.start_time = (frame.height, frame.width), _seconds(frame)
                    to_shown, shape = _orientation(frame, stretch)
                    if timestamps is not None:
                        number = int(np.abs(timestamps - self.start_time).argmin()) - 1
                        self.start_time = timestamps[0]
                elif (frame.height, frame.width) != size:
                    frame = frame.reformat(size[1], size[0])
                previous, seconds = seconds, _seconds(frame) - self.start_time
                if seconds <= previous:
                    seconds = previous + 1 / self._rate
                skip = after_loss and previous > -np.inf
                number += max(round((seconds - previous) * self._rate), 1) if skip else 1
                yield Frame(number, seconds, VideoPicture(frame, to_shown, shape))

    def _decode(
        self, container: av.container.InputContainer, stream: av.VideoStream
    ) -> Iterator[tuple[av.VideoFrame, bool]]:
        """Frames, and whether any before each have been lost."""
        failures = 0
        for packet in itertools.chain(self._packets(container, stream), [None]):
            try:
                frames = stream.codec_context.decode(packet)
            except av.FFmpegError:
                failures += 1
                self.damage = f"{failures} of its frames cannot be decoded"
                continue
            for frame in frames:
                frame.time_base = stream.time_base
                yield frame, failures > 0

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


def _seconds(frame: av.VideoFrame) -> float:
    return float((frame.best_effort_timestamp or 0) * (frame.time_base or 0))


def _orientation(frame: av.VideoFrame, stretch: float) -> tuple[np.ndarray, tuple[int, int]]:
    """The 3x3 map from stored to shown pixels, and the shown (height, width)."""
    turn = np.eye(2)
    if (tag := frame.side_data.get("DISPLAYMATRIX")) is not None:  # type: ignore[call-overload]
        stored = np.frombuffer(bytes(tag), np.int32).reshape(3, 3)[:2, :2].T
        quarter_turn = np.sign(stored) * (np.abs(stored) > 0.7 * np.abs(stored).max())
        turn = quarter_turn if np.count_nonzero(quarter_turn) == 2 else turn
    linear = turn * [round(frame.width * stretch) / frame.width, 1]
    width, height = np.abs(linear @ [frame.width, frame.height]).round().astype(int).tolist()
    shift = middle((height, width)) - linear @ middle((frame.height, frame.width))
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
