import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas
import pytest
import sleap_io
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pyarrow import parquet

import limbtrack
from limbtrack import LimbtrackError, Poses, Skeleton, Tracks, formats
from limbtrack.core import human
from limbtrack.core.poses import COLUMNS
from limbtrack.core.tracks import VideoInfo

READABLE = [name for name in formats.SUFFIXES if name != "trc"]
LIMBS = Skeleton(human.COCO.joints[5:])


def saved(tracks, folder, format):
    path = folder / f"tracks{formats.SUFFIXES[format]}"
    tracks.save(path, format)
    return path


def assert_same(a, b):
    assert a.skeleton == b.skeleton
    for column in COLUMNS:
        np.testing.assert_array_equal(getattr(a, column), getattr(b, column))


@pytest.mark.parametrize("format", ["parquet", "npz"])
def test_nothing_is_lost(sample, tmp_path, format):
    sample = replace(
        sample, video=replace(sample.video, names={7: "Ümit"}), provenance={"model": "body"}
    )
    loaded = limbtrack.load(saved(sample, tmp_path, format))
    assert_same(loaded, sample)
    assert (loaded.video, loaded.provenance) == (sample.video, sample.provenance)


@pytest.mark.parametrize("format", READABLE)
def test_frames_ids_and_joints_survive(sample, tmp_path, format):
    loaded = limbtrack.load(saved(sample, tmp_path, format))
    np.testing.assert_array_equal(loaded.frames, sample.frames)
    np.testing.assert_array_equal(loaded.track_ids, sample.track_ids)
    if format == "mot":
        np.testing.assert_allclose(loaded.boxes, sample.boxes, atol=0.011)
    else:
        np.testing.assert_allclose(
            loaded.as_skeleton(LIMBS).keypoints, sample.as_skeleton(LIMBS).keypoints, atol=0.006
        )
        np.testing.assert_allclose(
            loaded.as_skeleton(LIMBS).scores, sample.as_skeleton(LIMBS).scores, atol=0.001
        )


@pytest.mark.parametrize("format", READABLE)
def test_nobody_is_an_ordinary_result(sample, tmp_path, format):
    assert len(limbtrack.load(saved(sample[:0], tmp_path, format))) == 0


@pytest.mark.parametrize("source", READABLE)
def test_every_format_converts_to_every_other(sample, run, tmp_path, source):
    path = saved(sample, tmp_path, source)
    for target, suffix in formats.SUFFIXES.items():
        outcome = run("convert", path, "-o", f"{target}{suffix}", "--format", target, "--fps", 25)
        if source == "mot" and target not in ("parquet", "mot", "coco", "npz"):
            assert outcome.refuses("these are boxes")
        elif target == "trc":
            assert outcome.status == 0
        else:
            assert len(limbtrack.load(f"{target}{suffix}")) == len(sample)


def test_pandas_reads_the_csv(sample, tmp_path):
    table = pandas.read_csv(saved(sample, tmp_path, "csv"))
    assert ",".join(table.columns) == "frame,time,track_id,keypoint,x,y,score,source"
    wrists = table[table.keypoint == "left_wrist"]
    np.testing.assert_allclose(wrists[["x", "y"]], sample.joint("left_wrist"), atol=0.006)
    np.testing.assert_allclose(wrists.time, sample.times)
    assert wrists.source.tolist()[:3] == ["detected", "propagated", "filled"]


def test_pandas_reads_the_deeplabcut_table(sample, tmp_path):
    table = pandas.read_csv(saved(sample, tmp_path, "dlc"), header=[0, 1, 2, 3], index_col=0)
    assert table.columns.names == ["scorer", "individuals", "bodyparts", "coords"]
    assert table.index.tolist() == list(range(10))
    np.testing.assert_allclose(
        table["limbtrack", "id7", "nose", "y"], sample.to_numpy()[:, 1, 0, 1], atol=0.006
    )


def test_sleap_reads_its_file(sample, tmp_path):
    labels = sleap_io.load_slp(saved(sample, tmp_path, "slp"), open_videos=False)
    assert labels.skeletons[0].node_names == list(human.BODY.joints)
    np.testing.assert_allclose(labels.numpy(), sample.to_numpy()[..., :2])


def test_mot_counts_from_one(tmp_path):
    one = Poses.of(Skeleton(()), np.array([[9, 19, 39, 59]]), confidence=0.5, track_ids=0)
    assert (
        saved(Tracks.collect(one, VideoInfo()), tmp_path, "mot").read_text()
        == "1,1,10.00,20.00,30.00,40.00,0.5000,-1,-1,-1\n"
    )


def test_openpose_has_its_own_order_and_a_file_for_every_frame(sample, tmp_path):
    files = sorted(saved(sample, tmp_path, "openpose").iterdir())
    assert [file.name for file in files[::9]] == [
        f"simulation_{n:012d}_keypoints.json" for n in (0, 9)
    ]
    triples = np.reshape(
        json.loads(files[1].read_text())["people"][1]["pose_keypoints_2d"], (25, 3)
    )
    for slot, name in {4: "right_wrist", 13: "left_knee", 19: "left_toe", 24: "right_heel"}.items():
        np.testing.assert_allclose(
            triples[slot, :2], np.nan_to_num(sample.joint(name)[1]), atol=0.006
        )


def test_openpose_never_replaces_a_folder_of_other_things(sample, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(LimbtrackError, match="other things"):
        sample.save(tmp_path, "openpose")


def test_trc_is_in_metres_with_y_up(scene, run):
    scene.truth().save("a.parquet")
    assert (
        run(
            "convert", "a.parquet", "-o", "a.trc", "--largest", 1, "--height", 1.9, "--end", 1
        ).status
        == 0
    )
    lines = [line.split("\t") for line in Path("a.trc").read_text().splitlines()]
    assert lines[2][:5] == ["25", "25", "26", "23", "m"]
    head, heel = (float(lines[6][lines[3].index(name) + 1]) for name in ("head_top", "right_heel"))
    assert head - heel == pytest.approx(1.9, abs=0.1)


@pytest.mark.parametrize("format", ["csv", "mot", "dlc"])
@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t"),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "My results, May\n\n" + text.replace("\n", "\n\n", 6) + ",,,\n",
        lambda text: text.replace("frame,time,track_id", "Frame, Time, TRACK_ID").replace(
            "coords", "Coords"
        ),
    ],
)
def test_a_resaved_table_reads_like_the_clean_one(sample, tmp_path, format, resave):
    path = saved(sample, tmp_path, format)
    clean = limbtrack.load(path)
    path.write_bytes(resave(path.read_text()).encode())
    assert_same(limbtrack.load(path), clean)


@pytest.mark.parametrize("format", ["csv", "dlc"])
def test_names_stay_text_in_a_spreadsheet(tmp_path, format):
    skeleton = Skeleton(("=1+1", '@a,"b" 5%', "plain"))
    poses = Poses.of(skeleton, np.ones((1, 4)), 1, 1, track_ids=0)
    path = saved(Tracks.collect(poses, VideoInfo()), tmp_path, format)
    cells = pandas.read_csv(path, header=None, dtype=str).to_numpy().ravel()
    assert not any(cell.startswith(("=", "@")) for cell in cells)
    assert limbtrack.load(path).skeleton == skeleton


@pytest.mark.parametrize("format", ["npz", "dlc", "trc"])
def test_thousands_of_brief_tracks_are_refused_by_dense_formats(tmp_path, format):
    steps = np.arange(5000)
    brief = Poses.of(
        human.BODY, np.ones((5000, 4)), track_ids=steps, frames=steps, times=steps / 25
    )
    with pytest.raises(LimbtrackError, match="limit"):
        saved(Tracks.collect(brief, VideoInfo()), tmp_path, format)
    assert not list(tmp_path.iterdir())


def test_pickled_arrays_are_never_loaded(tmp_path):
    np.savez(tmp_path / "a.npz", keypoints=np.array([{}], object))
    with pytest.raises(LimbtrackError, match="allow_pickle"):
        limbtrack.load(tmp_path / "a.npz")


@pytest.mark.parametrize("format", ["csv", "mot", "dlc", "coco", "posetrack", "npz", "parquet"])
@settings(
    max_examples=40,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    st.floats(0, 1),
    st.integers(0, 30),
    st.sampled_from([b"", b",", b"\n", b'"', b"-", b"9e99", b"nan", b"\xff", b"[]", b"null"]),
)
def test_a_damaged_file_loads_or_is_refused_by_name(sample, tmp_path, format, where, length, junk):
    path = saved(sample[:2], tmp_path, format)
    contents = bytearray(path.read_bytes())
    start = int(where * len(contents))
    contents[start : start + length] = junk
    path.write_bytes(contents)
    try:
        assert len(limbtrack.load(path)) < 50
    except LimbtrackError as error:
        assert str(error).startswith(str(path)) and "\n" not in str(error)


def test_a_number_too_large_to_store_is_refused_without_a_warning(tmp_path):
    (path := tmp_path / "det.txt").write_text("1,1,9e99,5,10,20,1")
    with pytest.raises(LimbtrackError, match="coordinates beyond"):
        limbtrack.load(path)


@pytest.mark.parametrize("name", ["tracks-v1.parquet", "tracks-v1.npz"])
def test_version_1_opens_whole(name):
    tracks = limbtrack.load(Path(__file__).parent / "stored" / name)
    assert tracks.skeleton == Skeleton(
        ("nose", "left_ear", "right_ear"), (("nose", "left_ear"),), (("left_ear", "right_ear"),)
    )
    assert tracks.video == VideoInfo("mouse.mp4", 640, 480, 25.0, 9, (), "", {4: "Ada"}, 0.001)
    assert tracks.provenance == {"model": "mouse", "settings": {"smooth": 6.0}}
    assert (tracks.frames.tolist(), tracks.times.tolist()) == ([1, 7], [0.04, 0.28])
    assert (tracks.track_ids.tolist(), tracks.sources.tolist()) == ([4, 0], [0, 2])
    assert (tracks.boxes.ravel().tolist(), tracks.confidence.tolist()) == (
        list(range(8)),
        [0.75, 0.25],
    )
    np.testing.assert_array_equal(tracks.keypoints.ravel(), [*range(10), np.nan, np.nan])
    assert tracks.scores.ravel().tolist() == [0.5] * 5 + [0]


def test_a_newer_version_is_refused(sample, tmp_path):
    table = parquet.read_table(path := saved(sample, tmp_path, "parquet"))
    parquet.write_table(table.replace_schema_metadata({"limbtrack": '{"format_version": 2}'}), path)
    with pytest.raises(LimbtrackError, match="newer"):
        limbtrack.load(path)
