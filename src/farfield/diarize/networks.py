"""ONNX networks, from a file or from Hugging Face's hub."""

from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from farfield.errors import InputError

NetworkName = Annotated[str, Field(pattern=r"\.onnx$")]  # a file, or owner/model/path/in/it.onnx


def _file(name: str) -> str:
    """The cache comes first, so that a run needs no network and an update cannot change the model between jobs."""
    if Path(name).is_file():
        return name
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    parts = name.split("/", 2)
    if len(parts) < 3 or not parts[0].strip("."):
        raise InputError(f"{name}: no such file, and not of the form owner/model/file.onnx, as on Hugging Face")
    repository, remote = "/".join(parts[:2]), parts[2]
    try:
        cached = try_to_load_from_cache(repository, remote)
        return cached if isinstance(cached, str) else hf_hub_download(repository, remote)
    except Exception as error:  # the hub's client passes on those of whichever HTTP library it uses
        raise InputError(
            f"{name}: no such file, and https://huggingface.co/{repository}/resolve/main/{remote} could not be fetched "
            f"({type(error).__name__}). Without a network, name a copy of it in a file like conf/diarizer/default.yaml"
        ) from None


@cache
def _load(name: str) -> Any:
    """A session of one thread."""
    import onnxruntime

    options, file = onnxruntime.SessionOptions(), _file(name)
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    try:
        network = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # its errors share no other base
        raise InputError(f"{name}: not an ONNX network ({error})") from None
    return network


def run_network(name: str, values: Any) -> Any:
    """The first output."""
    network = _load(name)
    try:
        return network.run(None, {network.get_inputs()[0].name: values})[0]
    except Exception as error:
        raise InputError(f"{name}: not a network of the kind that this setting takes ({error})") from None
