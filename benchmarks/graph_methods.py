"""The methods that read the parts network: their accuracy, their solvers, and their ablations."""

import json
import statistics
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import accuracy
import numpy as np
from bench import Bench, Figures, timed

import limbtrack
from limbtrack.core import geometry, human
from limbtrack.core.poses import Poses
from limbtrack.core.tracks import Tracks, VideoInfo
from limbtrack.formats import coco
from limbtrack.grouping import deepcut
from limbtrack.methods.arttrack import ArtTrack
from limbtrack.methods.bottom_up import in_view
from limbtrack.methods.deepcut import DeepCut
from limbtrack.methods.embeddings import Embeddings
from limbtrack.methods.method import DOUBTFUL
from limbtrack.models.parts import Parts
from limbtrack.multicut import exact, fast
from limbtrack.simulation.ideal import IdealEvidence, IdealReader
from limbtrack.video.images import read_image
from limbtrack.video.picture import Picture


class Photos:
    """Labelled photos, with a parts network's evidence about each, or the ideal evidence."""

    def __init__(self, folder: Path, parts: Parts, every: int = 1, ideal: bool = False) -> None:
        self.truth = json.loads((folder / "annotations.json").read_bytes())
        images = self.truth["images"] = self.truth["images"][::every]
        by_image = {image["id"]: [] for image in images}
        self.truth["annotations"] = [
            entry for entry in self.truth["annotations"] if entry["image_id"] in by_image
        ]
        for entry in self.truth["annotations"]:
            by_image[entry["image_id"]] += [entry] * (entry["num_keypoints"] > 0)
        self.labels = [_true_poses(entries) for entries in by_image.values()]
        self.pictures = [Picture(read_image(folder / "images" / i["file_name"])) for i in images]
        self.evidence = [
            IdealEvidence(labels, *parts.fit_for(picture)) if ideal else parts.see(picture)
            for labels, picture in zip(self.labels, self.pictures, strict=True)
        ]
        self.ideal = ideal

    def score(self, stages) -> dict:
        """Grouping is timed from the candidates to the poses: pair terms, solver and assembly."""
        found, seconds = [], []
        for frame, (picture, evidence) in enumerate(zip(self.pictures, self.evidence, strict=True)):
            if self.ideal and getattr(stages, "reader", None):
                stages = replace(stages, reader=IdealReader(self.labels[frame]))
            detected, start = stages.detect(picture, evidence), time.thread_time()
            poses = stages.group(detected, evidence)
            seconds.append(time.thread_time() - start)
            found.append(in_view(poses, picture, DOUBTFUL).taken_at(frame, 0))
        video = VideoInfo(images=tuple(image["file_name"] for image in self.truth["images"]))
        tracks = Tracks.collect(Poses.concatenate(human.COCO, found), video)
        ap = accuracy.keypoint_ap(self.truth, coco.results(tracks))["AP"]
        return {"AP": ap, "grouping ms": round(1000 * statistics.median(seconds), 2)}


def _true_poses(entries: list[dict]) -> Poses:
    triples = np.reshape([entry["keypoints"] for entry in entries], (-1, 17, 3))
    boxes = geometry.from_xywh(np.reshape([entry["bbox"] for entry in entries], (-1, 4))) - 0.5
    keypoints = np.where(triples[..., 2:] > 0, triples[..., :2], np.nan)
    return Poses.of(human.COCO, boxes, keypoints, track_ids=np.arange(len(boxes)))


def named(parts: Parts, model: limbtrack.Model, solve=None) -> dict:
    solve = solve or deepcut.capped_solver(one_body=False)
    return {
        "deepcut": DeepCut(parts, solve, "geometric", staged=False),
        "deepercut": DeepCut(parts, solve),
        "arttrack-bu": ArtTrack(parts),
        "arttrack-tdbu": ArtTrack(parts, model.reader),
        "embeddings": Embeddings(parts),
    }


def photos(bench: Bench) -> Figures:
    model, solved = limbtrack.Model(), []
    parts = Parts.load(model.path)

    def recording(problem):
        solved.append(exact.solve(problem, deepcut.GAP, deepcut.MAX_SECONDS))
        return solved[-1]

    real = Photos(bench.data / "people/coco-dev", parts)
    ideal = Photos(bench.data / "people/coco-dev", parts, ideal=True)
    for name, stages in named(parts, model, recording).items():
        solved.clear()
        figures = real.score(stages)
        if solved:
            proved = np.mean([solution.gap <= deepcut.GAP for solution in solved])
            figures["programs proved within 1%"] = round(100 * float(proved), 1)
        yield name, figures | {"AP from ideal maps": ideal.score(stages)["AP"]}
    yield "fast against exact", _solvers(ArtTrack(parts), real)


def _solvers(stages: ArtTrack, photos: Photos) -> dict:
    """On every fourth photo's full graph. The exact solver runs to a gap of zero."""
    rows = []
    for picture, evidence in list(zip(photos.pictures, photos.evidence, strict=True))[::4]:
        problem = stages.graph(stages.detect(picture, evidence)).problem
        start, best = time.perf_counter(), exact.solve(problem, 0, deepcut.MAX_SECONDS)
        slow = time.perf_counter() - start
        quick = min(timed(fast.solve, problem) for _ in range(3))
        rows.append((fast.solve(problem)._replace(bound=best.bound).gap, slow, quick))
    gaps, slow, quick = np.transpose(rows)
    return {
        "mean and worst % over the bound": (100 * np.array([gaps.mean(), gaps.max()]))
        .round(2)
        .tolist(),
        "times as fast, in all": round(slow.sum() / quick.sum()),
        "times as fast, median": round(np.median(slow / quick)),
    }


class _Only(Embeddings):
    """Groups by one of the two embeddings, with the other made constant."""

    def __init__(self, parts: Parts, muted: str) -> None:
        super().__init__(parts)
        object.__setattr__(self, "muted", muted)

    def detect(self, picture, evidence):
        found, points = super().detect(picture, evidence)
        return found, points._replace(**{self.muted: 0 * getattr(points, self.muted)})


def variants(parts: Parts, model: limbtrack.Model) -> Iterator[tuple[str, object]]:
    """The ablations that need no training. Those of DeepCut share the fast solver."""
    cut = partial(DeepCut, parts, fast.solve)
    yield "geometric pair terms, one stage", cut("geometric", staged=False)
    yield "image-conditioned pair terms, one stage", cut(staged=False)
    yield "image-conditioned pair terms, three stages", cut()
    yield "three stages without refinement", cut(refine=False)
    yield "bottom-up, full graph", ArtTrack(parts)
    yield "bottom-up, sparse graph", ArtTrack(parts, sparse=True)
    yield "top-down/bottom-up", ArtTrack(parts, model.reader)
    yield "KE alone", _Only(parts, "centres")
    yield "SIE alone", _Only(parts, "tags")
    yield "KE and SIE", Embeddings(parts)
    yield "KE and SIE, no mean shift in decoding", Embeddings(parts, shifts=0)
