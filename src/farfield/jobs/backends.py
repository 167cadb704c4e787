"""What runs jobs, and the backend for this machine's cores."""

import multiprocessing
import os
import signal
import threading
from concurrent.futures import Future, ProcessPoolExecutor
from typing import Protocol

from farfield.jobs.worker import Assignment, Outcome, execute


class Backend(Protocol):
    slots: int  # jobs at once

    def threads(self, jobs_at_once: int) -> int: ...

    def start(self, assignments: list[Assignment]) -> list[Future[Outcome]]: ...

    def close(self) -> None:
        """Stop whatever still runs."""


def _follow_parent() -> None:
    """A worker leaves Ctrl-C to its parent, and does not outlive it even after `kill -9`."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


class Local:
    """Workers stay alive between jobs, as loading compiled kernels takes longer than many jobs do.

    Each has an executor to itself: a shared one would fail every running job when one worker is killed.
    """

    def __init__(self, slots: int) -> None:
        self.slots = slots
        self._last_task: dict[ProcessPoolExecutor, Future[Outcome]] = {}

    def threads(self, jobs_at_once: int) -> int:
        return -(-self.slots // jobs_at_once)

    def start(self, assignments: list[Assignment]) -> list[Future[Outcome]]:
        futures = []
        for assignment in assignments:
            idle = (worker for worker, task in self._last_task.items() if task.done() and not task.exception())
            worker = next(idle, None) or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _follow_parent)
            self._last_task[worker] = worker.submit(execute, assignment)
            futures.append(self._last_task[worker])
        return futures

    def close(self) -> None:
        for child in multiprocessing.active_children():
            child.kill()
        for worker in self._last_task:
            worker.shutdown()
