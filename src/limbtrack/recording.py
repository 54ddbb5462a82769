"""One video's tracks, from its chunks."""

import math
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from limbtrack import methods
from limbtrack.core.errors import LimbtrackError
from limbtrack.core.poses import Poses
from limbtrack.core.tracks import Tracks, check_rate
from limbtrack.grouping.top_down import MIN_JOINT_SCORE
from limbtrack.methods.method import Method
from limbtrack.models.model import Model
from limbtrack.tracking import chunks, offline
from limbtrack.tracking.identities import Rules
from limbtrack.video.reader import Video

Progress = Callable[[int, int], None]  # called with the work done and the work in all


@dataclass(frozen=True)
class Settings:
    method: str = "auto"
    people: int | None = None
    smooth: float = offline.SMOOTHING_HZ
    every_frame: bool = False
    fps: float | None = None

    def __post_init__(self) -> None:
        check_rate(self.fps, "fps")
        methods.check_name(self.method)
        if self.people is not None and self.people < 1:
            raise LimbtrackError(f"the number of people must be at least 1, not {self.people}")
        if not (self.smooth == 0 or (math.isfinite(self.smooth) and self.smooth >= 0.1)):
            raise LimbtrackError(
                f"the smoothing cut-off must be 0 or at least 0.1 Hz, not {self.smooth}"
            )

    def stages(self, model: Model) -> Method:
        return methods.choose(self.method, model, self.people, self.every_frame)


class Recording:
    """Tracks whatever `store` lacks. Iterating gives the tracks a couple of minutes at a time."""

    def __init__(
        self, path: Path, model: Model, settings: Settings, store: chunks.Store, progress: Progress
    ) -> None:
        video, method = Video(path, settings.fps), settings.stages(model)
        chunks.complete(
            store, method.video, video, lambda done: progress(done, max(done, video.frame_count))
        )
        blocks = chunks.Blocks(store, method.skeleton)
        (height, width), count = blocks.endings[0].shape, blocks.endings[-1].bookmark.number + 1
        damage = next((ending.damage for ending in blocks.endings if ending.damage), "")
        self.video = replace(
            video.info, width=width, height=height, frame_count=count, damage=damage
        )
        self._skeleton = method.skeleton
        self._provenance = {"model": model.name, "settings": asdict(settings)}
        rules = Rules(method.doubt, method.carry, settings.people or model.max_bodies)
        self._finished = offline.Finished(blocks, rules, settings.smooth)
        self.identity_count = self._finished.identity_count

    def __iter__(self) -> Iterator[Tracks]:
        for poses in self._finished:
            yield Tracks.collect(
                poses.without_joints_below(MIN_JOINT_SCORE), self.video, self._provenance
            )

    def whole(self) -> Tracks:
        return Tracks.collect(
            Poses.concatenate(self._skeleton, list(self)), self.video, self._provenance
        )
