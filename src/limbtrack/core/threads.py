"""Running one stage ahead of the next, or on several items at once."""

import os
import queue
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
CORES_VARIABLE = "LIMBTRACK_CORES"
_END = object()


def core_count() -> int:
    """The cores that this process may use."""
    if os.environ.get(CORES_VARIABLE, "").isdigit():
        return max(int(os.environ[CORES_VARIABLE]), 1)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def side_by_side(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """The results in order. Unlike `Executor.map`, it takes only a few items at a time."""
    with ThreadPoolExecutor(threads) as pool:
        started: deque[Future[Result]] = deque()
        for item in items:
            started.append(pool.submit(work, item))
            if len(started) > 2 * threads:
                yield started.popleft().result()
        yield from (future.result() for future in started)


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
