"""Separation that follows talkers who move."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from farfield.audio.signal import Signal
from farfield.frontend import post_filter
from farfield.frontend.block import Context
from farfield.frontend.calibration import Calibration, calibrate
from farfield.frontend.guided import GuidedSeparator, Piece, Separate, Window
from farfield.frontend.kernels.frames import TINY
from farfield.frontend.kernels.moving_beamformer import moving_beamformer
from farfield.frontend.kernels.shares import Shares, guided_shares
from farfield.frontend.talker_track import follow_talker
from farfield.jobs.gpus import kernel_device

_MOST_GAIN = 100  # of a channel's amplitude
_SECONDS_WITHOUT = 3  # of a window without the talker, for the post-filter to work at full strength


def _doubt(window: Window, piece: Piece, enough: int) -> float:
    """From 0 to 1. The mixture tells a talker from all else by the frames without them; lacking those, it guesses."""
    return max(1 - np.count_nonzero(~window.activity[piece.target.source]) / enough, 0)


def _at_one_level(spectrum: np.ndarray, used: np.ndarray) -> np.ndarray:
    """In each bin the `used` channels get their median level, or a loud faulty one would steer the beam."""
    levels = np.sqrt(np.square(np.abs(spectrum)).mean(2))
    median = np.median(levels[:, used & levels.any(0)], 1, keepdims=True) if levels[:, used].any() else 0 * levels
    return spectrum * (used * median / (np.maximum(levels, median / _MOST_GAIN) + TINY))[..., None]


class Tracked(GuidedSeparator):
    """GSS's masks find each talker's track. A beamformer moves along it, and a post-filter takes what is left."""

    step_seconds: float = Field(0.2, ge=0.05)  # a talker is in one place for so long
    post_filter: Literal["network", "mask", "none"] = "network"
    network: Path | None = None  # from steps/train_post_filter.py, in place of the one that comes with farfield
    least_gain: float = Field(0.15, ge=0, le=1)  # of the post-filter

    def shares(self, window: Window, context: Context) -> Iterable[Shares]:
        device = kernel_device(context.device)
        return guided_shares(window.spectra, window.activity, window.targets, self.iterations, device, window.stride)

    def beamformed(
        self, window: Window, calibration: Calibration, context: Context
    ) -> Iterator[tuple[np.ndarray, np.ndarray, Shares]]:
        """For the frames of each piece's target: the beamformer's output (F, T), its input, and the masks."""
        step = self.frames_in(self.step_seconds)
        for target, shares in zip(window.targets, self.shares(window, context), strict=True):
            spectrum = _at_one_level(window.frames(target.start, target.stop), calibration.gains > 0)
            delays = follow_talker(spectrum, shares, step, calibration, context.positions)
            yield moving_beamformer(spectrum, shares.own, delays, step, calibration.order[0]), spectrum, shares

    def separator(self, audio: Signal, context: Context) -> Separate:
        calibration = calibrate(audio, context.positions, context.name) if audio.num_channels > 1 else None
        if calibration is None or np.count_nonzero(calibration.gains) < 2:
            row = calibration.order[0] if calibration else 0
            return lambda window: (window.frames(piece.start, piece.stop)[:, row] for piece in window.pieces)
        layers = post_filter.read_layers(self.network or post_filter.BUILT_IN) if self.post_filter == "network" else []

        def gains(output: np.ndarray, spectrum: np.ndarray, shares: Shares, least: float) -> np.ndarray | float:
            if self.post_filter == "none" or least == 1:
                return 1
            if self.post_filter == "network":
                measures = post_filter.band_measures(output, spectrum, shares)
                return post_filter.gains(layers, measures, len(output), least)
            return np.maximum(shares.own, least)

        def separate(window: Window) -> Iterator[np.ndarray]:
            beamformed = self.beamformed(window, calibration, context)
            for piece, (output, spectrum, shares) in zip(window.pieces, beamformed, strict=True):
                first = piece.start - piece.target.start
                least = max(self.least_gain, _doubt(window, piece, self.frames_in(_SECONDS_WITHOUT)))
                yield (output * gains(output, spectrum, shares, least))[:, first : first + piece.stop - piece.start]

        return separate
