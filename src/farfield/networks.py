"""Small ONNX networks: fetching their files, and running them on one thread."""

from pathlib import Path
from typing import Any

from farfield.errors import InputError


def cached_snapshot(repository: str) -> Path | None:
    """The folder of a repository's files in Hugging Face's cache, if it has one.

    The cache comes first, so that a run needs no network and an update cannot change the model between jobs. It is
    read by its documented layout, as importing the hub's client takes a tenth of the time that a short clip does.
    """
    from huggingface_hub import constants

    folder = Path(constants.HF_HUB_CACHE, f"models--{repository.replace('/', '--')}")
    try:
        return folder / "snapshots" / (folder / "refs/main").read_text().strip()
    except OSError:
        return None


def hub_file(repository: str, remote: str, advice: str) -> Path:
    if (cached := cached_snapshot(repository)) and (cached / remote).is_file():
        return cached / remote
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repository, remote))
    except Exception as error:  # the hub's client passes on those of whichever HTTP library it uses
        address = f"https://huggingface.co/{repository}/resolve/main/{remote}"
        raise InputError(f"could not fetch {address} ({type(error).__name__}). {advice}") from None


def open_network(model: Path | bytes, any_length: bool = False, optimised: bool = True) -> Any:
    """An ONNX Runtime session. With `any_length` it keeps no plan of memory for each length of input.

    Without `optimised` it opens sooner, and runs the graph as it was written.
    """
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = not any_length
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
