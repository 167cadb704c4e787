"""Several processes that train one model, under `torchrun`."""

import logging
import os
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import torch
from torch import distributed

from farfield.choices import Device
from farfield.errors import InputError
from farfield.training.devices import choose_device
from farfield.training.settings import TrainingSettings


def rank() -> int:
    return int(os.environ.get("RANK", 0))


def world_size() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


@contextmanager
def process_group(device: torch.device) -> Iterator[None]:
    if world_size() == 1:
        yield
        return
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    yield
    distributed.destroy_process_group()


@contextmanager
def own_folder(of_first_rank: AbstractContextManager[Path]) -> Iterator[Path]:
    """The output folder on the first rank, and one to throw away on the others, so that all run the same code."""
    if rank() == 0:
        with of_first_rank as folder:
            yield folder
    else:
        logging.getLogger("farfield").setLevel(logging.ERROR)
        with tempfile.TemporaryDirectory() as name:
            yield Path(tempfile.mkdtemp(dir=name))


def ranks_to_start(settings: TrainingSettings, device: Device) -> int:
    """One for each GPU that a step can keep busy, unless this process is a rank already."""
    if "RANK" in os.environ or choose_device(device).type == "cpu":
        return 1
    visible = torch.cuda.device_count()
    if (settings.gpus or 1) > visible:
        raise InputError(f"the model's settings ask for {settings.gpus} GPUs, but torch sees {visible}")
    return min(settings.gpus or visible, settings.batches_per_step)


def _run_rank(function: Callable[..., None], *arguments: Any) -> None:
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("farfield").setLevel(logging.INFO)
    with own_folder(nullcontext(arguments[-1])) as folder:
        function(*arguments[:-1], folder)


def on_ranks(count: int, function: Callable[..., None], *arguments: Any) -> None:
    """Call a module-level function whose last argument is its output folder, through torchrun if `count` exceeds 1."""
    if count == 1:
        function(*arguments)
        return
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError
    from torch.distributed.launcher.api import LaunchConfig, elastic_launch

    alone = {"rdzv_backend": "c10d", "rdzv_endpoint": "localhost:0", "local_addr": "localhost"}
    config = LaunchConfig(1, 1, count, run_id=uuid.uuid4().hex, max_restarts=0, **alone)  # type: ignore[arg-type]
    try:
        elastic_launch(config, _run_rank)(function, *arguments)
    except ChildFailedError as error:
        message = error.get_first_failure()[1].message
        raise InputError(f"training failed: {message['message'] if isinstance(message, dict) else message}") from None
