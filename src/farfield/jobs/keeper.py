"""A worker process and its keeper, which see to it that nothing a job starts outlives the run.

The keeper is the worker's parent and stands outside the run's process group, so it survives a kill of that group. When
the run or the worker ends it kills every process below itself. When the keeper is killed, the worker does the same.
"""

import ctypes
import gc
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import NoReturn

import psutil

_PR_SET_CHILD_SUBREAPER = 36


def _adopt_orphans() -> None:
    """Keep a process below this one though its parent dies, or it starts a session as torchrun's do."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _kill_descendants() -> None:
    found = True
    while found:  # one may start another meanwhile
        found = False
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                found |= process.status() != psutil.STATUS_ZOMBIE
                process.kill()
        time.sleep(0.01 * found)


def _keep(worker: int) -> NoReturn:
    def follow_run() -> None:
        os.read(sys.stdin.fileno(), 1)  # nothing is ever written: it returns when the run closes the pipe, or dies
        _kill_descendants()

    threading.Thread(target=follow_run, daemon=True).start()
    while (ended := os.wait())[0] != worker:
        pass
    _kill_descendants()
    with suppress(ChildProcessError):
        while os.wait():
            pass
    code = os.waitstatus_to_exitcode(ended[1])
    os._exit(code if code >= 0 else 128 - code)


def _follow(keeper: int) -> None:
    def follow_keeper() -> None:
        os.read(keeper, 1)
        _kill_descendants()
        os._exit(1)

    threading.Thread(target=follow_keeper, daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())


def _work(run: Connection, run_group: int) -> NoReturn:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the run to answer
    with suppress(EOFError, OSError):  # the run has ended
        os.setpgid(0, run_group)  # so that Ctrl-Z stops the job too
        sys.path[:] = run.recv()
        gc.set_threshold(100_000)  # imports and numba make many objects and little garbage
        from farfield.jobs.worker import execute

        while True:
            run.send(execute(run.recv()))
            gc.collect(0)
    os._exit(0)


def _run_command(command: list[str], run_group: int) -> NoReturn:
    """The command joins the run's group, so Ctrl-C and Ctrl-Z reach it. This process waits until it has tidied up."""
    signal.signal(signal.SIGTERM, lambda *_: None)
    code = subprocess.Popen(command, process_group=run_group, close_fds=False).wait()
    os._exit(code if code >= 0 else 128 - code)


def main(connection: str, run_group: str, *command: str) -> None:
    """The worker takes jobs from the descriptor `connection` or, if there is a `command`, runs only that."""
    _adopt_orphans()
    keeper, held_by_keeper = os.pipe()
    if worker := os.fork():
        if not command:
            os.close(int(connection))
        _keep(worker)
    os.close(held_by_keeper)
    _adopt_orphans()
    _follow(keeper)
    if command:
        _run_command(list(command), int(run_group))
    os.set_inheritable(int(connection), False)
    _work(Connection(int(connection)), int(run_group))


if __name__ == "__main__":
    main(*sys.argv[1:])
