"""Identities behind a painted pillar."""

from pathlib import Path

import accuracy
from bench import Bench, Figures

import limbtrack
from limbtrack.video.reader import Video
from limbtrack.video.writer import Canvas, write_video

# The columns painted, which hide a walker for one to two seconds.
PILLARS = {"TUD-Stadtmitte": (370, 480), "PETS09-S2L1": (340, 430), "MOT17-09": (820, 1100)}


def _paint(source: Path, target: Path, left: int, right: int) -> None:
    def canvases():
        for frame in video:
            (luma, *chroma), to_rgb = frame.picture.yuv420(frame.picture.shape)
            luma[:, left:right] = 126
            for plane in chroma:
                plane[:, left // 2 : right // 2] = 128
            yield Canvas(frame.time, [luma, *chroma], to_rgb)

    video = Video(source)
    write_video(target, canvases(), video.fps)


def pillar(bench: Bench) -> Figures:
    for name, columns in PILLARS.items():
        folder, painted = bench.data / "tracking" / name, bench.work / f"{name}-pillar.mp4"
        if not painted.exists():
            _paint(folder / "video.mp4", painted, *columns)
        for who, track in (("track", limbtrack.track), ("peer", bench.peer_tracks)):
            clear, hidden = (
                accuracy.box_scores({folder: track(v)})["IDF1"]
                for v in (folder / "video.mp4", painted)
            )
            yield f"{name}, {who}", {"IDF1 in clear view": clear, "behind the pillar": hidden}
