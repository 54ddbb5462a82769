"""The methods that read the parts network."""

import logging
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
import videos

import limbtrack
from limbtrack.core import geometry, human
from limbtrack.grouping import anatomy, deepcut
from limbtrack.methods import METHODS
from limbtrack.methods.arttrack import ArtTrack
from limbtrack.methods.deepcut import DeepCut
from limbtrack.methods.embeddings import Embeddings
from limbtrack.metrics import identity
from limbtrack.models import embedding_space, parts_codec
from limbtrack.models.embedding_space import Embedded
from limbtrack.models.manifest import BUNDLED
from limbtrack.models.parts import Parts
from limbtrack.simulation.ideal import IdealEvidence, IdealReader
from limbtrack.tracking.by_embeddings import Matcher, vote_distances
from limbtrack.video.picture import Picture

OTHERS = METHODS[1:]


@pytest.fixture(scope="module")
def parts(private_cache):
    return Parts.load(BUNDLED)


def ideal(parts, scene, time):
    picture, truth = Picture(scene.draw(time)), scene.poses(time).as_skeleton(human.COCO)
    return picture, truth, IdealEvidence(truth, *parts.fit_for(picture))


@pytest.mark.parametrize("name", OTHERS[:-1])
def test_ideal_maps_decode_to_the_labels(parts, scene, name):
    picture, truth, evidence = ideal(parts, replace(scene, walkers=scene.walkers[1:]), 0.3)
    solve = deepcut.capped_solver(one_body=False)
    stages = {
        "deepcut": DeepCut(parts, solve, "geometric", staged=False),
        "deepercut": DeepCut(parts, solve),
        "arttrack-bu": ArtTrack(parts),
        "arttrack-tdbu": ArtTrack(parts, IdealReader(truth)),
        "embeddings": Embeddings(parts),
    }[name]
    poses = stages.group(stages.detect(picture, evidence), evidence)
    poses, truth = (p[np.argsort(p.boxes[:, 0])] for p in (poses[poses.confidence > 0.5], truth))
    errors = np.linalg.norm(poses.keypoints - truth.keypoints, axis=-1)
    # DeepCut gives one place one label, and seen from the side some joints coincide.
    assert np.percentile(errors, 75 if name == "deepcut" else 100) < 0.5


def test_a_human_is_solved_as_head_and_shoulders_then_arms_then_the_rest():
    roots = human.COCO.indices(["left_shoulder", "right_shoulder"])
    assert anatomy.stages(human.COCO, roots).tolist() == [0] * 7 + [1] * 4 + [2] * 6
    assert anatomy.neighbours(human.COCO, roots).mean() < 0.5


@pytest.fixture(scope="module")
def walk(scene, tmp_path_factory):
    short = replace(scene, seconds=0.8, pillars=())
    short.write(path := tmp_path_factory.mktemp("walk") / "walk.mp4")
    return path, short.truth()


@pytest.mark.parametrize("method", OTHERS)
def test_every_method_tracks_and_poses(method, walk, scene, model):
    tracks = limbtrack.track(walk[0], model=model, method=method)
    scores = identity.score([identity.prepare(walk[1], tracks)], hota=False)
    assert scores["IDF1"] > 70 and scores["switches"] == 0
    poses = limbtrack.pose(scene.draw(0.4), model=model, method=method, people=2)
    assert len(poses) == 2
    assert geometry.iou(poses.boxes[:, None], scene.poses(0.4).boxes).max(axis=1).min() > 0.4


@pytest.mark.parametrize("method", OTHERS)
def test_nobody_and_one_frame_are_ordinary(method, scene, model, tmp_path):
    black = videos.write(tmp_path / "black.mp4", np.zeros((3, 64, 96, 3), np.uint8))
    assert len(limbtrack.track(black, model=model, method=method)) == 0
    assert len(limbtrack.pose(np.zeros((1, 300, 3), np.uint8), model=model, method=method)) == 0
    single = videos.write(tmp_path / "one.mp4", [scene.draw(0.4)])
    assert len(limbtrack.track(single, model=model, method=method)) >= 2


def test_one_person_mode_makes_one_cluster(parts, scene):
    picture, _, evidence = ideal(parts, scene, 0.3)
    stages = DeepCut(parts, deepcut.capped_solver(one_body=True))
    assert len(stages.group(stages.detect(picture, evidence), evidence)) == 1


def test_a_solver_at_its_cap_reports_its_gap(scene, model, monkeypatch, caplog):
    monkeypatch.setattr(deepcut, "MAX_SECONDS", 0.0)
    monkeypatch.setattr(deepcut, "GAP", -1.0)
    with caplog.at_level(logging.WARNING):
        assert len(limbtrack.pose(scene.draw(0.4), model=model, method="deepercut")) == 3
    assert "gap of" in caplog.text


def test_embeddings_work_live_and_the_others_say_that_they_do_not(walk, model):
    frames = list(limbtrack.stream(walk[0], model=model, method="embeddings"))
    assert set(frames[0].track_ids) <= set(frames[-1].track_ids) and len(frames[0]) >= 2
    with pytest.raises(limbtrack.LimbtrackError, match="whole video"):
        limbtrack.Tracker(model, method="arttrack-bu")


def test_a_model_without_a_sound_parts_network_says_so(run, short_clip, tmp_path):
    shutil.copytree(BUNDLED, tmp_path / "plain", ignore=shutil.ignore_patterns("parts.*"))
    outcome = run("track", short_clip, "-o", "a.csv", "--model", "plain", "--method", "deepcut")
    assert outcome.refuses("plain", "--parts")
    shutil.copytree(BUNDLED, tmp_path / "broken")
    for contents in ({"layout": np.zeros(2)}, {"layout": np.array([print], object)}):
        np.savez(tmp_path / "broken/parts.npz", **contents)
        outcome = run(
            "track", short_clip, "-o", "a.csv", "--model", "broken", "--method", "deepcut"
        )
        assert outcome.refuses("parts.npz")


def test_ideal_votes_meet_their_own_body_and_keep_identities_through_a_crossing(parts, scene):
    stages, matcher, previous, names = Embeddings(parts), Matcher(), None, set()
    for time in scene.times[::5]:
        picture, truth, evidence = ideal(parts, replace(scene, pillars=()), time)
        sighting = stages.sight(picture, evidence)
        sure = sighting.poses.confidence > 0.8
        true_ids = truth.track_ids[sighting.poses.similarity(truth, 0.02).argmax(axis=1)]
        names |= set(zip(true_ids[sure], matcher.match(sighting, time)[sure], strict=True))
        if previous is None:
            assert vote_distances(sighting, sighting).diagonal().max() < 0.01
        previous = sighting
    assert len(names) == 3


def test_mean_shift_is_the_same_in_training_and_decoding_and_tightens_clusters():
    rng, scenes = np.random.default_rng(0), np.arange(40) // 20
    tags = np.arange(40) // 10 * 3 + rng.normal(0, 0.2, 40)
    points = Embedded(tags, rng.normal(0, 4, (40, 2)), np.full(40, 100.0))
    mask = torch.tensor(scenes[:, None] == scenes)
    batched = embedding_space.shift(Embedded(*map(torch.tensor, points)), mask)
    first = embedding_space.shift(Embedded(*(column[:20] for column in points)))
    weights = np.exp(
        -3.125
        * (
            (tags[0] - tags[:20]) ** 2
            + ((points.centres[0] - points.centres[:20]) ** 2).sum(1) / 900
        )
    )
    assert first.tags[0] == pytest.approx(np.average(tags[:20], weights=weights))
    assert np.allclose(batched.tags[:20], first.tags) and np.allclose(
        batched.centres[:20], first.centres
    )
    assert first.tags[:10].std() < tags[:10].std() / 2


def test_pooling_equals_torchs_own_sampling():
    features = np.random.default_rng(0).normal(size=(8 * 12, 5))
    box = np.array([[11.0, 7.0, 70.0, 55.0]])
    pooled = parts_codec.pool(features, *parts_codec.taps(box, (3, 2), (64, 96)))
    x, y = np.meshgrid(11 + 59 * np.array([0.25, 0.75]), 7 + 48 * np.array([1, 3, 5]) / 6)
    grid = torch.tensor(np.stack([(x + 0.5) / 48 - 1, (y + 0.5) / 32 - 1], -1))[None]
    maps = torch.tensor(features.T.reshape(1, 5, 8, 12))
    expected = torch.nn.functional.grid_sample(maps, grid, align_corners=False)[0]
    assert np.allclose(pooled[0], expected.permute(1, 2, 0).flatten(), atol=1e-5)
