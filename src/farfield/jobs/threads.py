"""Parallelism inside one job, for kernels that release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def usable_cores() -> int:
    """Those that this process may run on, which under a scheduler or `taskset` is fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


_threads = usable_cores()


def set_threads(count: int) -> None:
    """How many threads `ordered_map` may use in this process."""
    global _threads
    _threads = count


def ordered_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` on threads. Results come in order, so sums do not follow the thread count, and few are held at once."""
    if _threads == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(_threads) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > _threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
