"""Weighted delay-and-sum beamforming."""

import numpy as np

from farfield.audio.signal import Signal
from farfield.frontend.beamformer import Filters, SteeredBeamformer, advances, channel_weights, frame_size
from farfield.frontend.block import Context
from farfield.frontend.calibration import Calibration
from farfield.frontend.delays import DelayTrack


class DelayAndSum(SteeredBeamformer):
    """Brings the channels to one level, aligns them to a quarter of a sample and takes their weighted mean."""

    adaptive_weights: bool = True

    def filters(self, audio: Signal, calibration: Calibration, track: DelayTrack, context: Context) -> Filters:
        weights = channel_weights(track) if self.adaptive_weights else track.live
        weights = calibration.gains * weights / np.maximum(weights.sum(axis=1, keepdims=True), 1)
        size = frame_size(calibration.max_lag)
        return Filters(
            np.stack([track.delays, weights], axis=1), lambda beams: advances(beams[:, 0], size, beams[:, 1])
        )
