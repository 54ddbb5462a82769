"""partISM, the gait prior, and its use for hidden legs."""

import itertools
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from limbtrack.core import geometry
from limbtrack.core.human import BODY
from limbtrack.core.poses import NO_TRACK, Poses, Source
from limbtrack.grouping import pictorial
from limbtrack.models import codebook
from limbtrack.tracking import gait, viterbi
from limbtrack.tracking.filling import fill_track
from limbtrack.tracking.timeline import Timeline
from limbtrack.tracking.walk_windows import Field, Window
from limbtrack.video.picture import Picture

sys.path.append(str(Path(__file__).parents[1] / "recipes"))
import fit_gait

LEGS = BODY.indices(
    f"{side}_{part}" for side in ("left", "right") for part in ("knee", "ankle", "toe")
)


def test_the_distance_transform_equals_brute_force():
    values, places = (
        np.random.default_rng(0).normal(0, 3, (6, 20)).astype(np.float32),
        np.arange(20),
    )
    for mean, spread in ((0.0, 1.0), (-3.4, 0.4), (25.0, 5.0)):
        strain = ((places - places[:, None] - mean) / spread) ** 2 / 2
        expected = (values[:, None] - strain).max(axis=-1)
        assert np.allclose(
            pictorial.distance_transform(values, mean, spread).T, expected, atol=1e-3
        )


def test_votes_are_the_sum_over_each_places_window():
    rng = np.random.default_rng(0)
    words, votes = rng.integers(9, size=(20, 22)), rng.normal(size=(9, 3, 5, 2)).astype(np.float32)
    window = words[10 - 2 : 10 + 4, 11 - 4 : 11 + 6]
    expected = sum(votes[word, y // 2, x // 2] for (y, x), word in np.ndenumerate(window)) + 1
    assert np.allclose(codebook.vote(words, votes, np.ones(2))[10, 11], expected, atol=1e-4)


def test_viterbi_equals_brute_force():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        emissions = [rng.normal(size=count) for count in rng.integers(0, 4, 5)]
        steps = [-rng.exponential(0.5, (len(a), len(b))) for a, b in itertools.pairwise(emissions)]

        def merit(first, states, emissions=emissions, steps=steps):
            moves = enumerate(itertools.pairwise(states), first)
            return sum(emissions[t][s] for t, s in enumerate(states, first)) + sum(
                steps[t][m] for t, m in moves
            )

        best = max(
            merit(first, states)
            for first, last in itertools.combinations(range(6), 2)
            for states in itertools.product(*(range(len(e)) for e in emissions[first:last]))
        )
        found, first, states = viterbi.best_path(emissions, steps)
        assert found == pytest.approx(best) == merit(first, states)


def test_a_path_bridges_a_weak_frame_and_drops_a_lone_false_alarm():
    emissions = [np.array([2.0, -3]), np.array([-1.0, 1.5]), np.array([2.0, -3])]
    stay = np.where(np.eye(2), 0, -np.inf)
    ids = viterbi.peel(emissions, [stay] * 2, [np.eye(2, dtype=bool)] * 3, 2.0)
    assert np.array(ids).tolist() == [[0, NO_TRACK]] * 3


def test_the_priors_gradient_matches_finite_differences():
    prior = gait.bundled()
    some = replace(
        prior, **{n: getattr(prior, n)[:24] for n in ("times", "walks", "latents", "poses")}
    )
    unknowns = np.append(np.log(some.kernel), some.latents)
    numeric = approx_fprime(unknowns, lambda u: fit_gait.objective(u, some)[0], 1e-7)
    assert np.allclose(fit_gait.objective(unknowns, some)[1], numeric, rtol=1e-3, atol=1e-2)


def test_the_prior_walks_with_alternating_legs_and_is_unsure_away_from_its_data():
    prior, times = gait.bundled(), np.linspace(0, 1, 20)
    left, right = (
        gait.legs(prior.angles_at(times + shift))[:, leg] for shift, leg in ((0, 2), (0.5, 3))
    )
    assert np.abs(left - right).max() < 0.04 and np.ptp(left[:, 0]) > 0.3
    assert prior.variance_at(prior.latent_at(times)).max() < prior.variance_at(np.full(2, 4.0)) / 10


def test_a_window_follows_its_gradient_and_recovers_a_missing_frame(scene):
    book, times = codebook.bundled(), 0.3 + np.arange(6) / 25
    alone = replace(scene, walkers=scene.walkers[1:2], pillars=())
    pictures = [
        Picture((replace(alone, walkers=()) if t == times[3] else alone).draw(t)) for t in times
    ]
    pyramids = [pictorial.levels(picture, book) for picture in pictures]
    seed = pictorial.detect(pyramids[0], book, -3).pick([0])
    fields = [Field.of(t, np.zeros(2), p, book) for t, p in zip(times, pyramids, strict=True)]
    window = Window(fields, seed, np.zeros(1, int), gait.bundled())
    state = window.start + np.random.default_rng(0).normal(0, 0.003, window.start.shape)
    numeric = approx_fprime(
        state.ravel(), lambda s: window.merits(s.reshape(state.shape))[0].sum(), 1e-8
    )
    assert np.allclose(window.merits(state)[1].ravel(), numeric, rtol=1e-3, atol=1e-2)
    assert geometry.iou(window.solve()[3].boxes, alone.poses(times[3]).boxes) > 0.5


def filled(joints, skeleton=BODY):
    """The track with a gap of 0.7 s, and the mean error of the legs in it."""
    frames = np.arange(len(joints))
    truth = Poses.of(
        skeleton,
        geometry.extents(joints[:, :7]) + np.array([-20, 0, 20, 160]),
        joints,
        0.9,
        frames=frames,
        times=frames / 30,
    )
    timeline = Timeline(frames, frames / 30, frames, np.zeros((len(frames), 2)), np.zeros(0))
    track = fill_track(truth[(frames < 30) | (frames > 50)], timeline, 6.0, 0.0)
    assert (track.sources[30:51] == Source.FILLED).all() and track.scores[30:51].max() <= 0.25
    return np.linalg.norm(track.keypoints - joints, axis=-1)[30:51, LEGS].mean()


@pytest.mark.parametrize("walker", [0, 1])
def test_a_hidden_walkers_legs_keep_walking(scene, walker):
    moving = replace(scene.walkers[walker], speed=0.7)
    joints = np.array([moving.joints(frame / 30)[:, :2] for frame in range(80)])
    nameless = type(BODY)([f"joint {index}" for index in range(len(BODY))])
    assert filled(joints) < filled(joints, nameless) / 2


def test_jumping_legs_are_only_interpolated(scene):
    joints = np.tile(scene.walkers[0].joints(0)[:, :2], (80, 1, 1))
    joints[:, LEGS] += 15 * np.sin(np.arange(80) / 5)[:, None, None]
    plain = replace(
        BODY,
        joints=[name.replace("hip", "pelvis") for name in BODY.joints],
        edges=(),
        symmetries=(),
    )
    assert filled(joints) == pytest.approx(filled(joints, plain), rel=0.02)
