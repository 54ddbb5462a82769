"""Named joints and how they connect."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from limbtrack.core.errors import LimbtrackError

MAX_JOINTS = 256
_RIGHT_FOR_LEFT = {"left": "right", "Left": "Right", "LEFT": "RIGHT", "l": "r", "L": "R"}
_SIDED = re.compile(r"(?i:left|right)|(?<![a-zA-Z])[lrLR](?![a-z])|[a-z][LR](?![a-z])")
_LEFT = re.compile(r"left|Left|LEFT|L|(?<![a-zA-Z])l|l(?![a-z])")


@dataclass(frozen=True)
class Skeleton:
    """Joint names, the limbs between them, and which joints trade places in a mirror."""

    joints: tuple[str, ...]
    edges: tuple[tuple[str, str], ...] = ()
    symmetries: tuple[tuple[str, str], ...] = ()

    def __post_init__(self) -> None:
        # Lists are accepted, but a skeleton is a value: hashable and compared by content.
        object.__setattr__(self, "joints", tuple(self.joints))
        object.__setattr__(self, "edges", tuple((a, b) for a, b in self.edges))
        object.__setattr__(self, "symmetries", tuple((a, b) for a, b in self.symmetries))
        if len(self.joints) > MAX_JOINTS:
            raise LimbtrackError(f"{len(self.joints)} joints; the limit is {MAX_JOINTS}")
        for name in self.joints:
            if not isinstance(name, str) or not name.strip() or min(name) < " ":
                raise LimbtrackError(f"{name!r} cannot be a joint's name")
            if self.joints.count(name) > 1:
                raise LimbtrackError(f"the joint {name!r} is named twice")
        for pair in self.edges + self.symmetries:
            self.indices(pair)

    @staticmethod
    def with_mirrored_names(
        joints: Sequence[str], edges: Sequence[tuple[str, str]] = ()
    ) -> Skeleton:
        """Symmetries come from names such as `left_ear`, `earL`, `l_ear` or `forelegL4`."""
        pairs: dict[str, str] = {}
        for name in joints:
            partner = next((other for other in _right_names(name) if other in joints), None)
            if partner and partner not in pairs.values():
                pairs[name] = partner
        return Skeleton(tuple(joints), tuple(edges), tuple(pairs.items()))

    def __len__(self) -> int:
        return len(self.joints)

    def index(self, name: str) -> int:
        if name not in self.joints:
            raise LimbtrackError(f"no joint is called {name!r}; there are {', '.join(self.joints)}")
        return self.joints.index(name)

    def indices(self, names: Iterable[str]) -> np.ndarray:
        return np.array([self.index(name) for name in names], dtype=np.intp)

    def only(self, joints: Sequence[str]) -> Skeleton:
        """Some of its joints, with the edges and symmetries among them."""
        self.indices(joints)
        edges, symmetries = (
            tuple(pair for pair in pairs if set(pair) <= set(joints))
            for pairs in (self.edges, self.symmetries)
        )
        return Skeleton(tuple(joints), edges, symmetries)

    @property
    def edge_indices(self) -> np.ndarray:
        """(edges, 2) joint indices."""
        return self.indices(name for edge in self.edges for name in edge).reshape(-1, 2)

    @property
    def flip_indices(self) -> np.ndarray:
        """The permutation that turns a pose's joints into its mirror image's."""
        partner = dict(self.symmetries) | {b: a for a, b in self.symmetries}
        return self.indices(partner.get(name, name) for name in self.joints)

    @property
    def unpaired_sides(self) -> list[str]:
        """Joints named as left or right that have no mirror image."""
        paired = {name for pair in self.symmetries for name in pair}
        return [name for name in self.joints if name not in paired and _SIDED.search(name)]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def _right_names(name: str) -> Iterator[str]:
    for match in _LEFT.finditer(name):
        yield name[: match.start()] + _RIGHT_FOR_LEFT[match[0]] + name[match.end() :]
