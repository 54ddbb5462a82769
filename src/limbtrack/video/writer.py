"""H.264 in MP4, as browsers play it, with true timestamps and the source's sound."""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from limbtrack.core.files import replacing
from limbtrack.video.picture import yuv_to_rgb
from limbtrack.video.reader import Video

_TIME_BASE = Fraction(1, 90_000)


class Canvas(NamedTuple):
    time: float
    planes: list[np.ndarray]  # Y, U and V, as `Picture.yuv420` gives them
    to_rgb: np.ndarray


def write_video(
    path: Path, canvases: Iterable[Canvas], fps: float, sound_from: Video | None = None
) -> None:
    remaining = iter(canvases)
    first = next(remaining)
    with ExitStack() as stack:
        partial = stack.enter_context(replacing(path))
        options = {"movflags": "+faststart"}
        output = stack.enter_context(av.open(f"file:{partial}", "w", "mp4", options=options))
        rate = Fraction(fps).limit_denominator(1001)
        stream = output.add_stream("libx264", rate, {"preset": "superfast", "crf": "23"})
        assert isinstance(stream, av.VideoStream)
        context = stream.codec_context
        context.height, context.width = first.planes[0].shape
        context.pix_fmt, stream.time_base = "yuv420p", _TIME_BASE
        context.time_base, context.thread_type = _TIME_BASE, "AUTO"
        context.colorspace, context.color_range = _colour_tags(first.to_rgb)
        sound: Iterator[av.Packet] = iter(())
        if sound_from is not None and sound_from.has_own_clock:
            source = stack.enter_context(sound_from.open())
            if source.streams.audio and source.streams.audio[0].codec_context is not None:
                track = output.add_stream("aac", 48_000, layout="stereo")
                assert isinstance(track, av.AudioStream)
                sound = _transcode(source, track, sound_from.start_time)
        heard = 0.0
        for canvas in itertools.chain([first], remaining):
            stacked = np.concatenate([plane.ravel() for plane in canvas.planes])
            frame = av.VideoFrame.from_numpy_buffer(stacked.reshape(-1, context.width), "yuv420p")
            frame.pts, frame.time_base = round(canvas.time / _TIME_BASE), _TIME_BASE
            output.mux(stream.encode(frame))
            while heard <= canvas.time and (packet := next(sound, None)) is not None:
                heard = float((packet.pts or 0) * (packet.time_base or 0))
                output.mux(packet)
        output.mux([*stream.encode(), *sound])


def _colour_tags(to_rgb: np.ndarray) -> tuple[int, int]:
    """FFmpeg's colour space and range for planes that `to_rgb` converts."""
    tags = itertools.product((6, 1, 9), (1, 2))
    return next(tag for tag in tags if np.array_equal(yuv_to_rgb(tag[0], tag[1] == 2), to_rgb))


def _transcode(
    source: av.container.InputContainer, track: av.AudioStream, start: float
) -> Iterator[av.Packet]:
    try:
        for frame in source.decode(audio=0):
            if frame.pts is not None and frame.time_base:
                frame.pts -= round(start / frame.time_base)
            if (frame.pts or 0) >= 0:
                yield from track.encode(frame)
    except av.InvalidDataError:
        pass  # the sound ends where the file is damaged, which the reader reports
    yield from track.encode()
