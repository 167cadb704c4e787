"""MVDR beamforming along the localiser's tracks."""

import logging
from collections.abc import Iterable

import numpy as np

from farfield.audio import SAMPLE_RATE
from farfield.audio.signal import Signal
from farfield.frontend.beamformer import filter_and_sum, frame_size, save_delays
from farfield.frontend.block import Context
from farfield.frontend.calibration import calibrate
from farfield.frontend.delays import STEP, live_steps, step_times
from farfield.frontend.mvdr import MvdrNoise, mvdr_filters
from farfield.localize.scan import scan
from farfield.localize.srp import plane_wave_delays
from farfield.localize.tracks import SourceTrack, follow, strongest_points

_GRAIN = 2  # degrees; a talker who keeps still keeps one beam, whose filters are then made once

log = logging.getLogger(__name__)


def look_directions(points: SourceTrack, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The azimuth and elevation of the point nearest each time, so that in a pause the beam turns to who is next."""
    nearest = np.searchsorted((points.times[1:] + points.times[:-1]) / 2, times)
    return points.azimuths[nearest], points.elevations[nearest]


class SteeredMvdr(MvdrNoise):
    """Points at the strongest track. It is not told who speaks when, and keeps in step with the reference channel."""

    @property
    def needs_geometry(self) -> bool:
        return True

    def process(self, audio: Signal, context: Context) -> Iterable[np.ndarray]:
        positions = np.asarray(context.positions)
        points, _ = strongest_points(follow(scan(audio, positions, context.name)), 1)
        calibration = calibrate(audio, positions, context.name)
        reference = calibration.order[0]
        if not len(points.steps):
            log.warning(
                "%s: no source was found to steer to; giving channel %d", context.name, audio.channels[reference] + 1
            )
            return audio.select([reference]).chunks()
        live = np.concatenate([live_steps(chunk) for chunk in audio.chunks(16 * STEP)])
        azimuths, elevations = np.round(np.array(look_directions(points, step_times(len(live)))) / _GRAIN) * _GRAIN
        delays = (plane_wave_delays(positions, azimuths, elevations) * SAMPLE_RATE).astype(np.float32)
        delays -= delays[:, [reference]]
        save_delays(context, delays, calibration)
        coherence = self.coherence(audio, calibration, context)
        filters = mvdr_filters(coherence, calibration.gains, delays, live & (calibration.gains > 0))
        return filter_and_sum(audio, filters, frame_size(calibration.max_lag))
