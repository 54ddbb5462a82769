"""partISM beside HOG, and the gait prior beside interpolation."""

import sys
from dataclasses import replace
from pathlib import Path

import accuracy
import numpy as np
from bench import Bench, Figures, execute, ours
from matplotlib.figure import Figure

import limbtrack
from limbtrack.core import geometry
from limbtrack.core.poses import Poses, Source
from limbtrack.core.skeleton import Skeleton
from limbtrack.grouping import pictorial
from limbtrack.methods import partism
from limbtrack.models import codebook
from limbtrack.tracking.hidden_legs import fill_legs
from limbtrack.video.reader import Video

sys.path.append(str(Path(__file__).parents[1] / "recipes"))
import fit_codebook
import mocap

SEQUENCES = ("TUD-Campus", "TUD-Stadtmitte")
_FPS, _NOISE = 30, 0.008  # of the simulated sightings; the noise is in body heights


def precision_and_recall(truth: Poses, found: Poses) -> tuple[np.ndarray, np.ndarray]:
    """Surest first, each box takes the free true one that it overlaps most, by over a half."""
    found, taken, right = found[np.argsort(-found.confidence)], np.zeros(len(truth), bool), []
    for frame, box in zip(found.frames, found.boxes, strict=True):
        overlap = geometry.iou(box, truth.boxes) * (truth.frames == frame) * ~taken
        right.append(overlap.max() > 0.5)
        taken[overlap.argmax()] |= right[-1]
    hits = np.cumsum(right)
    return hits / np.arange(1, len(hits) + 1), hits / len(truth)


def _boxes(steps) -> Poses:
    return Poses.concatenate(
        Skeleton(()),
        [Poses.of(Skeleton(()), w.boxes, confidence=w.scores, frames=f.number) for f, w in steps],
    )


def _single_frames(video: Path, book: codebook.Codebook) -> Poses:
    return _boxes(
        (f, pictorial.detect(pictorial.levels(f.picture, book), book, -4)) for f in Video(video)
    )


def _hog(bench: Bench, video: Path) -> Poses:
    execute(
        [bench.hog_python, Path(__file__).with_name("hog_peer.py"), video, bench.work / "hog.txt"]
    )
    rows = np.loadtxt(bench.work / "hog.txt")
    return Poses.of(
        Skeleton(()), geometry.from_xywh(rows[:, 1:5]), confidence=rows[:, 5], frames=rows[:, 0]
    )


def detection(bench: Bench) -> Figures:
    words, tiles, _, rng = fit_codebook.prepare(bench.data / "people")
    centre = fit_codebook.fit_centre(words, tiles, rng)
    detectors = {
        "HOG": lambda video: _hog(bench, video),
        "plain ISM": lambda video: _single_frames(video, centre),
        "partISM": lambda video: _single_frames(video, codebook.bundled()),
        "tracklets": lambda video: _boxes(
            (f, w.pick(w.distinct(pictorial.SAME_BODY)))
            for f, _, w in partism.hypotheses(Video(video))
        ),
    }
    figure = Figure((9, 4), layout="constrained")
    for name, axes in zip(SEQUENCES, figure.subplots(1, 2), strict=True):
        folder, rates = bench.data / "tracking" / name, {}
        for title, detect in detectors.items():
            precision, recall = precision_and_recall(
                limbtrack.load(folder / "gt/gt.txt"), detect(folder / "video.mp4")
            )
            rates[title] = round(100 * recall[precision >= recall].max(), 1)
            axes.plot(recall, precision, label=f"{title} ({rates[title]}%)")
        axes.plot([0, 1], [0, 1], ":", color="grey")
        axes.set(title=name, xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.01))
        axes.legend(title="Recall at equal error", loc="lower left")
        yield f"{name}, recall at equal error", rates
    figure.savefig(bench.work / "partism.png", dpi=90)


def tracking(bench: Bench) -> Figures:
    results, seconds, frames = {}, 0.0, 0
    for folder in (bench.data / "tracking" / name for name in SEQUENCES):
        output = bench.work / "walkers.parquet"
        seconds += execute(
            ours("track", folder / "video.mp4", "-o", output, "--method", "partism")
        ).seconds
        results[folder] = limbtrack.load(output)
        frames += results[folder].frame_count
    yield "partism", accuracy.box_scores(results) | {"frames a second": round(frames / seconds, 1)}


def hidden_legs(bench: Bench) -> Figures:
    """Knees and ankles, relative to true hips, in % of body height. Both fill the same gaps."""
    rng, errors = np.random.default_rng(0), {}
    for motion in mocap.read(bench.data / "mocap.tar.xz"):
        if motion.kind == "walk" and motion.subject not in mocap.HELD_OUT:
            continue
        truth = motion.joints[:: mocap.RATE // _FPS]
        for seconds in (0.3, 0.5, 0.7, 1.0):
            length = round(seconds * _FPS)
            for start in range(_FPS // 4, len(truth) - length - _FPS // 4, 5):
                pair = _fill_both_ways(truth, np.arange(start, start + length), rng)
                errors.setdefault(motion.kind, []).append(pair)
    for kind, pairs in errors.items():
        straight, prior = np.transpose(pairs)
        yield kind, {
            "gaps": len(pairs), "interpolation": round(100 * straight.mean(), 2),
            "prior": round(100 * prior.mean(), 2),
            "% of gaps changed": round(100 * (prior != straight).mean(), 1),
            "% made worse": round(100 * (prior > straight).mean(), 1),
        }  # fmt: skip


def _fill_both_ways(truth: np.ndarray, gap: np.ndarray, rng: np.random.Generator) -> list[float]:
    hips, seen = truth[:, [0, 1, 0, 1]], truth + rng.normal(0, _NOISE, truth.shape)
    seen[gap, :2], ends = truth[gap, :2], [gap[0] - 1, gap[-1] + 1]
    before, after = seen[ends, 2:6] - hips[ends]
    seen[gap, 2:6] = hips[gap] + np.linspace(before, after, len(gap) + 2)[1:-1]
    frames = np.arange(len(seen))
    track = Poses.of(
        mocap.SKELETON, geometry.extents(seen), seen, 0.9, frames=frames, times=frames / _FPS
    )
    track.sources[gap] = Source.FILLED
    straight = replace(track, keypoints=track.keypoints.copy())
    fill_legs(track)
    return [
        float(np.linalg.norm(t.keypoints[gap, 2:6] - truth[gap, 2:6], axis=-1).mean())
        for t in (straight, track)
    ]
