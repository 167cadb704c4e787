"""Parallelism inside one job, for kernels that release the GIL."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from numbers import Integral

from farfield.errors import InputError

LIBRARY_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")  # set to 1 in every command


def usable_cores() -> int:
    """The cores that this process may run on, which under a scheduler or `taskset` is fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


_threads = usable_cores()
_share: Callable[[], int] | None = None
_asked: ContextVar[int | None] = ContextVar("threads", default=None)
_calls, _calls_lock, _after_calls = 0, threading.Lock(), ExitStack()  # of `using_threads`, in all threads


def set_threads(count: int, share: Callable[[], int] | None = None) -> None:
    """How many threads `ordered_map` may use in this process. `share` tells how many of them are free just now."""
    global _threads, _share
    _threads, _share = count, share


def checked_threads(nj: int | None) -> int | None:
    """A Python caller's `nj`, where None leaves the number as it is."""
    if nj is not None and not (isinstance(nj, Integral) and nj >= 1):
        raise InputError(f"nj is a number of threads, 1 or more, not {nj!r}")
    return nj


def limit_torch() -> None:
    """One thread, as the order of torch's sums would follow their number. Torch must have been imported."""
    torch = sys.modules["torch"]
    if _calls and (before := torch.get_num_threads()) > 1:
        _after_calls.callback(torch.set_num_threads, before)
    torch.set_num_threads(1)


@contextmanager
def using_threads(nj: int | None) -> Iterator[None]:
    """For a call from a user's program: `ordered_map` gets `nj` threads, and BLAS and torch one, as in a command.

    The libraries get their threads back when the last such call ends.
    """
    from threadpoolctl import threadpool_limits

    global _calls
    with _calls_lock:
        if not _calls:
            _after_calls.enter_context(threadpool_limits(1, "blas"))
        _calls += 1
    token = _asked.set(nj or _asked.get())
    try:
        if "torch" in sys.modules:
            limit_torch()
        yield
    finally:
        _asked.reset(token)
        with _calls_lock:
            _calls -= 1
            if not _calls:
                _after_calls.close()


def ordered_map[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` on threads. Results come in order, so sums do not follow the thread count, and few are held at once."""
    most = _asked.get() or _threads
    with ThreadPoolExecutor(most) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            if (threads := _share() if _share else most) > 1:
                pending.append(pool.submit(function, item))
            while len(pending) > (threads if threads > 1 else 0):
                yield pending.popleft().result()
            if threads == 1:
                yield function(item)
        while pending:
            yield pending.popleft().result()
