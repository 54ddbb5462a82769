"""What the one pipeline asks of a method."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from limbtrack.core.poses import Poses
from limbtrack.core.skeleton import Skeleton
from limbtrack.tracking.tracklets import Advance, Tracklets
from limbtrack.video.picture import Picture
from limbtrack.video.reader import Frame

DOUBTFUL = 0.02  # the least confidence worth reporting, even where AP is measured


@dataclass(frozen=True)
class Method:
    """A choice of evidence, grouping and association. Stitching and filling follow for all."""

    skeleton: Skeleton
    # Each picture's poses, of at least the given confidence.
    photos: Callable[[Iterable[Picture], float], Iterator[Poses]]
    # A run of frames from a fresh start. The result depends on those frames alone.
    video: Callable[[Iterable[Frame], Advance], Tracklets]
    doubt: float  # a pose of this confidence or less is no evidence of a body
    carry: float = 0.0  # seconds that `video` may skip between sightings
    # Starts a function that gives each next frame's tracked poses, where a method can work so.
    live: Callable[[], Callable[[Frame], Poses]] | None = None
