"""A large person network on DINOv2, and how the bundled one learns from it. Both need a GPU."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from transformers import Dinov2Model

from limbtrack.core.human import BODY
from limbtrack.core.labels import Visibility
from limbtrack.models import person_codec
from limbtrack.training import loop, losses
from limbtrack.training.layers import Unit
from limbtrack.training.networks import PersonNetwork
from limbtrack.training.person_samples import PersonSample

JOINTS = len(BODY)
SKETCH_WIDTH = 192
_PATCH = 14


class Teacher(nn.Module):
    """Takes the person network's inputs, and gives its maps."""

    def __init__(self, backbone: str, width: int = 192) -> None:
        super().__init__()
        self.backbone = Dinov2Model.from_pretrained(backbone, drop_path_rate=0.1)
        self.backbone.embeddings.requires_grad_(False)
        tokens = self.backbone.config.hidden_size
        self.hint = nn.Linear(person_codec.HINT_CHANNELS, tokens, bias=False)
        nn.init.zeros_(self.hint.weight)
        self.enlarge = nn.Sequential(nn.Conv2d(tokens, 4 * width, 1), nn.PixelShuffle(2))
        self.tower = nn.Sequential(Unit(width, width, 3), Unit(width, width, 3))
        self.head = nn.Conv2d(width, person_codec.channel_count(JOINTS), 1)
        self.register_buffer("mean", torch.tensor([123.675, 116.28, 103.53]))
        self.register_buffer("deviation", torch.tensor([58.395, 57.12, 57.375]))
        # A random projection keeps the distances between tokens, in a quarter of the memory.
        self.register_buffer("sketch", torch.randn(SKETCH_WIDTH, tokens, 1, 1))

    def tokens(self, images: torch.Tensor, hints: torch.Tensor) -> torch.Tensor:
        """Three patches stand for four cells."""
        grid = [side * 3 // 4 for side in hints.shape[2:]]
        pixels = ((images - self.mean) / self.deviation).permute(0, 3, 1, 2)
        extra = self.hint(_resized(hints.to(pixels.dtype), grid).flatten(2).mT * 0.3)
        extra = functional.pad(extra, (0, 0, 1, 0))
        with self.backbone.embeddings.register_forward_hook(lambda _, __, plain: plain + extra):
            found = self.backbone(_resized(pixels, [side * _PATCH for side in grid]))
        return found.last_hidden_state[:, 1:].unflatten(1, grid).permute(0, 3, 1, 2)

    def maps(self, tokens: torch.Tensor) -> torch.Tensor:
        cells = [side * 4 // 3 for side in tokens.shape[2:]]
        return self.head(self.tower(_resized(self.enlarge(tokens), cells)))

    def forward(self, images: torch.Tensor, hints: torch.Tensor) -> torch.Tensor:
        return self.maps(self.tokens(images, hints))


def _resized(maps: torch.Tensor, size: list[int]) -> torch.Tensor:
    with torch.autocast(maps.device.type, enabled=False):
        return functional.interpolate(maps, size, mode="bilinear")


class FineTuner:
    """AdamW, gentler the deeper a layer lies in the backbone."""

    def __init__(self, teacher: Teacher) -> None:
        groups, top = defaultdict(list), teacher.backbone.config.num_hidden_layers
        for name, parameter in teacher.named_parameters():
            layer = re.search(r"\.(\d+)\.", name)
            rate = 1.5e-4 * 0.85 ** (top - int(layer[1]) if layer else 0)
            groups[rate if name.startswith("backbone") else 1e-3].append(parameter)
        self._rates, self._steps = list(groups), 0
        self._adam = torch.optim.AdamW(
            [{"params": group} for group in groups.values()], weight_decay=0.05, fused=True
        )

    def step(self, pace: float) -> None:
        self._steps += 1
        for group, rate in zip(self._adam.param_groups, self._rates, strict=True):
            group["lr"] = rate * pace * min(self._steps / 150, 1)
        self._adam.step()


class Lesson(NamedTuple):
    crops: PersonSample
    maps: torch.Tensor  # the teacher's, of the joints alone
    sketch: torch.Tensor  # its tokens, projected and standardised


@torch.no_grad()
def lessons(
    batches: Iterable[PersonSample], backbone: str, checkpoint: Path, device: torch.device
) -> Iterator[Lesson]:
    teacher = Teacher(backbone)
    loop.restore(teacher, checkpoint)
    teacher.to(device, torch.bfloat16, memory_format=torch.channels_last).eval()
    for batch in batches:
        images, hints = (losses.sent(array, device) for array in losses.person_inputs(batch))
        tokens = teacher.tokens(images, hints)
        sketch = functional.conv2d(tokens, teacher.sketch)
        sketch = functional.batch_norm(sketch, None, None, training=True)
        maps = teacher.maps(tokens)[:, : 4 * JOINTS].contiguous()
        yield Lesson(batch._replace(image=images), maps, sketch)


class Student(nn.Module):
    """A person network that also guesses the teacher's tokens, which say more than labels do."""

    def __init__(self, person: PersonNetwork, width: int = 256) -> None:
        super().__init__()
        self.person = person
        self.guess = nn.Sequential(
            Unit(person.head.in_channels, width, 3), nn.Conv2d(width, SKETCH_WIDTH, 1)
        )

    def forward(self, images: torch.Tensor, hints: torch.Tensor) -> tuple[torch.Tensor, ...]:
        fine, middle, _ = self.person.levels(images, hints)
        return self.person.head(self.person.tower(fine)), self.guess(middle)


def lesson_loss(student: Student, lesson: Lesson, sigmas: np.ndarray) -> losses.Terms:
    crops = lesson.crops
    maps, guess = losses.run(student, *losses.person_inputs(crops))
    maps = maps.float().contiguous()
    terms = losses.person_terms(maps, crops, sigmas)
    own = maps[:, : 3 * JOINTS].flatten(2).unflatten(1, (3, JOINTS))
    taught = lesson.maps.float().flatten(2).unflatten(1, (4, JOINTS))
    log_chances = taught[:, 0].log_softmax(dim=-1)
    chances = log_chances.exp()
    # Where nobody placed a joint, the teacher counts as far as it is sure of one.
    placed = crops.visibility > 0
    sureness = (chances * taught[:, 3]).sum(dim=-1).sigmoid()
    open_to_it = ~placed & np.isfinite(crops.visible_box[:, :1])
    trust = losses.like(maps, placed) + sureness * losses.like(maps, open_to_it)
    trust = trust / trust.sum()
    divergence = (chances * (log_chances - own[:, 0].log_softmax(dim=-1))).sum(dim=-1)
    offset = ((own[:, 1:] - taught[:, 1:3]).abs().sum(dim=1) * chances).sum(dim=-1)
    scores = (chances * maps[:, 3 * JOINTS : 4 * JOINTS].flatten(2)).sum(dim=-1)
    sketch = _resized(lesson.sketch, list(guess.shape[2:]))
    return terms | {
        "location": 0.4 * terms["location"],
        "offset": 0.4 * terms["offset"],
        "taught location": 0.8 * (divergence * trust).sum(),
        "taught offset": 0.8 * (offset * trust).sum(),
        "taught score": 0.2
        * losses.masked_mean(
            losses.binary(scores, sureness), crops.visibility == Visibility.UNKNOWN
        ),
        "tokens": functional.mse_loss(guess.float(), sketch.float()),
    }
