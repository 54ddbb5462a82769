"""A video with its tracks drawn on."""

from collections.abc import Callable, Iterator
from os import PathLike
from pathlib import Path

import numpy as np

from limbtrack.core.errors import LimbtrackError
from limbtrack.core.files import check_outputs
from limbtrack.core.threads import ahead
from limbtrack.core.tracks import Tracks
from limbtrack.render.draw import draw_poses
from limbtrack.video.picture import invert
from limbtrack.video.reader import Video
from limbtrack.video.writer import Canvas, write_video


def write_overlay(
    tracks: Tracks,
    video: str | PathLike[str],
    output: str | PathLike[str],
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> None:
    """Write `video` as H.264 MP4 with one colour and label for each identity, and its sound."""
    source, output = Path(video), Path(output)
    check_overlay_name(output)
    check_outputs([output], [source])
    footage = Video(source, tracks.video.fps if source.is_dir() else None)

    def canvases() -> Iterator[Canvas]:
        for frame in ahead(footage, 4):
            height, width = frame.picture.shape
            if frame.number == 0 and tracks.video.width not in (None, width):
                raise LimbtrackError(
                    f"{source}: is {width} px wide, but the tracks are for {tracks.video.width}"
                )
            planes, to_rgb = frame.picture.yuv420((height + height % 2, width + width % 2))
            poses = tracks.at(frame.number)
            for plane, scale, row in zip(planes, (1, 0.5, 0.5), invert(to_rgb), strict=True):
                draw_poses(plane, poses, tracks.video.names, scale, _ink(row))
            yield Canvas(frame.time, planes, to_rgb)
            progress(frame.number + 1, max(frame.number + 1, footage.frame_count))

    write_video(output, ahead(canvases(), 4), footage.fps, footage)


def check_overlay_name(path: Path) -> None:
    if path.suffix.lower() not in (".mp4", ".m4v", ".mov"):
        raise LimbtrackError(f"{path}: an overlay is an MP4 file; end its name with .mp4")


def _ink(from_rgb: np.ndarray) -> Callable[[tuple[int, int, int]], tuple[float]]:
    return lambda colour: (float(from_rgb[:3] @ colour + from_rgb[3]),)
