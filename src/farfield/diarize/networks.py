"""ONNX networks, from a file or from Hugging Face's hub."""

from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from farfield.errors import InputError
from farfield.networks import hub_file, open_network

NetworkName = Annotated[str, Field(pattern=r"\.onnx$")]  # a file, or owner/model/path/in/it.onnx


def _file(name: str) -> Path:
    if Path(name).is_file():
        return Path(name)
    parts = name.split("/", 2)
    if len(parts) < 3 or not parts[0].strip("."):
        raise InputError(f"{name}: no such file, and not of the form owner/model/file.onnx, as on Hugging Face")
    advice = f"There is no file {name} either. Without a network, name a copy in a file like conf/diarizer/default.yaml"
    return hub_file("/".join(parts[:2]), parts[2], advice)


@cache
def _load(name: str) -> Any:
    file = _file(name)
    try:
        return open_network(file)
    except Exception as error:  # ONNX Runtime's errors share no other base
        raise InputError(f"{name}: not an ONNX network ({error})") from None


def run_network(name: str, values: Any) -> Any:
    """The first output."""
    network = _load(name)
    try:
        return network.run(None, {network.get_inputs()[0].name: values})[0]
    except Exception as error:
        raise InputError(f"{name}: not a network of the kind that this setting takes ({error})") from None
