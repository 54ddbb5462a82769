from dataclasses import replace

import numpy as np
import pytest
import videos
from scipy import signal

import limbtrack
from limbtrack import Poses, Skeleton, Source
from limbtrack.core import geometry, human
from limbtrack.metrics import identity
from limbtrack.simulation import Scene, Walker
from limbtrack.simulation.figure import Outfit
from limbtrack.tracking import offline, smoothing, tracklets
from limbtrack.tracking.absorbing import absorb
from limbtrack.tracking.identities import Rules
from limbtrack.tracking.sides import repair_sides
from limbtrack.tracking.timeline import Timeline

RED, BLUE = Outfit((210, 40, 40), (200, 190, 160)), Outfit((40, 70, 210), (30, 30, 40))


def detected(truth, seed=0):
    """The bodies that mostly show, jittered, shuffled and without ids."""
    rng = np.random.default_rng(seed)
    seen = truth[truth.scores.mean(axis=1) > 0.6]
    seen = seen[rng.permutation(len(seen))]
    boxes = seen.boxes + rng.normal(0, 1.5, seen.boxes.shape)
    return Poses.of(Skeleton(()), boxes, confidence=0.9, frames=seen.frames, times=seen.times)


@pytest.mark.parametrize("fps", [7, 25, 60])
def test_boxes_alone_survive_the_pillar_at_any_frame_rate(scene, fps):
    truth = replace(scene, fps=fps).truth()
    tracks = limbtrack.link(detected(truth))
    scores = identity.score([identity.prepare(truth, tracks)])
    assert (len(tracks.ids), scores["switches"]) == (3, 0)
    assert scores["IDF1"] > 90
    assert (tracks.sources == Source.FILLED).sum() > fps


@pytest.mark.parametrize("seed", range(5))
def test_no_identity_is_ever_in_two_places(seed):
    rng = np.random.default_rng(seed)
    boxes = geometry.boxes_around(
        rng.uniform(0, 90, (900, 2)), rng.uniform(40, 50, (900, 2)) * [1, 2]
    )
    tracks = limbtrack.link(Poses.of(Skeleton(()), boxes, frames=rng.integers(0, 150, 900)), fps=10)
    assert len(tracks) > 100
    assert len(set(zip(tracks.frames, tracks.track_ids, strict=True))) == len(tracks)


@pytest.mark.parametrize("last_confidence, identities", [(0.5, 1), (0.9, 2)])
def test_a_track_that_fades_after_its_successor_began_is_joined_to_it(last_confidence, identities):
    frames = np.r_[0:53, 50:100]
    astray = np.r_[np.zeros(47), 1:7, np.zeros(50)]
    centres = np.column_stack([2.0 * frames - 6 * astray, np.full(len(frames), 100)])
    poses = Poses.of(
        Skeleton(()), geometry.boxes_around(centres, np.array([40, 100])),
        confidence=np.where(astray > 0, last_confidence, 0.9),
        track_ids=np.repeat([0, 1], [53, 50]), frames=frames, times=frames / 25,
    )  # fmt: skip
    pieces = tracklets.from_detections(poses, policy=None)
    assert len(set(offline.finish(pieces, Rules(doubt=0.3)).track_ids)) == identities


@pytest.mark.parametrize("host_is_hidden", [False, True])
def test_a_piece_on_a_tracks_path_is_absorbed_only_into_a_real_gap(host_is_hidden):
    keys, guest = np.arange(0, 200, 8), np.arange(81, 104)
    host = np.setdiff1d(keys, guest) if host_is_hidden else keys
    frames = np.sort(np.r_[2 * host, 2 * guest + 1])
    frames, piece = np.divmod(frames, 2)
    frames, piece = np.r_[frames, 200:220], np.r_[piece, np.zeros(20, int)]
    poses = Poses.of(Skeleton(()), np.tile([0, 0, 40, 100], (len(frames), 1)), frames=frames)
    timeline = Timeline(keys, keys / 25, keys, np.zeros((len(keys), 2)), np.zeros(0))
    assert absorb(poses, piece, timeline).tolist() == [0, 0 if host_is_hidden else 1]


@pytest.mark.parametrize("turned_back", [False, True])
def test_looks_tell_what_two_walkers_did_behind_a_wall(tmp_path, turned_back):
    """The boxes are the same whether they pass each other or turn back."""

    def meeting(left, right):
        walkers = Walker((120, 330), 190, 0, left, 0.5), Walker((520, 330), 190, np.pi, right, 0.5)
        return Scene(walkers, ((270, 370),), seconds=2)

    first, second = meeting(RED, BLUE), meeting(*(RED, BLUE)[:: 1 if turned_back else -1])
    there = first.truth()
    ids = there.track_ids if turned_back else 1 - there.track_ids
    back = replace(there, frames=99 - there.frames, times=(99 - there.frames) / 25, track_ids=ids)
    truth = Poses.concatenate(human.BODY, [there, back])
    frames = [first.draw(t) for t in first.times] + [second.draw(t) for t in first.times[::-1]]
    tracks = limbtrack.link(detected(truth), video=videos.write(tmp_path / "a.mp4", frames))
    assert identity.score([identity.prepare(truth, tracks)])["switches"] == 0


def test_a_head_count_bridges_a_long_absence_and_leaves_the_bystander_out():
    def standing(x, height, frames):
        box = geometry.boxes_around(np.array([x, 200]), np.array([height / 3, height]))
        return Poses.of(Skeleton(()), np.tile(box, (len(frames), 1)), frames=np.array(frames))

    parts = [
        standing(100, 200, range(50)),
        standing(130, 200, range(150, 200)),
        standing(500, 60, range(40, 160)),
    ]
    found = Poses.concatenate(Skeleton(()), parts)
    assert len(limbtrack.link(found, fps=10).ids) == 3
    tracks = limbtrack.link(found, fps=10, people=1)
    assert tracks.ids.tolist() == [0]
    assert tracks.frames.tolist() == [*range(50), *range(150, 200)]


def test_a_brief_false_detection_is_dropped(scene):
    ghost = Poses.of(
        Skeleton(()),
        np.array([[10, 10, 40, 90]] * 2),
        confidence=0.6,
        frames=np.array([50, 51]),
        times=np.array([2, 2.04]),
    )
    assert (
        len(limbtrack.link(Poses.concatenate(Skeleton(()), [detected(scene.truth()), ghost])).ids)
        == 3
    )


def test_link_asks_for_a_frame_rate_that_it_cannot_know(run, scene, tmp_path):
    limbtrack.Tracks.collect(detected(scene.truth()), scene.truth().video).save("det.txt")
    assert run("link", "det.txt", "-o", "out.txt").refuses("det.txt", "--fps")
    assert "3 identities" in run("link", "det.txt", "-o", "out.txt", "--fps", 25).out
    (tmp_path / "none.txt").write_text("")
    assert run("link", "none.txt", "-o", "out.txt", "--fps", 25).status == 0
    assert (tmp_path / "out.txt").read_text() == ""


def test_the_spline_is_a_butterworth_filter_run_both_ways():
    times, noise = np.arange(2000) / 200, np.random.default_rng(0).normal(size=2000)
    ours = smoothing.spline(times, noise[None, :, None], np.full((1, 2000), 1 / 200), 4.0)[0, :, 0]
    np.testing.assert_allclose(
        ours[200:-200], signal.filtfilt(*signal.butter(2, 4, fs=200), noise)[200:-200], atol=0.01
    )


def smooth(times, track):
    weights = np.gradient(times)[None]
    return smoothing.smooth_joints(times, track[None], weights, np.full(len(times), 200), 6.0)[0]


def test_steady_motion_at_uneven_times_is_left_alone():
    times = np.cumsum(np.random.default_rng(0).uniform(0.005, 0.1, 80))
    line = np.column_stack([300 * times, 50 - 20 * times])
    np.testing.assert_allclose(smooth(times, line), line, atol=0.01)


def test_rest_loses_its_jitter_and_a_swing_keeps_its_peak():
    times = np.arange(360) / 60
    swing = np.column_stack([120 * np.exp(-(((times - 4) / 0.07) ** 2)), 0 * times])
    result = smooth(times, swing + np.random.default_rng(0).normal(0, 1.5, swing.shape))
    assert result[:180].std() < 0.45
    assert result[:, 0].argmax() == 240
    assert result[:, 0].max() > 0.95 * 120


@pytest.mark.parametrize("fps", [25, 60])
def test_a_wrist_that_jumps_away_is_brought_back_and_a_waving_one_is_left(scene, fps):
    frames = np.arange(3 * fps)
    true = np.stack([scene.walkers[0].joints(frame / fps)[:, :2] for frame in frames])
    boxes, (left, right) = geometry.extents(true), human.BODY.indices(["left_wrist", "right_wrist"])
    height = geometry.sizes(boxes)[0, 1]
    true[:, right, 1] += 0.12 * height * np.sin(2 * np.pi * 2.5 * frames / fps)
    given = true.copy()
    given[fps : fps + fps // 8, left, 0] += 0.3 * height
    tracks = limbtrack.link(Poses.of(human.BODY, boxes, given, 0.55, frames=frames), fps=fps)
    error = np.linalg.norm(tracks.keypoints - true, axis=-1)[5:-5] / height
    assert error[:, [left, right]].max() < 0.025


@pytest.mark.parametrize("fps", [6, 30])
def test_swapped_legs_are_repaired_and_crossing_legs_are_not(scene, fps):
    times = np.arange(4 * fps) / fps
    true = np.stack([scene.walkers[0].joints(time)[:, :2] for time in times])
    legs = human.BODY.indices(
        n for n in human.BODY.joints if n.endswith(("knee", "ankle", "heel", "toe"))
    )
    wrong, frame = true.copy(), np.ptp(true[5:-5, legs[2:4], 0], axis=1).argmax() + 5
    wrong[frame, legs] = true[frame, human.BODY.flip_indices[legs]]
    for given in (true, wrong):
        repaired, _ = repair_sides(
            human.BODY, times, given, np.full(true.shape[:2], 0.8), np.full(len(times), 200)
        )
        np.testing.assert_array_equal(repaired, true)
