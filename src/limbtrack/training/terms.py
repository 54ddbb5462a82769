"""Fitting the logistic terms of the graph methods to what a trained parts network detects."""

from collections.abc import Iterable

import numpy as np

from limbtrack.core import geometry
from limbtrack.grouping import anatomy, arttrack, candidates, embeddings, pair_terms
from limbtrack.grouping.candidates import Candidates
from limbtrack.models.parts import Evidence, Parts
from limbtrack.models.parts_codec import Bodies
from limbtrack.models.stages import MapReader
from limbtrack.tracking import space_time
from limbtrack.training import logistic
from limbtrack.training.parts_samples import Scene
from limbtrack.video.picture import Picture

_RIGHT, _NEAR = 0.13, 0.22  # body sizes from the true joint
_SHRINK = 3.0  # how firmly one pair of types is held to the model of all pairs
_RAW = np.array([1.0, 0.0])
_NOBODY = -1
_COPY_EVERY = 8


def fit_terms(
    parts: Parts, reader: MapReader, pairs: Iterable[tuple[Scene, Scene]]
) -> dict[str, np.ndarray]:
    """`pairs` are two frames each. Only the temporal edges use the second."""
    seen = [
        [(scene, parts.see_view(scene.image, np.eye(2, 3))) for scene in pair] for pair in pairs
    ]
    firsts = [first for first, _ in seen]
    terms = {"layout": _layout([scene.bodies for scene, _ in firsts])}
    peaks = [embeddings.detect(evidence, _RAW)[0] for _, evidence in firsts]
    terms["calibration.heat"] = _calibration(firsts, peaks)
    raw = [candidates.detect(evidence, _RAW) for _, evidence in firsts]
    terms["calibration.scores"] = _calibration(firsts, raw)

    def detect(evidence: Evidence) -> Candidates:
        return candidates.by_offsets(
            evidence, candidates.detect(evidence, terms["calibration.scores"])
        )

    found = [detect(evidence) for _, evidence in firsts]
    for name, describe in pair_terms.FEATURES.items():
        terms[name] = _pair_weights(firsts, found, describe)
    rows, truths = [], []
    for ((first, before), (second, after)), earlier in zip(seen, found, strict=True):
        later = detect(after)
        a, b, features = space_time.temporal_features(before, earlier, after, later)
        one, other = _identities(first, earlier)[a], _identities(second, later)[b]
        judged = (one != _NOBODY) & (other != _NOBODY)
        rows.append(features[judged])
        truths.append((one == other)[judged])
    terms["temporal"] = logistic.fit(np.vstack(rows), np.concatenate(truths))
    conditioned = pair_terms.PairTerms(pair_terms.conditioned, terms["conditioned"])
    return terms | {"person": _person_weights(parts, reader, firsts, found, conditioned)}


def _owners(bodies: Bodies, found: Candidates, reach: float) -> np.ndarray:
    apart = np.linalg.norm(bodies.keypoints[:, found.joints] - found.points, axis=-1)
    apart = np.nan_to_num(apart / bodies.sizes[:, None], nan=np.inf)
    return np.vstack([np.full(len(found.joints), reach), apart]).argmin(axis=0) - 1


def _identities(scene: Scene, found: Candidates) -> np.ndarray:
    return np.append(scene.identities, _NOBODY)[_owners(scene.bodies, found, _NEAR)]


def _layout(bodies: list[Bodies]) -> np.ndarray:
    """(J, 2): the mean pose, in body sizes, from the fullest bodies."""
    poses = np.concatenate(
        [(b.keypoints - b.centres[:, None]) / b.sizes[:, None, None] for b in bodies]
    )
    placed = np.isfinite(poses)
    fullness = placed.sum(axis=(1, 2))
    return geometry.mean_where(poses, placed & (fullness >= np.median(fullness))[:, None, None], 0)


def _calibration(seen: list[tuple[Scene, Evidence]], found: list[Candidates]) -> np.ndarray:
    odds, truths = [], []
    for (scene, _), some in zip(seen, found, strict=True):
        right = _owners(scene.bodies, some, _RIGHT) != _NOBODY
        judged = right | ~scene.unknown[some.cells, some.joints]
        odds.append(some.odds[judged])
        truths.append(right[judged])
    column = np.concatenate(odds)
    return logistic.fit(
        np.column_stack([column, np.ones_like(column)]), np.concatenate(truths), _RAW
    )


def _with_far_copy(
    found: Candidates, owners: np.ndarray, rng: np.random.Generator
) -> tuple[Candidates, np.ndarray]:
    """Labels in which bodies never meet would teach that any two joints belong together."""
    angle, distance = rng.uniform(0, 2 * np.pi), rng.uniform(2, 5) * found.sizes.max(initial=0)
    step = distance * np.array([np.cos(angle), np.sin(angle)])
    copy = found._replace(points=found.points + step, expected=found.expected + step)
    others = np.where(owners == _NOBODY, _NOBODY, owners + owners.max(initial=0) + 1)
    both = found.followed_by(copy)
    order = np.argsort(both.joints, kind="stable")
    return both.pick(order), np.append(owners, others)[order]


def _pair_weights(
    seen: list[tuple[Scene, Evidence]], found: list[Candidates], features: pair_terms.Features
) -> np.ndarray:
    rows, truths, types = [], [], []
    for index, ((scene, _), some) in enumerate(zip(seen, found, strict=True)):
        owners = _owners(scene.bodies, some, _NEAR)
        if index % _COPY_EVERY == 0:
            some, owners = _with_far_copy(some, owners, np.random.default_rng(index))
        first, second = np.nonzero(np.triu((owners != _NOBODY) & (owners != _NOBODY)[:, None], 1))
        rows.append(features(some, first, second).T)
        truths.append(owners[first] == owners[second])
        types.append(some.joints[np.column_stack([first, second])])
    x, y, (a, b) = np.vstack(rows), np.concatenate(truths), np.vstack(types).T
    joints, step = found[0].expected.shape[1], len(x) // 200_000 + 1
    across, within = (logistic.fit(x[rows][::step], y[rows][::step]) for rows in (a != b, a == b))
    weights = np.where(np.eye(joints, dtype=bool)[..., None], within, across)
    for i, j in zip(*np.triu_indices(joints), strict=True):
        own = (a == i) & (b == j)
        weights[i, j] = logistic.fit(x[own], y[own], weights[i, j], _SHRINK)
    return weights


def _person_weights(
    parts: Parts,
    reader: MapReader,
    seen: list[tuple[Scene, Evidence]],
    found: list[Candidates],
    terms: pair_terms.PairTerms,
) -> np.ndarray:
    """(stages, features). Each stage is fitted on what the fitted earlier ones believe."""
    stages, cases = anatomy.stages(parts.skeleton, parts.anchors), []
    for (scene, evidence), some in zip(seen, found, strict=True):
        maps = arttrack.person_maps(
            reader, Picture(scene.image), arttrack.find_people(parts, evidence, some, terms)
        )
        conditioned = arttrack.condition(parts, evidence, some, maps)
        (keypoints, boxes), expected = scene.bodies, conditioned.people.expected
        alike = np.nansum(geometry.joint_similarity(expected[:, None], keypoints, boxes, 0.07), -1)
        meant = np.column_stack([np.ones(len(alike)), alike]).argmax(axis=1) - 1
        truth = meant[:, None] == _owners(scene.bodies, conditioned.found, _RIGHT)
        cases.append((conditioned, truth, meant != _NOBODY, np.zeros(truth.shape)))
    weights = []
    for stage in range(anatomy.STAGES):
        steps = [arttrack.propagate(c, stages, stage, odds, terms) for c, _, _, odds in cases]
        both = list(zip(steps, cases, strict=True))
        x = np.vstack([f[real].reshape(-1, f.shape[-1]) for (_, f), (_, _, real, _) in both])
        y = np.concatenate(
            [truth[real][:, rows].ravel() for (rows, _), (_, truth, real, _) in both]
        )
        weights.append(logistic.fit(x, y))
        for (rows, features), (*_, odds) in both:
            odds[:, rows] = features @ weights[-1]
    return np.array(weights)
