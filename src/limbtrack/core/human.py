"""The human skeletons that the bundled model and the COCO format use."""

import itertools
import re
from collections.abc import Iterable

from limbtrack.core.skeleton import Skeleton

_SIDES = ("left", "right")
_PAIRED = ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
_CHAINS = (("eye", "ear"), ("shoulder", "elbow", "wrist"), ("shoulder", "hip", "knee", "ankle"))


def _both(*parts: str) -> tuple[str, ...]:
    return tuple(f"{side}_{part}" for part in parts for side in _SIDES)


def _across(*parts: str) -> tuple[tuple[str, str], ...]:
    return tuple((f"left_{part}", f"right_{part}") for part in parts)


def _along(*chains: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    links = [link for chain in chains for link in itertools.pairwise(chain)]
    return tuple((f"{side}_{a}", f"{side}_{b}") for a, b in links for side in _SIDES)


COCO = Skeleton(
    joints=("nose", *_both(*_PAIRED)),
    edges=(
        *(("nose", eye) for eye in _both("eye")),
        *_along(*_CHAINS),
        *_across("shoulder", "hip"),
    ),
    symmetries=_across(*_PAIRED),
)

BODY = Skeleton(
    joints=(*COCO.joints, "neck", "head_top", *_both("heel", "toe")),
    edges=(*COCO.edges, ("neck", "head_top"), *_along(("ankle", "heel", "toe", "ankle"))),
    symmetries=(*COCO.symmetries, *_across("heel", "toe")),
)

# How far people's labels of each joint scatter, as a share of the body's size. COCO measured its
# own; the other six take the figure of their nearest kin.
_SIGMA_BY_PART = {
    "nose": 0.026, "eye": 0.025, "ear": 0.035, "shoulder": 0.079, "elbow": 0.072, "wrist": 0.062,
    "hip": 0.107, "knee": 0.087, "ankle": 0.089, "neck": 0.06, "top": 0.06, "heel": 0.08,
    "toe": 0.08,
}  # fmt: skip
BODY_SIGMAS = tuple(_SIGMA_BY_PART[name.split("_")[-1]] for name in BODY.joints)

_ALIASES = {
    "head_bottom": "neck",
    "upper_neck": "neck",
    "left_big_toe": "left_toe",
    "right_big_toe": "right_toe",
}
_BY_LETTERS = {
    name.replace("_", ""): _ALIASES.get(name, name) for name in (*BODY.joints, *_ALIASES)
}


def canonical_name(name: str) -> str:
    """Our name for a human joint, such as `left_wrist` for `LWrist`; any other name as it is."""
    letters = re.sub(r"[ _-]", "", name.lower())
    side = {"l": "left", "r": "right"}.get(letters[:1], "")
    return _BY_LETTERS.get(letters) or _BY_LETTERS.get(side + letters[1:], name)


def is_human(names: Iterable[str]) -> bool:
    """Whether a skeleton has arms and legs under their usual names."""
    return {canonical_name(name) for name in names} >= set(_both("shoulder", "wrist", "knee"))
