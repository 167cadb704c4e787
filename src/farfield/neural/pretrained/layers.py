"""Where the layers that run on arrays get their weights: from a checkpoint, or from what was converted of one."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Protocol

import numpy as np

from farfield.neural.pretrained.int8 import Int8Linear

Linear = Callable[[np.ndarray], np.ndarray]


class Layers(Protocol):
    def __getitem__(self, name: str) -> np.ndarray:
        """A float32 array."""

    def pair(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """A weight, and the bias of the like name, which is zeros if there is none."""

    def linear(self, name: str, calibrated: bool = True) -> Linear:
        """By its weight's name; also of a convolution of width one. If `calibrated`, its first input is typical."""


def _bias_name(name: str) -> str:
    return name.replace("weight", "bias")


def float_linear(weight: np.ndarray, bias: np.ndarray) -> Linear:
    matrix = weight.reshape(len(weight), -1).T
    return lambda x: x @ matrix + bias


class CheckpointLayers:
    """Reads a checkpoint. `arrays` gathers all that was used of it, in the form that `ConvertedLayers` takes."""

    def __init__(self, folder: Path, int8: bool) -> None:
        self._path, self._int8 = folder / "model.safetensors", int8
        self.arrays: dict[str, np.ndarray] = {}

    def _read(self, name: str, missing: np.ndarray | None = None) -> np.ndarray:
        """The file is opened each time, so that its pages are released. Numpy alone cannot read bfloat16."""
        from safetensors import safe_open

        with safe_open(self._path, "pt") as file:
            if name in file.keys():  # noqa: SIM118
                return file.get_tensor(name).float().numpy().copy()
        if missing is None:
            raise KeyError(name)
        return missing

    def _read_pair(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        weight = self._read(name)
        return weight, self._read(_bias_name(name), np.zeros(len(weight), np.float32))

    def __getitem__(self, name: str) -> np.ndarray:
        return self.arrays.setdefault(name, self._read(name))

    def pair(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        self.arrays[name], self.arrays[_bias_name(name)] = pair = self._read_pair(name)
        return pair

    def _quantise(self, name: str, typical: np.ndarray | None) -> None:
        weight, bias = self._read_pair(name)
        layer = Int8Linear.of(weight.reshape(len(weight), -1), bias, typical)
        self.arrays |= {f"{name}:{field}": array for field, array in layer._asdict().items()}

    def linear(self, name: str, calibrated: bool = True) -> Linear:
        if not self._int8:
            return float_linear(*self._read_pair(name))
        if not calibrated:
            self._quantise(name, None)

        def run(x: np.ndarray) -> np.ndarray:
            if f"{name}:panels" not in self.arrays:
                self._quantise(name, x)
            return ConvertedLayers(self.arrays).linear(name)(x)

        return run


class ConvertedLayers:
    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._arrays = arrays

    def __getitem__(self, name: str) -> np.ndarray:
        return self._arrays[name]

    def pair(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self[name], self[_bias_name(name)]

    def linear(self, name: str, calibrated: bool = True) -> Linear:
        return Int8Linear(*(self[f"{name}:{field}"] for field in Int8Linear._fields)).__call__
