"""Video files with chosen quirks."""

from fractions import Fraction

import av
import numpy as np

COLOURS = np.array([[[220, 30, 30], [30, 200, 40]], [[30, 40, 220], [230, 220, 40]]], np.uint8)


def quadrants(height=48, width=64):
    return np.ascontiguousarray(
        COLOURS.repeat(-(-height // 2), 0).repeat(-(-width // 2), 1)[:height, :width]
    )


def numbered(count):
    """Frames whose brightness tells their number."""
    return [np.full((48, 64, 3), 20 + 4 * number, np.uint8) for number in range(count)]


def number_of(picture):
    return round((picture.to_numpy().mean() - 20) / 4)


def write(
    path,
    frames,
    codec="libx264",
    pixels="yuv420p",
    rate=25,
    times=None,
    options=None,
    setup=None,
    sound=False,
):
    with av.open(
        f"file:{path}", "w", options={"movflags": "+faststart"} if path.suffix == ".mp4" else {}
    ) as container:
        stream = container.add_stream(codec, rate, options or {})
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.codec_context.pix_fmt = pixels
        base = 1 / Fraction(rate) if times is None else Fraction(1, 1000)
        stream.time_base = stream.codec_context.time_base = base
        if setup:
            setup(stream)
        if sound:
            audio = container.add_stream("aac", 44_100, layout="mono")
            tone = np.sin(np.arange(44_100 * len(frames) // rate, dtype=np.float32) / 20)[None] / 2
            chunk = av.AudioFrame.from_ndarray(tone, "fltp", "mono")
            chunk.sample_rate, chunk.pts = 44_100, 0
            container.mux([*audio.encode(chunk), *audio.encode()])
        for number, rgb in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(rgb, "rgb24")
            frame.pts, frame.time_base = (
                number if times is None else round(times[number] * 1000),
                base,
            )
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
