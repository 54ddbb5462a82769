"""HOTA, IDF1 and MOTA on boxes or keypoints, computed by TrackEval."""

import contextlib
import io
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from limbtrack.core import geometry
from limbtrack.core.errors import LimbtrackError, import_extra
from limbtrack.core.poses import NO_TRACK, Poses, groups

Similarity = Callable[[Poses, Poses], np.ndarray]
_MATCH = 0.5


class Sequence(NamedTuple):
    """One recording, frame by frame, in the form that TrackEval's metrics take."""

    data: dict[str, Any]
    frames: list[int]
    true_ids: np.ndarray
    found_ids: np.ndarray


def box_similarity(truth: Poses, found: Poses) -> np.ndarray:
    return np.nan_to_num(geometry.iou(truth.boxes[:, None].astype(float), found.boxes))


def prepare(
    truth: Poses,
    found: Poses,
    similarity: Similarity = box_similarity,
    counted: np.ndarray | None = None,
    distractors: np.ndarray | None = None,
) -> Sequence:
    """Only `counted` truth is scored, and results that match `distractors` are excused."""
    counted = np.ones(len(truth), bool) if counted is None else counted
    if (found.track_ids == NO_TRACK).any():
        raise LimbtrackError("the result has no track ids; run `limbtrack link` on it first")
    by_frame = [{int(p.frames[rows[0]]): rows for rows in groups(p.frames)} for p in (truth, found)]
    frames, none = sorted({*by_frame[0], *by_frame[1]}), np.zeros(0, np.intp)
    true_ids, found_ids, scores = [], [], []
    for frame in frames:
        rows, columns = (side.get(frame, none) for side in by_frame)
        score, kept = similarity(truth[rows], found[columns]), np.ones(len(columns), bool)
        if distractors is not None:
            a, b = linear_sum_assignment(score * (score >= _MATCH), maximize=True)
            kept[b[distractors[rows[a]] & (score[a, b] >= _MATCH)]] = False
        true_ids.append(truth.track_ids[rows[counted[rows]]])
        found_ids.append(found.track_ids[columns[kept]])
        scores.append(score[counted[rows]][:, kept])
        if any(len(set(ids[-1].tolist())) < len(ids[-1]) for ids in (true_ids, found_ids)):
            raise LimbtrackError(f"an id appears twice in frame {frame}")
    true_names, found_names = (
        np.unique(np.concatenate([none, *ids])) for ids in (true_ids, found_ids)
    )
    data = {
        "num_timesteps": len(frames), "similarity_scores": scores,
        "num_gt_ids": len(true_names), "num_tracker_ids": len(found_names),
        "num_gt_dets": sum(map(len, true_ids)), "num_tracker_dets": sum(map(len, found_ids)),
        "gt_ids": [np.searchsorted(true_names, ids) for ids in true_ids],
        "tracker_ids": [np.searchsorted(found_names, ids) for ids in found_ids],
    }  # fmt: skip
    return Sequence(data, frames, true_names, found_names)


def score(sequences: list[Sequence], hota: bool = True) -> dict[str, float]:
    """Percentages and counts, pooled over the sequences."""
    with contextlib.redirect_stdout(io.StringIO()):
        metrics = import_extra("trackeval", "eval").metrics
        families = [metrics.CLEAR(), metrics.Identity(), *[metrics.HOTA()] * hota]
    pooled: dict[str, Any] = {}
    for family in families:
        each = {index: family.eval_sequence(one.data) for index, one in enumerate(sequences)}
        pooled |= family.combine_sequences(each)
    shares = [name for name in ("HOTA", "DetA", "AssA", "IDF1", "MOTA") if name in pooled]
    counts = {"switches": "IDSW", "found": "CLR_TP", "missed": "CLR_FN", "false": "CLR_FP"}
    return {
        **{name: round(100 * float(np.mean(pooled[name])), 2) for name in shares},
        **{name: int(pooled[key]) for name, key in counts.items()},
    }


def switches(sequence: Sequence) -> list[dict[str, int]]:
    """Where a true identity's match changes, by the CLEAR rules that TrackEval counts them with."""
    data, found = sequence.data, []
    last, previous = np.full((2, data["num_gt_ids"]), -1)
    steps = zip(
        sequence.frames, data["gt_ids"], data["tracker_ids"], data["similarity_scores"], strict=True
    )
    for frame, true_ids, ids, similarity in steps:
        if not similarity.size:
            continue
        merit = (1000 * (previous[true_ids, None] == ids) + similarity) * (
            similarity >= _MATCH - 1e-15
        )
        rows, columns = linear_sum_assignment(-merit)
        matched = merit[rows, columns] > 0
        bodies, tracks = true_ids[rows[matched]], ids[columns[matched]]
        for body, track in zip(bodies, tracks, strict=True):
            if last[body] not in (-1, track):
                old, new = sequence.found_ids[[last[body], track]].tolist()
                found.append(
                    {
                        "frame": frame,
                        "true_id": int(sequence.true_ids[body]),
                        "from": old,
                        "to": new,
                    }
                )
        previous[:] = -1
        last[bodies] = previous[bodies] = tracks
    return found
