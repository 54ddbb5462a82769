"""COCO keypoint AP, computed by pycocotools."""

import contextlib
import io
from pathlib import PurePath
from typing import Any

import numpy as np

from limbtrack.core import human
from limbtrack.core.errors import LimbtrackError, import_extra

_NAMES = ("AP", "AP50", "AP75", "AP_medium", "AP_large", "AR")
_SIGMAS = dict(zip(human.BODY.joints, human.BODY_SIGMAS, strict=True))
DEFAULT_SIGMA = 0.05


def sigmas_for(names: tuple[str, ...]) -> np.ndarray:
    return np.array([_SIGMAS.get(name, DEFAULT_SIGMA) for name in names])


def average_precision(
    truth: dict[str, Any], results: list[dict], sigmas: np.ndarray
) -> dict[str, float]:
    """Results that name their picture are matched by that name, and the rest by image id."""
    ids = {PurePath(image["file_name"]).name: image["id"] for image in truth["images"]}
    by_name = len(ids) == len(truth["images"])
    known, category = (
        {image["id"] for image in truth["images"]},
        truth["annotations"][0]["category_id"],
    )
    for result in results:
        named = ids.get(PurePath(result.get("file_name", "")).name) if by_name else None
        result.update(image_id=result["image_id"] if named is None else named, category_id=category)
        if result["image_id"] not in known:
            raise LimbtrackError(
                f"the result has image {result['image_id']}, which the truth lacks"
            )
        if (
            len(result["keypoints"]) != 3 * len(sigmas)
            or not np.isfinite(result["keypoints"]).all()
        ):
            raise LimbtrackError(f"each result needs {len(sigmas)} joints, all finite")
    if not results:
        return dict.fromkeys(_NAMES, 0.0)
    for entry in truth["annotations"]:
        entry.setdefault("num_keypoints", int(np.count_nonzero(entry["keypoints"][2::3])))
        entry.setdefault("area", 0.53 * entry["bbox"][2] * entry["bbox"][3])
        entry.setdefault("iscrowd", 0)
    with contextlib.redirect_stdout(io.StringIO()):
        reference = import_extra("pycocotools.coco", "eval").COCO()
        reference.dataset = {"info": {}, **truth}
        reference.createIndex()
        evaluator = import_extra("pycocotools.cocoeval", "eval").COCOeval
        run = evaluator(reference, reference.loadRes(results), "keypoints")
        run.params.kpt_oks_sigmas = sigmas
        run.evaluate()
        run.accumulate()
        run.summarize()
    return {
        name: round(100 * float(v), 2) for name, v in zip(_NAMES, run.stats, strict=False) if v >= 0
    }
