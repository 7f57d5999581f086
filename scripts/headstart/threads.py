"""Working through many items in threads."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
Made = TypeVar("Made")
AHEAD = 64


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(
    work: Callable[[Item], Made], items: Iterable[Item], threads: int, at_once: int = 1
) -> Iterator[Made]:
    """In order, and only a little ahead of the reader, so that memory stays flat. Handing small
    items over several `at_once` saves the threads from waking each other."""
    waiting, items = deque[Future[list[Made]]](), iter(items)
    with ThreadPoolExecutor(threads) as pool:
        while some := list(islice(items, at_once)):
            waiting.append(pool.submit(list, map(work, some)))
            if len(waiting) > AHEAD:
                yield from waiting.popleft().result()
        for future in waiting:
            yield from future.result()
