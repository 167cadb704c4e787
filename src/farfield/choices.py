"""Names that both settings files and command lines take. A command imports this before it answers `--help`."""

from typing import Literal, get_args

from farfield.errors import InputError

Device = Literal["auto", "cpu", "cuda"]
Norm = Literal["none", "cmn", "cvn", "cmvn"]
Turns = Literal["given", "estimated"]
Decoder = Literal["greedy", "hlg", "k2"]


def checked_device(device: Device) -> Device:
    """A Python caller's `device`, which no parser has seen."""
    if device not in get_args(Device):
        raise InputError(f"unknown device '{device}'; choose from {', '.join(get_args(Device))}")
    return device
