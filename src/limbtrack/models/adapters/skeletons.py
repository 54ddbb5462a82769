"""The skeleton that a joint count stands for. ONNX files seldom name their joints."""

from limbtrack.core import human
from limbtrack.core.skeleton import Skeleton
from limbtrack.formats.joints import skeleton_named, unnamed_skeleton

_SIDES, _FOOT = ("left", "right"), ("toe", "small_toe", "heel")
_HALPE = ["head_top", "neck", "mid_hip", *(f"{side}_{part}" for part in _FOOT for side in _SIDES)]
_WHOLE_BODY = [
    *(f"{side}_{part}" for side in _SIDES for part in _FOOT),
    *(f"face_{index}" for index in range(68)),
    *(f"{side}_hand_{index}" for side in _SIDES for index in range(21)),
]


def skeleton_for(count: int) -> Skeleton:
    for extra in ([], _HALPE, _WHOLE_BODY):
        if count == len(human.COCO) + len(extra):
            return skeleton_named([*human.COCO.joints, *extra])
    return unnamed_skeleton(count, guess=False)
