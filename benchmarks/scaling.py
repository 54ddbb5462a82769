"""How each command's time grows: with ten times the frames, and with 1, 10 and 50 people."""

import numpy as np
from bench import Bench, Figures, execute, ours, timed

import limbtrack
from limbtrack import formats
from limbtrack.methods import METHODS
from limbtrack.metrics.evaluate import evaluate
from limbtrack.render.plots import plot_tracks
from limbtrack.simulation import Scene, Walker
from limbtrack.simulation.figure import Outfit
from limbtrack.viewer.server import Viewer

SIZES = ((1, 2), (10, 2), (50, 2), (10, 20))  # people and seconds


def _crowd(people: int, seconds: float) -> Scene:
    rng = np.random.default_rng(0)
    walkers = tuple(
        Walker(
            (60 + 120 * (index % 10), 140 + 140 * (index // 10)), 120, 0,
            Outfit(*rng.integers(20, 230, (2, 3)).tolist()), speed=0.03, phase=index,
        )
        for index in range(people)
    )  # fmt: skip
    return Scene(walkers, width=1280, height=720, seconds=seconds)


def _api_calls(bench: Bench, scene: Scene, model: limbtrack.Model) -> dict:
    video, truth, work = bench.work / "crowd.mp4", scene.truth(), bench.work / "scaling"
    scene.write(video)
    truth.save(work / "truth.parquet")

    def view() -> None:
        with Viewer(truth, work / "truth.parquet", video, None) as viewer:
            viewer.state(), viewer.frames[0]

    calls = {
        "track": lambda: limbtrack.track(video, model=model),
        "stream": lambda: list(limbtrack.stream(video, model=model)),
        "link": lambda: limbtrack.link(truth),
        "eval": lambda: evaluate(work / "truth.parquet", truth),
        "overlay": lambda: limbtrack.write_overlay(truth, video, work / "overlay.mp4"),
        "plot": lambda: plot_tracks(truth, work / "plot.png"),
        "view": view,
    }
    for name, suffix in formats.SUFFIXES.items():
        calls[f"write {name}"] = lambda n=name, s=suffix: truth.save(work / f"{n}{s}", n)
        if name != "trc":
            calls[f"read {name}"] = lambda n=name, s=suffix: limbtrack.load(work / f"{n}{s}")
    return calls


def commands(bench: Bench) -> Figures:
    model, seconds = limbtrack.Model(), {}
    for people, length in (SIZES[0], *SIZES):  # the first is a warm-up
        for name, call in _api_calls(bench, _crowd(people, length), model).items():
            taken = timed(call)
            # One timing of a brief call is mostly chance.
            taken = min(taken, timed(call), timed(call)) if taken < 1 else taken
            seconds.setdefault(name, {})[people, length] = taken
    for name, times in seconds.items():
        base = times[SIZES[1]]
        share = round(times[SIZES[3]] / seconds["track"][SIZES[3]], 3)
        growth = [round(times[size] / base, 1) for size in (SIZES[0], *SIZES[2:])]
        yield name, {"share of track's time": share, "1 person, 50, 10x as long": growth}
    yield from _link_rate(bench)


def methods(bench: Bench) -> Figures:
    """Frames a second through the API. Clips are brief, as the exact solver is slow in a crowd."""
    model, videos = limbtrack.Model(), []
    for people, frames in ((1, 3), (1, 3), (10, 3), (50, 3), (10, 30)):  # the first is a warm-up
        videos.append((bench.work / f"crowd-{people}-{frames}.mp4", frames))
        _crowd(people, frames / 25).write(videos[-1][0])
    for name in METHODS:
        rates = [n / timed(limbtrack.track, v, model=model, method=name) for v, n in videos]
        yield name, {"1 person, 10, 50, 10 for 10x as long": np.round(rates[1:], 1).tolist()}


def _link_rate(bench: Bench) -> Figures:
    """A real sequence's boxes, repeated end to end."""
    for name, fps in (("ADL-Rundle-6", 30), ("ETH-Sunnyday", 14)):
        rows = np.loadtxt(bench.data / "detections" / name / "det/det.txt", delimiter=",")
        for count in (100_000, 400_000):
            copies = -(-count // len(rows))
            table = np.tile(rows, (copies, 1))
            table[:, 0] += np.arange(copies).repeat(len(rows)) * rows[:, 0].max()
            np.savetxt(file := bench.work / "long.txt", table, "%.7g", ",")
            cost = execute(ours("link", file, "-o", bench.work / "linked.txt", "--fps", fps))
            yield (
                f"link, boxes a second on {len(table)} of {name}",
                round(len(table) / cost.seconds),
            )
