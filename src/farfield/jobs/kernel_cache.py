"""Makes numba's cache of compiled kernels quick to load, and safe for jobs that run side by side and may be killed."""

import fcntl
import inspect
import sys
import threading
from functools import cache
from pathlib import Path
from typing import IO

import numba
from numba.core import event  # its documented Event API
from numba.extending import is_jitted

_COMPILE, _COMPILER_LOCK = "numba:compile", "numba:compiler_lock"


def _remove_outdated_code(folder: Path, source: Path) -> None:
    changed = max(path.stat().st_ctime_ns for path in (source, Path(numba.__file__)))
    for code in folder.glob(f"{source.stem}.*.nbc"):
        if code.stat().st_mtime_ns < changed:
            code.unlink()


class _Guard(threading.local, event.Listener):
    """Holds a lock while numba stores a kernel: from its compilation's end to the release of the compiler's lock."""

    depth = depth_of_storing = 0
    lock: IO[str] | None = None

    def on_start(self, happened: event.Event) -> None:
        self.depth += happened.kind == _COMPILER_LOCK

    def on_end(self, happened: event.Event) -> None:
        if happened.kind == _COMPILER_LOCK:
            self.depth -= 1
            if self.lock and self.depth < self.depth_of_storing:
                self.lock.close()
                self.lock = None
        elif not self.lock and is_jitted(kernel := happened.data["dispatcher"]) and (folder := kernel.stats.cache_path):
            Path(folder).mkdir(parents=True, exist_ok=True)
            self.lock, self.depth_of_storing = Path(folder, "kernels.lock").open("a"), self.depth  # noqa: SIM115
            fcntl.flock(self.lock, fcntl.LOCK_EX)
            _remove_outdated_code(Path(folder), Path(inspect.getfile(kernel.py_func)))


@cache
def guard_kernel_cache() -> None:
    """Numba enters a kernel in its index and only then writes its code, under the lowest free number.

    A kill or a full disk between the two leaves the entry pointing at an older version's code, and two jobs that
    compile for different types or CPUs can take the same number. So older code goes first, and jobs take turns.
    """
    guard = _Guard()
    for kind in (_COMPILE, _COMPILER_LOCK):
        event.register(kind, guard)


@numba.njit(cache=True)
def _first_kernel() -> None:
    pass


def skip_blas_probe() -> None:
    """Numba imports scipy.linalg with its first kernel, only to choose how it would compile `np.convolve`.

    That is a tenth of a short step's time. A kernel that calls BLAS still finds it.
    """
    name = "scipy.linalg.cython_blas"
    if name not in sys.modules:
        sys.modules[name] = None  # type: ignore[assignment]  # makes its import fail
        try:
            _first_kernel()
        finally:
            del sys.modules[name]
