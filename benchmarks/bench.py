"""Running our command and the peer as whole processes, and timing them in turn."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import limbtrack
from limbtrack.video.reader import Video

Command = list[object]
Figures = Iterator[tuple[str, object]]


class Cost(NamedTuple):
    seconds: float
    megabytes: float


# A process starts with its parent's peak memory, so a small one in between does the measuring.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def execute(command: Command, **environment: str) -> Cost:
    line = [sys.executable, "-S", "-c", _MEASURE, *map(str, command)]
    done = subprocess.run(line, capture_output=True, text=True, env=os.environ | environment)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return Cost(*map(float, done.stdout.split()))


def ours(*arguments: object) -> Command:
    return [sys.executable, "-m", "limbtrack", *arguments]


def timed(function, *arguments, **options) -> float:
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


@dataclass
class Bench:
    data: Path
    work: Path
    peer_python: Path
    peer_weights: Path
    repeats: int
    hog_python: Path | None = None
    minutes: float = 10  # for each network that an ablation trains

    def __post_init__(self) -> None:
        self.work.mkdir(parents=True, exist_ok=True)

    def race(self, commands: dict[str, Command]) -> dict[str, Cost]:
        """Each command's median cost, with the commands taking turns."""
        rounds = [[execute(command) for command in commands.values()] for _ in range(self.repeats)]
        return {
            name: Cost(*map(statistics.median, zip(*costs, strict=True)))
            for name, costs in zip(commands, zip(*rounds, strict=True), strict=True)
        }

    def peer_model(self, shape: str) -> Path:
        """An export for one HEIGHTxWIDTH, which is the peer's fastest, or for "any"."""
        folder = self.work / f"peer-{shape}"
        if not (folder / "peer.onnx").exists():
            execute(self._peer("export", self.peer_weights, folder, shape))
        return folder

    def peer_model_for(self, video: Path) -> Path:
        shape = next(iter(Video(video))).picture.shape
        return self.peer_model("x".join(str(-(-side * 20 // max(shape)) * 32) for side in shape))

    def peer_track(self, video: Path, stride: int = 1) -> Command:
        return self._peer(
            "track", self.peer_model_for(video), video, self._peer_file(video, stride), stride
        )

    def peer_pose(self, images: Path, output: Path) -> Command:
        return self._peer("pose", self.peer_model("any"), images, output)

    def peer_tracks(self, video: Path, stride: int = 1) -> limbtrack.Tracks:
        if not self._peer_file(video, stride).exists():
            execute(self.peer_track(video, stride))
        return limbtrack.load(self._peer_file(video, stride))

    def _peer_file(self, video: Path, stride: int) -> Path:
        return self.work / f"peer-{video.parent.name}-{video.stem}-{stride}.json"

    def _peer(self, *arguments: object) -> Command:
        return [self.peer_python, Path(__file__).with_name("peer.py"), *arguments]
