"""Finding the GPUs that torch can use, without importing torch where there is none."""

import ctypes
import itertools
import logging
import os
import shutil
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from farfield.choices import Device
from farfield.errors import InputError

logger = logging.getLogger(__name__)


def has_nvidia_driver() -> bool:
    try:
        return bool(ctypes.CDLL("libcuda.so.1"))
    except OSError:
        return False


def _obstacle(index: int) -> str | None:
    """Why torch cannot use a card. By trial, as `is_available` is also true of one that it has no kernels for."""
    import torch

    with warnings.catch_warnings(record=True) as said:  # an old driver is named in a warning
        warnings.simplefilter("always")
        count = torch.cuda.device_count() if torch.cuda.is_available() else 0
        try:
            if index < count:
                torch.ones(1, device=f"cuda:{index}").add(1).item()
                return None
            reason = f"torch sees {count} GPU(s)" if count else "torch sees no GPU"
        except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
            reason = f"torch {torch.__version__} cannot use GPU {index}: {error}"
    return "; ".join(str(text).strip().partition("\n")[0] for text in (reason, *(one.message for one in said[:1])))


@cache
def choose_gpu(device: Device, index: int | None = None) -> int | None:
    """The card of the rank `index`, or else the first that works; None for the CPU."""
    if device == "cpu":
        return None
    import torch

    obstacles = []
    for card in range(torch.cuda.device_count() or 1) if index is None else [index]:
        if not (obstacle := _obstacle(card)):
            return card
        obstacles.append(obstacle)
    if device == "cuda":
        raise InputError(f"device 'cuda' was asked for, but {obstacles[0]}")
    if index and not _obstacle(0):  # or this rank would be on the CPU, and wait for one that is not
        raise InputError(f"each rank needs a GPU of its own, but {obstacles[0]}")
    if has_nvidia_driver():
        logger.info("Using the CPU, as %s", obstacles[0])
    return None


@cache
def kernel_device(device: Device) -> str | None:
    """The torch device to use, or None for the CPU kernels. Without an NVIDIA driver torch is not imported."""
    if device != "cpu" and has_nvidia_driver():
        return None if (card := choose_gpu(device)) is None else f"cuda:{card}"
    if device == "cuda":
        raise InputError("device 'cuda' was asked for, but no NVIDIA driver was found")
    return None


def _visible_gpus() -> list[str]:
    if not shutil.which("nvidia-smi"):
        return []
    if (named := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return list(itertools.takewhile(lambda name: name and not name.startswith("-"), named.split(",")))
    listed = subprocess.run(["nvidia-smi", "--list-gpus"], capture_output=True, text=True).stdout
    return [str(index) for index in range(sum(line.startswith("GPU ") for line in listed.splitlines()))]


def _obstacle_apart(name: str) -> str | None:
    """What keeps a GPU from use, found in another process so that this one keeps neither torch nor GPU memory."""
    command, environment = [sys.executable, "-P", "-m", __name__], os.environ | {"CUDA_VISIBLE_DEVICES": name}
    trial = subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace")
    return (trial.stderr.strip().rpartition("\n")[2] or "trying it crashed") if trial.returncode else None


def usable_gpus() -> list[str]:
    """The usable GPUs, by their names for CUDA_VISIBLE_DEVICES."""
    names = _visible_gpus()
    with ThreadPoolExecutor() as pool:
        obstacles = dict(zip(names, pool.map(_obstacle_apart, names), strict=True))
    for name in filter(obstacles.get, names):
        logger.warning("GPU %s is left out (%s)", name, obstacles[name])
    return [name for name in names if not obstacles[name]]


if __name__ == "__main__":
    sys.exit(_obstacle(0))
