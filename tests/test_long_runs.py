import errno
import os
import shutil
import signal
import subprocess
import sys
import time
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import videos

import limbtrack
from limbtrack import Poses, formats
from limbtrack.batch import jobs, running
from limbtrack.batch.store import FolderStore
from limbtrack.core import human
from limbtrack.metrics import identity
from limbtrack.recording import Recording, Settings
from limbtrack.tracking import chunks, tracklets
from limbtrack.tracking.timeline import Timeline
from limbtrack.video.reader import Bookmark


@pytest.fixture
def small_chunks(monkeypatch):
    """Chunks of 20 frames, and blocks of 40."""
    monkeypatch.setattr(chunks, "KEY_FRAMES_PER_CHUNK", 4)
    monkeypatch.setattr(chunks, "CHUNKS_PER_BLOCK", 2)


@pytest.fixture(scope="module")
def long_clip(scene, tmp_path_factory):
    """One walker going to and fro for six real chunks, at a rate that makes every frame a key."""
    alone = replace(scene, walkers=scene.walkers[:1], pillars=())
    frames = [alone.draw(abs(n % 60 - 30) / 6)[::2, ::2] for n in range(60)]
    # The detector's work goes with the height of a wide picture.
    frames = [np.pad(frame, ((0, 0), (0, 640), (0, 0)), "edge") for frame in frames]
    return videos.write(
        tmp_path_factory.mktemp("long") / "long.mp4", frames * 14, rate=5, options={"g": "40"}
    )


@pytest.fixture(scope="module")
def uninterrupted(long_clip, model):
    tracks = limbtrack.track(long_clip, model=model)
    assert (len(tracks.ids), len(tracks)) == (1, 840)
    (job,) = jobs.plan([long_clip], long_clip.with_suffix(".csv"), None, None)
    tracks.save(job.output)
    return job.output.read_bytes()


@pytest.mark.parametrize("key_frames", [4, 5, 6])
def test_identities_cross_the_seams(
    small_chunks, monkeypatch, key_frames, clip, model, scene, tracked
):
    monkeypatch.setattr(chunks, "KEY_FRAMES_PER_CHUNK", key_frames)
    tracks = limbtrack.track(clip, model=model)
    whole, seamed = (
        identity.score([identity.prepare(scene.truth(), t)]) for t in (tracked, tracks)
    )
    assert len(tracks.ids) == 3 and seamed["IDF1"] > 80
    assert seamed["HOTA"] > whole["HOTA"] - 3
    assert all((np.diff(tracks.track(track).frames) == 1).all() for track in tracks.ids)


def fill_disk_after(monkeypatch, count):
    """Returns the numbers of the chunks that get written."""
    write, written, attempts = FolderStore.__setitem__, [], iter(range(1000))

    def limited(store, number, chunk):
        if next(attempts) == count:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        written.append(number)
        write(store, number, chunk)

    monkeypatch.setattr(FolderStore, "__setitem__", limited)
    return written


def test_a_full_disk_loses_one_chunk_and_changes_no_byte(
    small_chunks, clip, run, tmp_path, monkeypatch
):
    run("track", clip, "-o", "clean.parquet")
    written = fill_disk_after(monkeypatch, 3)
    assert run("track", clip, "-o", "out.parquet").refuses("out.parquet", "No space")
    assert not (tmp_path / "out.parquet").exists()
    assert run("track", clip, "-o", "out.parquet", "--overlay", "out.mp4").status == 0
    assert written == list(range(8))
    assert (tmp_path / "out.parquet").read_bytes() == (tmp_path / "clean.parquet").read_bytes()
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "clean.parquet",
        "out.mp4",
        "out.parquet",
    ]


@pytest.mark.parametrize("change", ["video", "setting"])
def test_a_change_starts_afresh(small_chunks, scene, run, tmp_path, monkeypatch, change):
    replace(scene, seconds=1.2).write(tmp_path / "a.mp4")
    written = fill_disk_after(monkeypatch, 1)
    run("track", "a.mp4", "-o", "out.csv")
    if change == "video":
        replace(scene, seconds=1.2, seed=1).write(tmp_path / "a.mp4")
    assert (
        run("track", "a.mp4", "-o", "out.csv", *["--fps", 26] * (change == "setting")).status == 0
    )
    assert written == [0, 0, 1]


def start_and_wait_for_a_chunk(folder, *arguments):
    process = subprocess.Popen(
        [sys.executable, "-m", "limbtrack", "track", *arguments],
        cwd=folder,
        stderr=subprocess.PIPE,
        text=True,
    )
    while not list(folder.glob(".*.unfinished/*/*.chunk")):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)
    return process


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("interruption", ["SIGINT", "SIGKILL"])
def test_a_killed_run_resumes_to_the_same_bytes(
    long_clip, uninterrupted, run, tmp_path, interruption
):
    process = start_and_wait_for_a_chunk(tmp_path, long_clip, "-o", "out.csv")
    process.send_signal(getattr(signal, interruption))
    assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode in (130, -9) and not (tmp_path / "out.csv").exists()
    assert run("track", long_clip, "-o", "out.csv").status == 0
    assert (tmp_path / "out.csv").read_bytes() == uninterrupted


@pytest.mark.skipif(sys.platform != "linux", reason="finds Ray's workers by their names")
def test_a_cluster_that_loses_a_worker_gives_the_same_tracks(
    long_clip, uninterrupted, tmp_path, monkeypatch
):
    import psutil

    monkeypatch.setenv("LIMBTRACK_CORES", "2")
    process = start_and_wait_for_a_chunk(tmp_path, long_clip, "-o", "out.csv", "--cluster", "local")
    ours = psutil.Process(process.pid).children(recursive=True)
    listening = [
        c.laddr.ip for child in ours for c in child.net_connections() if c.status == "LISTEN"
    ]
    next(child for child in ours if "_track_chunk" in "".join(child.cmdline())).kill()
    assert process.wait(timeout=300) == 0, process.stderr.read()
    assert listening and {address.removeprefix("::ffff:") for address in listening} == {"127.0.0.1"}
    assert (tmp_path / "out.csv").read_bytes() == uninterrupted


def test_spare_cores_take_clips_side_by_side(short_clip, model, tmp_path, monkeypatch):
    monkeypatch.setenv("LIMBTRACK_CORES", "6")
    clips = [shutil.copy(short_clip, tmp_path / name) for name in ("a.mp4", "b.mp4")]
    planned = jobs.plan([*clips, tmp_path / "missing.mp4"], tmp_path / "out", "mot", None)
    outcomes = list(running.run_here(planned, model, Settings(), running.no_bar))
    assert [outcome.summary for outcome in outcomes] == ["3 identities in 15 frames"] * 2 + [""]
    assert "no such file" in outcomes[2].problem


def test_memory_does_not_grow_with_the_length(clip, model, tmp_path):
    def peak(chunk_count):
        store = FolderStore(tmp_path / str(chunk_count), "key")
        for number in range(chunk_count):
            frames = 600 * number + np.arange(601)
            keys, ids = np.meshgrid(frames[::4], np.arange(4))
            boxes = np.array([0, 0, 50, 150]) + 100 * ids.reshape(-1, 1)
            poses = Poses.of(
                human.BODY,
                boxes,
                boxes[:, None, :2],
                0.9,
                0.9,
                ids.ravel(),
                frames=keys.ravel(),
                times=keys.ravel() / 25,
            )
            timeline = Timeline(frames, frames / 25, frames[::4], np.zeros((151, 2)), np.zeros(0))
            ending = chunks.Ending(
                Bookmark(int(frames[-1]), None, None), number == chunk_count - 1, (360, 640), ""
            )
            store[number] = chunks.encode(tracklets.Tracklets(poses, timeline, {}), ending)
        tracemalloc.start()
        formats.save(
            Recording(clip, model, Settings(smooth=0), store, lambda done, total: None),
            tmp_path / "out.parquet",
        )
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(120) < 1.3 * peak(15)
