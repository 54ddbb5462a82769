"""Batches at the pace of a GPU: drawn by several processes, and each used more than once."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset

from limbtrack.core.labels import LabelledImage
from limbtrack.training.pictures import Pictures

Draw = Callable[[np.random.Generator], Iterable[Any]]


class _Batches(IterableDataset):
    def __init__(self, draw: Draw) -> None:
        self._draw = draw

    def __iter__(self) -> Iterator[Any]:
        for batch in self._draw(np.random.default_rng()):
            # The pixels come first in every batch. As a tensor they go by shared memory.
            yield batch._make([torch.from_numpy(batch[0]), *batch[1:]])


def decoded(images: list[LabelledImage]) -> Pictures:
    """Every picture at once, so that forked workers share them."""
    pictures = Pictures()
    with ThreadPoolExecutor() as pool:
        list(pool.map(pictures.__getitem__, images))
    return pictures


def batches(draw: Draw, workers: int) -> Iterable[Any]:
    if not workers:
        return draw(np.random.default_rng())
    return DataLoader(
        _Batches(draw), batch_size=None, num_workers=workers, collate_fn=lambda batch: batch,
        multiprocessing_context="fork",
    )  # fmt: skip


def echoed(fresh: Iterable[Any], uses: int, backlog: int = 300) -> Iterator[Any]:
    """Each batch `uses` times, some hundreds of steps apart, which is nearly as good as new."""
    rng, waiting = np.random.default_rng(), []
    for batch in fresh:
        yield batch
        waiting += [batch] * (uses - 1)
        while len(waiting) > backlog:
            yield waiting.pop(rng.integers(len(waiting)))
