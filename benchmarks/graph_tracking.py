"""Tracking with the methods that read the parts network."""

import itertools
from dataclasses import replace
from pathlib import Path

import accuracy
import numpy as np
from bench import Bench, Figures
from graph_methods import named

import limbtrack
from limbtrack.core import geometry, human
from limbtrack.core.matching import best_pairs
from limbtrack.core.poses import Poses, groups
from limbtrack.methods.embeddings import Embeddings
from limbtrack.methods.method import Method
from limbtrack.metrics import identity, joints
from limbtrack.models.parts import Parts
from limbtrack.simulation.ideal import IdealEvidence
from limbtrack.tracking import offline
from limbtrack.tracking.by_embeddings import BOTH, Matcher, Sighting, Weights
from limbtrack.tracking.identities import Rules
from limbtrack.video.picture import Picture
from limbtrack.video.reader import Video


def _frames(folder: Path, step: int):
    return itertools.islice(Video(folder / "video.mp4"), 0, None, step)


def _track(method: Method, folder: Path, step: int = 1) -> Poses:
    return offline.finish(
        method.video(_frames(folder, step), lambda done: None), Rules(method.doubt)
    )


def tracking(bench: Bench) -> Figures:
    model, campus = limbtrack.Model(), bench.data / "tracking/TUD-Campus"
    contenders, clip = named(Parts.load(model.path), model), bench.data / "pose-tracks/crossing"
    for name in ("arttrack-bu", "arttrack-tdbu"):
        contenders[f"{name}, no temporal edges"] = replace(contenders[name], temporal=False)
    for name, stages in contenders.items():
        method = stages.method()
        figures = {
            f"TUD-Campus HOTA, every {step}": accuracy.box_scores(
                {campus: _track(method, campus, step)}, step
            )["HOTA"]
            for step in (1, 3)
        }
        yield name, figures | accuracy.limb_scores({clip: _track(method, clip)})


class _Nearest:
    """Matches each pose to the last of a track, by `similarity`, with the same patience."""

    def __init__(self, similarity, least: float) -> None:
        self._similarity, self._least, self._last, self._count = similarity, least, {}, 0

    def match(self, sighting: Sighting, time: float) -> np.ndarray:
        poses = sighting.poses
        self._last = {track: p for track, p in self._last.items() if p.times[0] >= time - 1}
        known = Poses.concatenate(poses.skeleton, list(self._last.values()))
        # Those seen most lately are served first.
        fresh = np.exp(known.times - time)[:, None]
        rows, columns = best_pairs((self._similarity(known, poses) - self._least) * fresh)
        ids, self._count = self._count + np.arange(len(poses)), self._count + len(poses)
        ids[columns] = np.array(list(self._last), int)[rows]
        self._last |= {track: poses[row].taken_at(0, time) for row, track in enumerate(ids)}
        return ids


def matchers() -> dict:
    return {
        "box overlap": _Nearest(identity.box_similarity, 0.1),
        "keypoint similarity": _Nearest(lambda a, b: a.similarity(b, 0.15), 0.1),
        "HE": Matcher(Weights(2 * BOTH.looks, 0)),
        "TIE": Matcher(Weights(0, 2 * BOTH.votes)),
        "HE and TIE": Matcher(),
    }


def matching(bench: Bench) -> Figures:
    """Identity switches of online matching alone, on one set of poses."""
    stages = Embeddings(Parts.load(limbtrack.Model().path))
    seen = {
        folder: [
            (f._replace(picture=None), stages.sight(f.picture, stages.parts.see(f.picture)))
            for f in _frames(folder, 1)
        ]
        for folder in sorted((bench.data / "tracking").glob("*/"))
    }
    for name in matchers():
        figures = {}
        for step in (1, 5):
            results = {
                folder: _matched(matchers()[name], some[::step]) for folder, some in seen.items()
            }
            scores = accuracy.box_scores(results, step)
            figures[f"every {step}"] = {key: scores[key] for key in ("switches", "IDF1")}
        yield name, figures
    for side in (stages.parts.manifest.side, 1024):
        parts = replace(stages.parts, manifest=replace(stages.parts.manifest, side=side))
        folder = bench.data / "pose-tracks/labels-only"
        yield f"ideal maps of labels-only, at {side} px", _ideal(Embeddings(parts), folder)


def _matched(matcher, sightings: list) -> Poses:
    parts = [
        replace(s.poses, track_ids=matcher.match(s, f.time)).taken_at(f.number, f.time)
        for f, s in sightings
    ]
    return Poses.concatenate(human.COCO, parts)


def _ideal(stages: Embeddings, folder: Path) -> dict:
    sequences = []
    for file in sorted(folder.glob("*.json")):
        truth = limbtrack.load(file, fps=25).as_skeleton(human.COCO)
        truth = truth[np.isfinite(truth.keypoints[..., 0]).sum(axis=1) >= 4]
        truth = replace(
            truth,
            boxes=geometry.padded_extents(truth.keypoints),
            scores=np.isfinite(truth.keypoints[..., 0]) * np.float32(1),
        )
        width, height = np.nanmax(truth.keypoints, axis=(0, 1)).astype(int) + 20
        picture, matcher, found = Picture(np.zeros((height, width), np.uint8)), Matcher(), []
        for here in (truth[rows] for rows in groups(truth.frames)):
            sighting = stages.sight(picture, IdealEvidence(here, *stages.parts.fit_for(picture)))
            ids = matcher.match(sighting, here.frames[0] / 25)
            found.append(replace(sighting.poses, track_ids=ids).taken_at(here.frames[0], 0))
        sequences.append(
            identity.prepare(
                truth, Poses.concatenate(human.COCO, found), joints.keypoint_similarity
            )
        )
    scores = identity.score(sequences, hota=False)
    return {key: scores[key] for key in ("switches", "found", "missed")}
