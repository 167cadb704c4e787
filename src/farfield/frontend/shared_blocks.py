"""The first blocks that several front-ends have in common, run once and stored without rounding."""

import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from farfield.audio.signal import Signal
from farfield.files import read_record, write_record
from farfield.frontend.chain import Frontend
from farfield.frontend.run import FrontendRun

FORMAT_VERSION = 1
_INDEX, _SAMPLES = "index.json", "samples.f32"


class Opening(Frontend):
    """The first blocks of a front-end. They get the microphones that the whole chain would."""

    whole_needs_geometry: bool
    whole_drops_dead_channels: bool

    @classmethod
    def of(cls, whole: Frontend, count: int) -> Opening:
        return cls.model_construct(  # not checked, as it need not end in a known number of channels
            name="shared blocks",
            channels=whole.channels,
            blocks=whole.blocks[:count],
            whole_needs_geometry=whole.needs_geometry,
            whole_drops_dead_channels=whole.drops_dead_channels,
        )

    @property
    def needs_geometry(self) -> bool:
        return self.whole_needs_geometry

    @property
    def drops_dead_channels(self) -> bool:
        return self.whole_drops_dead_channels


def longest_opening(frontend: Frontend, others: Sequence[Frontend]) -> Opening | None:
    """The most blocks that one of `others` starts with too, if they compute anything and need no turns."""
    for count in range(len(frontend.blocks) - 1, 0, -1):
        opening = Opening.of(frontend, count)
        is_worth_storing = opening.blocks[-1].copies_audio and not opening.needs_activity
        if is_worth_storing and any(len(one.blocks) > count and Opening.of(one, count) == opening for one in others):
            return opening
    return None


class _StoredSignal(Signal):
    def __init__(self, path: Path, num_channels: int, num_samples: int) -> None:
        super().__init__(range(num_channels), num_samples)
        self._path = path

    def _fill(self, out: np.ndarray, start: int, rows: Sequence[int]) -> None:
        width = self.num_channels
        samples = np.fromfile(self._path, "<f4", out.shape[1] * width, offset=4 * start * width)
        out[:] = samples.reshape(-1, width).T[list(rows)]


def store_opening(opening: Opening, run: FrontendRun, folder: Path) -> None:
    """Fill `folder`, which is also the run's place for side outputs."""
    with run.through(opening.blocks) as (audio, context), (folder / _SAMPLES).open("wb") as file:
        for chunk in audio.chunks():
            file.write(np.ascontiguousarray(chunk.T, "<f4").data)
        index = {
            "blocks": len(opening.blocks),
            "shape": (audio.num_channels, audio.num_samples),
            "positions": None if context.positions is None else context.positions.tolist(),
        }
    write_record(folder / _INDEX, FORMAT_VERSION, index)


def _side_outputs(folder: Path) -> Iterable[Path]:
    return (path for path in folder.iterdir() if path.name not in (_INDEX, _SAMPLES) and path.is_file())


def resume(run: FrontendRun, folder: Path, side_dir: Path) -> None:
    """Let a run go on from what `store_opening` left in `folder`."""
    index = read_record(folder / _INDEX, FORMAT_VERSION)
    positions = None if index["positions"] is None else np.array(index["positions"])
    run.skip(index["blocks"], _StoredSignal(folder / _SAMPLES, *index["shape"]), positions)
    for path in _side_outputs(folder):
        shutil.copyfile(path, side_dir / path.name)
