"""Where the processor time of `track` goes, in multiples of what decoding alone takes."""

import time
from unittest import mock

from bench import Bench, Figures

import limbtrack
from limbtrack.tracking import offline
from limbtrack.video.reader import Video


def _core_seconds(work) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def shares(bench: Bench) -> Figures:
    """Stages overlap in a real run, so their calls are recorded there and then repeated alone."""
    video, model = bench.data / "tracking/MOT17-09/video.mp4", limbtrack.Model()
    with (
        mock.patch.object(model.finder, "detect", wraps=model.finder.detect) as detect,
        mock.patch.object(model.reader, "read", wraps=model.reader.read) as read,
        mock.patch.object(offline, "Finished", wraps=offline.Finished) as finish,
    ):
        limbtrack.track(video, model=model)
    stages = {
        "decoding": lambda: all(Video(video)),
        "detector": lambda: [model.finder.detect(*c.args) for c in detect.call_args_list],
        "person network": lambda: [model.reader.read(*c.args) for c in read.call_args_list],
        "stitching and filling": lambda: list(offline.Finished(*finish.call_args.args)),
    }
    seconds = {name: _core_seconds(work) for name, work in stages.items()}
    whole = _core_seconds(lambda: limbtrack.track(video, model=model))
    seconds["matching and the rest"] = whole - sum(seconds.values())
    for name, taken in seconds.items():
        yield name, round(taken / seconds["decoding"], 2)
