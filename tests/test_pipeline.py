import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import videos
from PIL import Image

import limbtrack
from limbtrack import LimbtrackError, Source
from limbtrack.core import geometry
from limbtrack.metrics import identity


def test_walkers_keep_their_identities_behind_the_pillar(tracked, scene):
    scores = identity.score([identity.prepare(scene.truth(), tracked)])
    assert len(tracked.ids) == 3
    assert scores["IDF1"] > 85
    filled = tracked[tracked.sources == Source.FILLED]
    assert len(filled) and filled.scores.max() <= 0.25
    assert set(tracked.sources.tolist()) == set(Source)


def test_joints_land_on_the_figures(tracked, scene):
    truth, errors = scene.truth(), []
    for frame in range(25):
        true, found = truth.at(frame), tracked.at(frame)
        nearest = geometry.iou(true.boxes[:, None], found.boxes).argmax(axis=1)
        errors.append(
            np.linalg.norm(true.keypoints - found.keypoints[nearest], axis=-1)
            / geometry.body_sizes(true.boxes)[:, None]
        )
    assert np.nanmedian(errors) < 0.025
    assert np.isfinite(errors).mean() > 0.9


def test_the_same_video_gives_the_same_bytes(clip, model, tracked, tmp_path):
    tracked.save(tmp_path / "a.parquet")
    limbtrack.track(clip, model=model).save(tmp_path / "b.parquet")
    assert (tmp_path / "a.parquet").read_bytes() == (tmp_path / "b.parquet").read_bytes()


def test_every_frame_measures_every_frame(short_clip, model):
    tracks = limbtrack.track(short_clip, model=model, every_frame=True)
    assert len(tracks) == 3 * 15
    assert (tracks.sources == Source.DETECTED).all()


def test_a_newcomer_is_found_before_the_next_key_frame(scene, model, tmp_path):
    alone = replace(scene, walkers=scene.walkers[:1])
    frames = [(alone if frame < 9 else scene).draw(frame / 25) for frame in range(40)]
    tracks = limbtrack.track(videos.write(tmp_path / "a.mp4", frames), model=model)
    assert [tracks.track(track).frames[0] for track in tracks.ids] == [0, 9, 9]


def test_a_scene_cut_ends_every_track(scene, model, tmp_path):
    shot = [scene.draw(frame / 25) for frame in range(25)]
    other = [255 - replace(scene, walkers=()).draw(0) for _ in shot]
    for frame, canvas in zip(shot, other, strict=True):
        canvas[100:, :120] = frame[100:, :120]
    tracks = limbtrack.track(videos.write(tmp_path / "a.mp4", shot + other), model=model)
    assert len(tracks.at(35))
    assert not set(tracks.at(15).track_ids) & set(tracks.at(35).track_ids)


def test_a_panning_camera_does_not_break_identities(scene, model, tmp_path):
    shifts = np.round(60 + 60 * np.sin(np.arange(150) / 9)).astype(int)
    frames = [
        np.ascontiguousarray(scene.draw(n / 25)[:, x : x + 520]) for n, x in enumerate(shifts)
    ]
    tracks = limbtrack.track(videos.write(tmp_path / "a.mp4", frames), model=model)
    tracks.boxes[:, ::2] += shifts[tracks.frames, None]
    assert len(tracks.ids) == 3
    assert identity.score([identity.prepare(scene.truth(), tracks)])["IDF1"] > 80


def test_two_trackers_do_not_affect_each_other(scene, model):
    alone, first, second = (limbtrack.Tracker(model) for _ in range(3))
    for time in scene.times[:8]:
        expected = alone.update(scene.draw(time), time)
        second.update(scene.draw(5 - time), time)
        found = first.update(scene.draw(time), time)
        assert found.track_ids.tolist() == [0, 1, 2]
        np.testing.assert_array_equal(found.keypoints, expected.keypoints)
    with pytest.raises(LimbtrackError, match="increase"):
        first.update(scene.draw(0), 0)
    first.reset()
    assert first.update(scene.draw(0), 0).track_ids.tolist() == [0, 1, 2]


def test_stream_yields_every_frame_of_a_file(short_clip, model):
    frames = list(limbtrack.stream(short_clip, model=model))
    assert [poses.frames.tolist() for poses in frames] == [[n] * 3 for n in range(15)]


def test_black_frames_give_a_header_and_nothing_else(run, tmp_path):
    videos.write(tmp_path / "black.mp4", [np.zeros((48, 64, 3), np.uint8)] * 12)
    assert run("track", "black.mp4", "-o", "out.csv", "--overlay", "o.mp4").status == 0
    assert (tmp_path / "out.csv").read_text() == "frame,time,track_id,keypoint,x,y,score,source\n"


def test_one_frame_returns_its_people(scene, model, tmp_path):
    tracks = limbtrack.track(videos.write(tmp_path / "one.mp4", [scene.draw(0)]), model=model)
    assert tracks.to_numpy().shape == (1, 3, 23, 3)


@pytest.mark.parametrize(
    ("contents", "cause"), [(None, "no such file"), (b"", "empty"), (b"words " * 999, "video")]
)
@pytest.mark.parametrize("name", ["bad.mp4", "bad.txt"])
def test_bad_input_gets_one_line_and_keeps_the_old_output(run, tmp_path, name, contents, cause):
    (tmp_path / "out.csv").write_text("old")
    if contents is not None:
        (tmp_path / name).write_bytes(contents)
    assert run("track", name, "-o", "out.csv").refuses(name, cause)
    assert (tmp_path / "out.csv").read_text() == "old"


def test_an_input_is_never_overwritten(run, short_clip, tmp_path):
    shutil.copy(short_clip, "a.mp4")
    (tmp_path / "alias.mp4").symlink_to("a.mp4")
    assert run("track", "a.mp4", "-o", "a.csv", "--overlay", "alias.mp4").refuses("also an input")
    assert run("track", "a.mp4", "-o", "./a.mp4", "--format", "csv").refuses("also an input")
    assert (tmp_path / "a.mp4").read_bytes() == short_clip.read_bytes()


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--device", "cuda", "CUDA"),
        ("--model", "nothing", "no such model"),
        ("--method", "x", "no method"),
        ("--fps", "0", "frame rate"),
    ],
)
def test_impossible_settings_are_refused(run, short_clip, option, value, cause):
    assert run("track", short_clip, "-o", "a.csv", option, value).refuses(cause)


def test_a_folder_keeps_namesakes_apart_survives_a_bad_file_and_skips_what_is_done(
    run, short_clip, tmp_path
):
    for name in ("a/clip.mp4", "b/clip.MP4", "b/clip.mov"):
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(short_clip, tmp_path / "in" / name)
    (tmp_path / "in/a/bad.mp4").write_text("no video")
    first = run("track", "in", "-o", "out")
    assert first.status == 1 and "1 of 4 videos failed" in first.err
    results = sorted((tmp_path / "out").rglob("*.parquet"))
    assert [path.name for path in results] == [
        "clip.parquet",
        "clip.MP4.parquet",
        "clip.mov.parquet",
    ]
    np.testing.assert_array_equal(
        limbtrack.load(results[0]).keypoints, limbtrack.load(results[2]).keypoints
    )
    assert run("track", "in", "-o", "out").out.count("already done") == 3
    assert "already done" not in run("track", "in", "-o", "out", "--smooth", "3").out


def test_pose_writes_finite_coco_results_under_numeric_ids(run, scene, tmp_path):
    (tmp_path / "photos").mkdir()
    Image.fromarray(scene.draw(0)).save("photos/000042.jpg")
    Image.fromarray(scene.draw(0)[:230]).save("photos/legless.PNG")
    assert run("pose", "photos", "-o", "out.json").status == 0
    results = json.loads((tmp_path / "out.json").read_text())
    assert {entry["image_id"] for entry in results} == {42, 1}
    assert np.isfinite([entry["keypoints"] for entry in results]).sum() == 51 * len(results)
    assert len(limbtrack.pose(scene.draw(0))) == 3


def test_the_demo_needs_no_torch_and_opens_no_connection(tmp_path):
    script = """
import sys
def watch(event, arguments):
    assert event not in ("socket.connect", "socket.getaddrinfo", "os.fork", "subprocess.Popen")
sys.addaudithook(watch)
from limbtrack.cli import main
try:
    main()
finally:
    assert not {"torch", "openvino_telemetry"} & set(sys.modules)
"""
    done = subprocess.run(
        [sys.executable, "-c", script, "demo"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "synthetic" in done.stdout and "3 identities" in done.stdout
    assert (tmp_path / "limbtrack-demo/synthetic-overlay.mp4").exists()
