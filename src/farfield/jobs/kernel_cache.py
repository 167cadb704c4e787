"""Makes numba's cache of compiled kernels quick to load, and safe for jobs that run side by side and may be killed."""

import importlib
import sys
import uuid
from typing import Any


def _save(self: Any, key: Any, data: Any) -> None:
    name = self._data_name(uuid.uuid4().int >> 80)
    self._save_data(name, data)
    self._save_index({**self._load_index(), key: name})


def guard_kernel_cache() -> None:
    """Numba enters a kernel in its index and only then writes it, under the lowest free number.

    A kill or a full disk between the two leaves the entry pointing at an older version's code, and two jobs that
    compile for different types or CPUs can take the same number. Here the code comes first, under a name of its own.
    """
    from numba.core.caching import IndexDataCacheFile

    IndexDataCacheFile.save = _save


def skip_blas_probe() -> None:
    """Numba imports scipy.linalg with its first kernel, only to choose how it would compile `np.convolve`.

    That is a tenth of a short step's time. A kernel that calls BLAS still finds it.
    """
    name = "scipy.linalg.cython_blas"
    if name not in sys.modules:
        sys.modules[name] = None  # type: ignore[assignment]  # makes its import fail
        try:
            importlib.import_module("numba.np.arraymath")
        finally:
            del sys.modules[name]
