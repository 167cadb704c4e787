"""A picture of the map over time, with the tracks on it."""

from pathlib import Path

import numpy as np

from farfield.audio import SAMPLE_RATE
from farfield.files import atomic_file
from farfield.localize.tracks import STEP, MapSteps, blur

_MAX_COLUMNS = 1200
_MAX_POINTS = 50_000


class MapPicture:
    """Gathers a map of any length into a fixed number of columns, each the highest of its steps."""

    def __init__(self, num_samples: int) -> None:
        self._seconds, self._steps = num_samples / SAMPLE_RATE, -(-num_samples // STEP)
        self._columns, self._done = np.zeros((0, 0)), 0

    def add(self, piece: MapSteps) -> MapSteps:
        """Take in the next piece, and pass it on."""
        if not self._done:
            self._columns = np.zeros((min(self._steps, _MAX_COLUMNS), piece.mass.shape[1]))
        steps = self._done + np.arange(len(piece.mass))
        np.maximum.at(self._columns, steps * len(self._columns) // self._steps, blur(piece.mass))
        self._done += len(steps)
        return piece

    def save(self, path: Path, times: np.ndarray, azimuths: np.ndarray, numbers: np.ndarray, title: str) -> None:
        """A PNG, with the points coloured by their tracks' `numbers`."""
        from matplotlib.figure import Figure

        figure = Figure(figsize=(13, 5), layout="constrained")
        axes = figure.subplots()
        closed = np.vstack([self._columns.T, self._columns[:, 0]])  # 360 degrees is 0 again
        half = 180 / self._columns.shape[1]
        extent = (0, self._steps * STEP / SAMPLE_RATE, -half, 360 + half)
        # The map stops at mid grey, so that the tracks show on it.
        image = axes.imshow(closed.clip(0, 1), "Greys", vmin=0, vmax=2, origin="lower", aspect="auto", extent=extent)
        bar = figure.colorbar(image, label="probability of a source", pad=0.01)
        bar.ax.set_ylim(0, 1)
        shown = slice(None, None, len(numbers) // _MAX_POINTS + 1)
        colours = np.array(["C0", "C1", "C2", "C3", "C4", "C6", "C9"])
        size = np.clip(3000 / self._steps, 3, 20)
        axes.scatter(times[shown], azimuths[shown], size, colours[numbers[shown] % 7], linewidths=0)
        axes.set(xlim=(0, self._seconds), ylim=(-half, 360 + half), yticks=range(0, 361, 45), xlabel="time (s)")
        axes.set_ylabel("azimuth (degrees, counter-clockwise from +x)")
        axes.set_title(title, loc="left", parse_math=False)
        with atomic_file(path) as temporary:
            figure.savefig(temporary, dpi=110)
