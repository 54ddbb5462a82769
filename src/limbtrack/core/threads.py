"""Running one stage ahead of the next."""

import os
import queue
import threading
from collections.abc import Generator, Iterable
from contextlib import suppress
from typing import Any, TypeVar

Item = TypeVar("Item")
CORES_VARIABLE = "LIMBTRACK_CORES"
_END = object()


def core_count() -> int:
    """The cores that this process may use."""
    if os.environ.get(CORES_VARIABLE, "").isdigit():
        return max(int(os.environ[CORES_VARIABLE]), 1)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def ahead(
    items: Iterable[Item], depth: int, drop_stale: bool = False
) -> Generator[Item, None, None]:
    """`items`, produced on another thread at most `depth` ahead of their consumer.

    With `drop_stale` the producer never waits: the oldest item makes room for the newest.
    """
    ready: queue.Queue[Any] = queue.Queue(depth)
    closed = threading.Event()
    failures: list[BaseException] = []

    def produce() -> None:
        try:
            for item in items:
                if drop_stale and ready.full():
                    with suppress(queue.Empty):
                        ready.get_nowait()
                ready.put(item)
                if closed.is_set():
                    break
        except BaseException as failure:
            failures.append(failure)
        finally:
            if isinstance(items, Generator):
                items.close()
            ready.put(_END)

    threading.Thread(target=produce, daemon=True).start()
    item = None
    try:
        while (item := ready.get()) is not _END:
            yield item
    finally:
        closed.set()
        # The producer must be out of native code before the interpreter may exit.
        with suppress(queue.Empty):
            while item is not _END:
                item = ready.get(timeout=5)
    if failures:
        raise failures[0]
