"""Small ONNX networks: fetching their files, and running them on one thread."""

from pathlib import Path
from typing import Any

from farfield.errors import InputError


def hub_file(repository: str, remote: str, advice: str) -> Path:
    """The cache comes first, so that a run needs no network and an update cannot change the model between jobs."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(repository, remote)
        return Path(cached if isinstance(cached, str) else hf_hub_download(repository, remote))
    except Exception as error:  # the hub's client passes on those of whichever HTTP library it uses
        address = f"https://huggingface.co/{repository}/resolve/main/{remote}"
        raise InputError(f"could not fetch {address} ({type(error).__name__}). {advice}") from None


def open_network(model: Path | bytes, any_length: bool = False) -> Any:
    """An ONNX Runtime session. With `any_length` it keeps no plan of memory for each length of input."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = not any_length
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
