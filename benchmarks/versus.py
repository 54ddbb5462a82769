"""The bundled model beside the peer."""

import json
import sys
import tempfile
from pathlib import Path

import accuracy
import numpy as np
from bench import Bench, Figures, execute, ours

import limbtrack
from limbtrack import analysis
from limbtrack.core import geometry, human
from limbtrack.core.poses import Poses, Source, groups
from limbtrack.video.reader import Video

_FAST_CLIPS = (
    "basketball-low-res",
    "outdoor-vp9",
    "portrait-dance",
    "portrait-lab",
    "same-kit-football",
)
_ENDS = human.COCO.indices(
    f"{side}_{part}" for side in ("left", "right") for part in ("wrist", "ankle")
)
_HINGES = [f"{side}_{part}" for side in ("left", "right") for part in ("knee", "elbow")]
_DECODE = "import sys, limbtrack.video.reader as r; all(r.Video(r.Path(sys.argv[1])))"
_API = "import sys, limbtrack; limbtrack.track(sys.argv[1]).save(sys.argv[2])"
_FIRST_RESULT = "import sys, limbtrack; next(limbtrack.stream(sys.argv[1]))"
_TRANSCODE = Path(__file__).with_name("transcode.py")


def _sequences(folder: Path) -> list[Path]:
    return sorted(video.parent for video in folder.glob("*/video.mp4"))


def photos(bench: Bench) -> Figures:
    folder = bench.data / "people/coco-dev"
    truth, images = json.loads((folder / "annotations.json").read_bytes()), folder / "images"
    yield "ours", accuracy.photo_scores(limbtrack.Model(), images, truth)
    theirs, adapted = bench.work / "peer-photos.json", bench.work / "adapted-photos.json"
    costs = bench.race(
        {
            "peer": bench.peer_pose(images, theirs),
            "ours": ours("pose", images, "-o", bench.work / "photos.json"),
        }
    )
    yield "peer", accuracy.keypoint_ap(truth, json.loads(theirs.read_bytes()))
    yield "times as fast", round(costs["peer"].seconds / costs["ours"].seconds, 2)
    execute(ours("pose", images, "-o", adapted, "--model", bench.peer_model("any") / "peer.onnx"))
    yield (
        "ours with the peer's weights",
        accuracy.keypoint_ap(truth, json.loads(adapted.read_bytes())),
    )


def _online(video: Path) -> Poses:
    return Poses.concatenate(human.BODY, list(limbtrack.stream(video)))


def _contenders(bench: Bench) -> dict:
    def filled(video: Path, stride: int) -> Poses:
        return accuracy.interpolated(
            bench.peer_tracks(video, stride), max(round(Video(video).fps), stride)
        )

    return {
        "track": limbtrack.track,
        "peer": bench.peer_tracks,
        "peer, gaps interpolated": lambda video: filled(video, 1),
        "peer, every fifth frame, interpolated": lambda video: filled(video, 5),
    }


def tracking(bench: Bench) -> Figures:
    more = {
        "stream": _online,
        "track with the peer's weights": lambda v: limbtrack.track(
            v, model=bench.peer_model_for(v) / "peer.onnx"
        ),
    }
    for name, track in (_contenders(bench) | more).items():
        yield (
            name,
            accuracy.box_scores(
                {f: track(f / "video.mp4") for f in _sequences(bench.data / "tracking")}
            ),
        )


def limbs(bench: Bench) -> Figures:
    folders, contenders = _sequences(bench.data / "pose-tracks"), _contenders(bench)
    contenders["track --every-frame"] = lambda video: limbtrack.track(video, every_frame=True)
    videos = [folder / "video.mp4" for folder in folders]
    videos += [bench.data / f"clips/{name}.mp4" for name in _FAST_CLIPS]
    results = {name: [track(video) for video in videos] for name, track in contenders.items()}
    for name, found in results.items():
        yield name, accuracy.limb_scores(dict(zip(folders, found, strict=False)))
    heights = [tracks.video.height for tracks in results["track"]]
    for quick, full in (
        ("track", "track --every-frame"),
        ("peer, every fifth frame, interpolated", "peer"),
    ):
        yield f"{quick} against {full}", _agreement(results[quick], results[full], heights)


def _agreement(quick: list, full: list, heights: list[int]) -> dict:
    """How far skipping frames moves the confident limbs of the people whom both runs find."""
    close, angle_errors, delays, covered = [], [], [], []
    for ours_, reference, picture_height in zip(quick, full, heights, strict=True):
        ours_, reference = ours_.as_skeleton(human.COCO), reference.as_skeleton(human.COCO)
        reference = reference[reference.sources == Source.DETECTED]
        partner = np.full(len(reference), -1)
        for rows in groups(reference.frames):
            first, last = np.searchsorted(ours_.frames, reference.frames[rows[0]] + np.arange(2))
            if last > first:
                overlap = geometry.iou(reference.boxes[rows, None], ours_.boxes[first:last])
                partner[rows] = np.where(
                    overlap.max(axis=1) > 0.5, first + overlap.argmax(axis=1), -1
                )
        covered.append(partner >= 0)
        delays += [
            (partner[rows] >= 0).argmax()
            for rows in groups(reference.track_ids)
            if (partner[rows] >= 0).any()
        ]
        a, b = reference[partner >= 0].without_joints_below(0.6), ours_[partner[partner >= 0]]
        size = geometry.sizes(a.boxes).max(axis=1)
        apart = np.linalg.norm(a.keypoints - b.keypoints, axis=-1)[:, _ENDS] / size[:, None]
        close.append((apart < 0.05)[a.scores[:, _ENDS] > 0])
        angle_errors += [
            (analysis.angle(a, j) - analysis.angle(b, j))[size > picture_height / 3]
            for j in _HINGES
        ]
    return {
        "wrists and ankles within 5%": round(100 * np.concatenate(close).mean(), 1),
        "angle RMS": round(float(np.sqrt(np.nanmean(np.concatenate(angle_errors) ** 2))), 2),
        "poses found": round(100 * np.concatenate(covered).mean(), 1),
        "median and 90th percentile of frames late": np.percentile(delays, [50, 90]).tolist(),
    }


def speed(bench: Bench) -> Figures:
    """Times as fast as the peer, unless a title says otherwise."""
    main, out = bench.data / "tracking/MOT17-09/video.mp4", bench.work / "out.parquet"
    short, track = bench.data / "tracking/TUD-Campus/video.mp4", ours("track", main, "-o", out)
    weights = ["--model", bench.peer_model_for(main) / "peer.onnx"]
    bench.peer_tracks(short)
    with tempfile.TemporaryDirectory() as empty:
        first_run = execute(track, XDG_CACHE_HOME=empty)
    execute(track + weights)
    execute(track)
    costs = bench.race({
        "peer": bench.peer_track(main),
        "track": track,
        "track, API": [sys.executable, "-c", _API, main, out],
        "track --every-frame": [*track, "--every-frame"],
        "track with the peer's weights": track + weights,
        "peer, every fifth frame": bench.peer_track(main, 5),
        "decoding alone": [sys.executable, "-c", _DECODE, main],
        "track --overlay": [*track, "--overlay", bench.work / "out.mp4"],
        "encoding alone": [sys.executable, _TRANSCODE, main, bench.work / "out.mp4"],
    })  # fmt: skip
    seconds = {name: cost.seconds for name, cost in costs.items()}
    yield "MOT17-09", {name: round(seconds["peer"] / taken, 2) for name, taken in seconds.items()}
    yield "peer's frames a second", round(Video(main).frame_count / seconds["peer"], 1)
    yield (
        "overlay over tracking plus encoding",
        round(seconds["track --overlay"] / (seconds["track"] + seconds["encoding alone"]), 2),
    )
    yield "share of the peer's memory", round(costs["track"].megabytes / costs["peer"].megabytes, 2)
    yield "seconds more for the first run", round(first_run.seconds - seconds["track"], 1)
    start = bench.race({
        "peer": [bench.peer_python, "-c", "from ultralytics import YOLO"],
        "--help": ours("--help"),
        "first result": [sys.executable, "-c", _FIRST_RESULT, short],
    })  # fmt: skip
    yield (
        "share of the peer's import time",
        {n: round(c.seconds / start["peer"].seconds, 2) for n, c in start.items()},
    )
    for video in [*bench.data.glob("tracking/*/video.mp4"), *sorted(bench.data.glob("clips/*"))]:
        if video != main and Video(video).frame_count >= 150:
            execute(command := ours("track", video, "-o", out))
            pair = bench.race({"peer": bench.peer_track(video), "track": command})
            yield (
                str(video.relative_to(bench.data)),
                round(pair["peer"].seconds / pair["track"].seconds, 2),
            )
