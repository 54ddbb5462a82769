"""Spreading chunks of videos over a Ray cluster. Stitching and writing stay on this machine."""

import os
import secrets
import tempfile
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest import mock

from limbtrack.batch.jobs import Job
from limbtrack.batch.running import Bars, Outcome, limit_cores, load_once, run_job
from limbtrack.core.errors import LimbtrackError, import_extra
from limbtrack.core.threads import core_count
from limbtrack.models.manifest import BUNDLED
from limbtrack.models.model import Model
from limbtrack.recording import Settings
from limbtrack.tracking import chunks
from limbtrack.video.reader import Bookmark, Video

_RETRIES = 5


def run_on_cluster(
    address: str, jobs: list[Job], model: Model, settings: Settings, bars: Bars
) -> Iterator[Outcome]:
    with _connection(address) as ray:
        gpus = int(model.device == "cuda")
        remote = ray.remote(num_cpus=1, num_gpus=gpus, max_retries=_RETRIES)(_track_chunk)
        # Every worker has the bundled model, wherever its package is installed.
        shared = None if model.path == BUNDLED else model.path.absolute()

        def submitted() -> Iterator[tuple[Job, int, Bookmark | None, Any]]:
            for job in jobs:
                for number, start in _missing(job, model, settings):
                    task = remote.remote(
                        job.video.absolute(),
                        shared,
                        model.device,
                        model.fingerprint,
                        settings,
                        start,
                    )
                    yield job, number, start, task
                yield job, -1, None, None

        waiting: deque[tuple[Job, int, Bookmark | None, Any]] = deque()
        failures: dict[Job, str] = {}
        tasks = submitted()
        while True:
            depth = 4 * int(ray.cluster_resources().get("CPU", 1))
            while len(waiting) < depth and (entry := next(tasks, None)):
                waiting.append(entry)
            if not waiting:
                return
            job, number, start, task = waiting.popleft()
            if task is None:
                yield (
                    Outcome(job, problem=failures[job])
                    if job in failures
                    else run_job(job, model, settings, bars)
                )
                continue
            try:
                _keep(job.store(model, settings), number, start, ray.get(task))
            except ray.exceptions.RayError as error:
                cause = " ".join(str(getattr(error, "cause", error)).split())
                failures[job] = f"{job.video}: failed on a worker: {cause}"


def _missing(job: Job, model: Model, settings: Settings) -> list[tuple[int, Bookmark | None]]:
    """The chunks still to do, and where each starts. A bad video is left for `run_job` to name."""
    with suppress(LimbtrackError, OSError):
        if not job.is_done(model, settings):
            video, store = Video(job.video, settings.fps), job.store(model, settings)
            index, length = video.index(), chunks.chunk_length(video)
            starts = [
                None,
                *(index.bookmark(number) for number in range(length, len(index) - 1, length)),
            ]
            return [(number, start) for number, start in enumerate(starts) if number not in store]
    return []


def _keep(store: chunks.Store, number: int, start: Bookmark | None, chunk: bytes) -> None:
    """A damaged file's index can be wrong. Chunks that do not follow on are done again here."""
    if number == 0 or (
        number - 1 in store and chunks.read_ending(store[number - 1]).bookmark == start
    ):
        store[number] = chunk


def _track_chunk(
    path: Path,
    model_path: Path | None,
    device: str,
    fingerprint: str,
    settings: Settings,
    start: Bookmark | None,
) -> bytes:
    limit_cores(1)
    model = load_once(model_path, device)
    if model.fingerprint != fingerprint:
        raise LimbtrackError("its model is not this machine's; install the same version on both")
    return next(chunks.track_chunks(settings.stages(model).video, Video(path, settings.fps), start))


@contextmanager
def _connection(address: str) -> Iterator[Any]:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address == "local":
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on any system, this means loopback
        # A token keeps this machine's other users from running code on the cluster.
        os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32))
    ray, quiet = import_extra("ray", "cluster"), {"logging_level": "error", "log_to_driver": False}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        try:
            if address == "local":
                # Without this file in its home, Ray asks cloud metadata servers where it runs,
                # even when its usage reporting is off.
                Path(home, "ray_bootstrap_config.yaml").write_text("{}")
                with mock.patch.dict(os.environ, HOME=home, USERPROFILE=home):
                    ray.init("local", num_cpus=core_count(), include_dashboard=False, **quiet)
            else:
                ray.init(address, **quiet)
        except (ConnectionError, ValueError) as error:
            raise LimbtrackError(f"{address}: no Ray cluster answers there") from error
        try:
            yield ray
        finally:
            ray.shutdown()
