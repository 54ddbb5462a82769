import contextlib
import io
import sys
from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch

import limbtrack
from limbtrack import cli
from limbtrack.simulation import crossing

# Tests run side by side, and threads that wait for each other then stall.
torch.set_num_threads(1)


def pytest_collection_modifyitems(items):
    """Training takes as long as all the rest, so one worker starts on it at once."""
    items.sort(key=lambda item: item.path.name != "test_training.py")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def model(private_cache):
    return limbtrack.Model()


@pytest.fixture(scope="session")
def scene():
    return crossing()


@pytest.fixture(scope="session")
def clip(scene, tmp_path_factory):
    path = tmp_path_factory.mktemp("clips") / "crossing.mp4"
    scene.write(path)
    return path


@pytest.fixture(scope="session")
def short_clip(scene, tmp_path_factory):
    path = tmp_path_factory.mktemp("clips") / "short.mp4"
    replace(scene, seconds=0.6).write(path)
    return path


@pytest.fixture(scope="session")
def tracked(clip, model):
    return limbtrack.track(clip, model=model)


@pytest.fixture
def sample(scene):
    """True tracks with a gap, odd ids, missing joints and every source."""
    truth = replace(scene, seconds=0.4).truth()
    truth = truth[~np.isin(truth.frames, [0, 4, 5])]
    truth = truth.with_ids(np.array([2, 7, 40])[truth.track_ids])
    truth.scores[:] = np.random.default_rng(0).uniform(0, 1, truth.scores.shape)
    truth.sources[:] = np.arange(len(truth)) % 3
    return truth.without_joints_below(0.2)


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    def refuses(self, *words):
        return self.status != 0 and self.err.count("\n") == 1 and all(w in self.err for w in words)


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Run the command in this process, inside the test's own folder."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["limbtrack", *map(str, arguments)])
        out, err = io.StringIO(), io.StringIO()
        with (
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
            pytest.raises(SystemExit) as end,
        ):
            cli.main()
        return Outcome(end.value.code or 0, out.getvalue(), err.getvalue())

    return command
