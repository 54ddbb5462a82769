"""Doing a list of jobs, so that one bad video fails alone."""

import multiprocessing
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from pathlib import Path
from typing import NamedTuple

from limbtrack import formats
from limbtrack.batch.jobs import Job
from limbtrack.core.errors import LimbtrackError, describe
from limbtrack.core.threads import CORES_VARIABLE, core_count
from limbtrack.models.model import Model
from limbtrack.recording import Progress, Recording, Settings
from limbtrack.render.overlay import write_overlay

Bars = Callable[[str], AbstractContextManager[Progress]]
_CORES_PER_JOB = 3  # about what one video's threads keep busy


class Outcome(NamedTuple):
    job: Job
    summary: str = ""
    problem: str = ""


def no_bar(title: str) -> AbstractContextManager[Progress]:
    return nullcontext(lambda done, total: None)


def run_job(job: Job, model: Model, settings: Settings, bars: Bars = no_bar) -> Outcome:
    """Resume or start one job. Its chunks are kept until all its results are written."""
    try:
        if job.is_done(model, settings):
            return Outcome(job, "already done")
        store = job.store(model, settings)
        with bars(job.video.name) as progress:
            recording = Recording(job.video, model, settings, store, progress)
        formats.save(recording, job.output, job.format)
        if job.overlay:
            with bars(job.overlay.name) as progress:
                write_overlay(recording, job.video, job.overlay, progress)
        damage = recording.video.damage
        if not damage:
            job.mark_done(model, settings)
        store.clear()
    except (LimbtrackError, OSError) as error:
        return Outcome(job, problem=describe(error, job.output))
    summary = f"{recording.identity_count} identities in {recording.video.frame_count} frames"
    return Outcome(
        job, summary, damage and f"{job.video}: damaged: {damage}; the rest is in {job.output}"
    )


def run_here(jobs: list[Job], model: Model, settings: Settings, bars: Bars) -> Iterator[Outcome]:
    """One after another, or side by side where there are cores to spare."""
    workers = min(len(jobs), core_count() // _CORES_PER_JOB) if model.device == "cpu" else 1
    if workers < 2:
        yield from (run_job(job, model, settings, bars) for job in jobs)
        return
    context, cores = multiprocessing.get_context("spawn"), core_count() // workers
    pool = ProcessPoolExecutor(workers, context, limit_cores, (cores,))
    try:
        with bars(f"{len(jobs)} videos") as progress:
            futures = [pool.submit(_run_in_worker, job, model.path, settings) for job in jobs]
            for done, future in enumerate(futures):
                progress(done, len(jobs))
                yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def limit_cores(cores: int) -> None:
    os.environ[CORES_VARIABLE] = str(cores)


load_once = cache(Model)


def _run_in_worker(job: Job, model: Path, settings: Settings) -> Outcome:
    return run_job(job, load_once(model), settings)
