"""Finding GPUs without importing torch where there is none."""

import ctypes
import itertools
import os
import shutil
import subprocess
from functools import cache

from farfield.choices import Device
from farfield.errors import InputError


def visible_gpus() -> list[str]:
    """Their names for CUDA_VISIBLE_DEVICES, found without importing torch."""
    if not shutil.which("nvidia-smi"):
        return []
    if (named := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return list(itertools.takewhile(lambda name: name and not name.startswith("-"), named.split(",")))
    listed = subprocess.run(["nvidia-smi", "--list-gpus"], capture_output=True, text=True).stdout
    return [str(index) for index in range(sum(line.startswith("GPU ") for line in listed.splitlines()))]


def has_nvidia_driver() -> bool:
    try:
        return bool(ctypes.CDLL("libcuda.so.1"))
    except OSError:
        return False


@cache
def kernel_device(device: Device) -> str | None:
    """The torch device to use, or None for the CPU kernels. Without an NVIDIA driver torch is not imported."""
    if device == "cpu":
        return None
    if not has_nvidia_driver():
        obstacle = "no NVIDIA driver was found"
    else:
        import torch

        if torch.cuda.is_available():
            return "cuda"
        obstacle = "torch sees no GPU"
    if device == "cuda":
        raise InputError(f"device 'cuda' was asked for, but {obstacle}")
    return None
