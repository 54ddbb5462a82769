import json
from dataclasses import replace

import numpy as np
import pandas
import pytest
import trackeval
from PIL import Image

import limbtrack
from limbtrack import Poses, Tracks, analysis
from limbtrack.core import human
from limbtrack.core.tracks import VideoInfo
from limbtrack.formats import coco
from limbtrack.metrics.evaluate import evaluate


def swapped_at(tracks, frame):
    return tracks.with_ids(
        np.where(tracks.frames < frame, tracks.track_ids, np.array([1, 0, 2])[tracks.track_ids])
    )


def test_box_scores_are_those_of_trackevals_own_reader(scene, tmp_path):
    rng, truth = np.random.default_rng(0), scene.truth()
    found = swapped_at(truth, 70)[rng.random(len(truth)) > 0.1]
    found.boxes[:] += rng.normal(0, 7, found.boxes.shape)
    found.save(tmp_path / "results/ours/data/walk.txt")
    truth.save(path := tmp_path / "truth/walk/gt/gt.txt")
    kinds = {"1": "1,1,1", "2": "1,1,1", "3": "0,7,1"}  # the third is a look-alike
    rows = [line.split(",") for line in path.read_text().splitlines()]
    path.write_text("".join(",".join([*row[:6], kinds[row[1]]]) + "\n" for row in rows))
    dataset = trackeval.datasets.MotChallenge2DBox({
        "GT_FOLDER": str(tmp_path / "truth"), "TRACKERS_FOLDER": str(tmp_path / "results"),
        "SKIP_SPLIT_FOL": True, "SEQ_INFO": {"walk": 150},
    })  # fmt: skip
    data = dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data("ours", "walk"), "pedestrian")
    report = evaluate(path, tmp_path / "results/ours/data/walk.txt")
    clear = trackeval.metrics.CLEAR().eval_sequence(data)
    assert report["boxes"]["HOTA"] == pytest.approx(
        100 * trackeval.metrics.HOTA().eval_sequence(data)["HOTA"].mean(), abs=0.01
    )
    assert report["boxes"]["MOTA"] == pytest.approx(100 * clear["MOTA"], abs=0.01)
    assert len(report["switches"]) == clear["IDSW"] > 0


def test_joint_scores_count_known_mistakes(scene, run):
    truth = replace(scene, seconds=2).truth()
    truth.save("truth.json", "posetrack")
    found = swapped_at(truth, 20)
    found.keypoints[::3, human.BODY.index("left_wrist")] += 60
    found.scores[::3, human.BODY.index("left_wrist")] = 0.2
    found.save("found.parquet")
    report = json.loads(run("eval", "truth.json", "found.parquet", "--json").out)
    assert report["joints"]["nose"] == {
        "AP": 100,
        "MOTA": pytest.approx(100 - 100 * 2 / 150, abs=0.01),
    }
    assert report["joints"]["left_wrist"]["AP"] == pytest.approx(100 * 2 / 3, abs=0.01)
    assert report["keypoints"]["PCKh"] == pytest.approx(100 - 100 / 3 / 17, abs=0.01)
    assert "frame 20: true id 0 goes from 0 to 1" in run("eval", "truth.json", "found.parquet").out


def test_missing_joints_earn_no_ap(scene, tmp_path):
    photo = Tracks.collect(scene.poses(0), VideoInfo(images=("7.jpg",)))
    people = [{**entry, "id": index + 1} for index, entry in enumerate(coco.results(photo))]
    truth = {
        "images": [{"id": 7, "file_name": "7.jpg"}],
        "annotations": people,
        "categories": [{"id": 1, "keypoints": human.COCO.joints}],
    }
    (tmp_path / "truth.json").write_text(json.dumps(truth))
    assert evaluate(tmp_path / "truth.json", photo)["keypoints"]["AP"] == 100
    assert evaluate(tmp_path / "truth.json", photo.without_joints_below(2))["keypoints"]["AP"] == 0


def test_an_angle_does_not_flip_with_direction():
    leg = human.BODY.indices(["left_hip", "left_knee", "left_ankle"])
    poses = Tracks.collect(Poses.of(human.BODY, np.ones((2, 4))), VideoInfo())
    poses.keypoints[0, leg], poses.keypoints[1, leg] = (
        [[0, 0], [0, 9], [5, 14]],
        [[0, 0], [0, 9], [-5, 14]],
    )
    np.testing.assert_allclose(analysis.angle(poses, "left_knee"), 135)


def test_speed_comes_in_metres_from_a_known_height(scene):
    walker = analysis.select(scene.truth(), largest=1, start=1, end=2)
    assert (walker.ids.tolist(), len(walker)) == ([0], 26)
    np.testing.assert_allclose(analysis.speed(walker, "neck").mean(), 0.48 * 190, rtol=0.04)
    np.testing.assert_allclose(
        analysis.speed(analysis.calibrate(walker, 1.8), "neck").mean(), 0.48 * 1.8, rtol=0.05
    )


def test_fps_replaces_the_time_base(sample, run):
    sample.save("a.parquet")
    run("convert", "a.parquet", "-o", "b.parquet", "--fps", 240, "--id", 7)
    np.testing.assert_allclose(limbtrack.load("b.parquet").times, sample.track(7).frames / 240)


def test_the_pandas_table_is_the_csv(sample, tmp_path):
    sample.save(tmp_path / "a.csv")
    table = analysis.to_pandas(sample).astype({"keypoint": str, "source": str})
    pandas.testing.assert_frame_equal(
        table, pandas.read_csv(tmp_path / "a.csv"), check_dtype=False, atol=0.006
    )


@pytest.mark.parametrize("options", [[], ["--joint", "left_ankle"]])
def test_a_plot_shows_each_track_in_colour(sample, run, options):
    replace(sample, video=replace(sample.video, names={7: r"$\nonsense$"})).save("a.parquet")
    assert run("render", "a.parquet", "-o", "plot.png", *options).status == 0
    assert np.ptp(np.array(Image.open("plot.png"))[..., :3], axis=-1).max() > 100
