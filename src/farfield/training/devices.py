"""Where a network runs, and in which precision."""

import ctypes
import os

import torch

from farfield.choices import Device
from farfield.jobs.gpus import choose_gpu
from farfield.jobs.threads import limit_torch

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h


def choose_device(name: Device) -> torch.device:
    """The device for a setting. It also limits torch to one thread; use `ordered_map`."""
    limit_torch()
    if (index := choose_gpu(name, int(os.environ["LOCAL_RANK"]) if "LOCAL_RANK" in os.environ else None)) is None:
        return torch.device("cpu")
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


def keep_freed_memory() -> None:
    """Stop glibc from returning each step's tensors to the system; the page faults take a sixth of a CPU's time."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_TRIM_THRESHOLD, 1 << 30)
        mallopt(_M_MMAP_THRESHOLD, 1 << 25)


def has_bfloat16(device: torch.device) -> bool:
    """Whether the device has bfloat16 in hardware; emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def mixed_precision(device: torch.device, precision: str = "auto") -> torch.autocast:
    """A context for the calling thread, in which matrix products are in bfloat16."""
    wanted = has_bfloat16(device) if precision == "auto" else precision == "bfloat16"
    return torch.autocast(device.type, torch.bfloat16, enabled=wanted)
