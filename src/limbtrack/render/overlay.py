"""A video with its tracks drawn on."""

from collections.abc import Callable, Iterable, Iterator
from os import PathLike
from pathlib import Path

from limbtrack.core.errors import LimbtrackError
from limbtrack.core.files import check_outputs
from limbtrack.core.threads import ahead
from limbtrack.core.tracks import Tracks
from limbtrack.render.draw import draw_poses
from limbtrack.video.picture import invert
from limbtrack.video.reader import Video
from limbtrack.video.writer import Canvas, write_video


def write_overlay(
    tracks: Tracks | Iterable[Tracks],
    video: str | PathLike[str],
    output: str | PathLike[str],
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> None:
    """Write `video` as H.264 MP4 with one colour and label for each identity, and its sound."""
    source, output = Path(video), Path(output)
    check_overlay_name(output)
    check_outputs([output], [source])
    blocks = iter([tracks] if isinstance(tracks, Tracks) else tracks)
    first = next(blocks)
    info = first.video
    footage = Video(source, info.fps if source.is_dir() else None)

    def canvases() -> Iterator[Canvas]:
        block = first
        for frame in ahead(footage, 4):
            height, width = frame.picture.shape
            if frame.number == 0 and info.width not in (None, width):
                raise LimbtrackError(
                    f"{source}: is {width} px wide, but the tracks are for {info.width}"
                )
            planes, to_rgb = frame.picture.yuv420((height + height % 2, width + width % 2))
            while (not block or block.frames[-1] < frame.number) and (
                later := next(filter(len, blocks), None)
            ):
                block = later
            draw_poses(planes, block.at(frame.number), info.names, invert(to_rgb))
            yield Canvas(frame.time, planes, to_rgb)
            progress(frame.number + 1, max(frame.number + 1, footage.frame_count))

    write_video(output, ahead(canvases(), 4), footage.fps, footage)


def check_overlay_name(path: Path) -> None:
    if path.suffix.lower() not in (".mp4", ".m4v", ".mov"):
        raise LimbtrackError(f"{path}: an overlay is an MP4 file; end its name with .mp4")
