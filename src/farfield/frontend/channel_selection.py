"""The block that drops dead channels and keeps the least reverberant, by envelope variance (Wolf and Nadeu 2014)."""

import logging

import numpy as np
from pydantic import Field

from farfield.audio.signal import CHUNK_SAMPLES, Signal
from farfield.audio.stft import frame_spectra
from farfield.frontend.block import Block, Context
from farfield.jobs.threads import ordered_map

FRAME = 400  # 25 ms, without overlap
_BAND_EDGES = np.round(17.5 * (np.geomspace(1 + 3 / 17.5, 1 + 190 / 17.5, 21) - 1)).astype(int)  # mel, 120-7600 Hz

log = logging.getLogger(__name__)


def measure_channels(audio: Signal) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each channel's envelope variance (1 is the best in every band), power, and number of frames with any sound.

    Reverberation and noise fill the dips of the sub-band envelopes. Frames of digital silence would pass for deep
    dips, and are left out.
    """

    def moments(start: int) -> np.ndarray:
        samples = audio.read(start, min(start + CHUNK_SAMPLES, max(audio.num_samples, FRAME)))
        spectra = frame_spectra(samples, FRAME, FRAME)
        energy = np.add.reduceat(spectra.real**2 + spectra.imag**2, _BAND_EDGES, -1)[..., :-1]
        frames = samples[:, : spectra.shape[1] * FRAME].reshape(len(samples), -1, FRAME)
        sounding = (np.ptp(frames, axis=-1) > 0)[..., None] & (energy > 0)
        envelope = np.cbrt(energy) * sounding
        terms = sounding, np.log(np.where(sounding, envelope, 1)), envelope, envelope**2, energy * sounding
        return np.stack([term.sum(1, dtype=np.float64) for term in terms])

    starts = range(0, max(audio.num_samples - FRAME + 1, 1), CHUNK_SAMPLES)
    count, *sums = np.sum(list(ordered_map(moments, starts)), axis=0)
    log_mean, mean, square, power = (total / np.maximum(count, 1) for total in sums)
    variance = np.maximum(square - mean**2, 0) / np.exp(2 * log_mean)
    return (variance / (variance.max(0) + 1e-30)).mean(1), power.sum(1), count.max(1)


def best_channels(audio: Signal, most: int, name: str) -> Signal:
    """At most so many channels, in their given order, for a block whose cost grows with their square."""
    if audio.num_channels <= most:
        return audio
    chosen = audio.select(sorted(np.argsort(-measure_channels(audio)[0], kind="stable")[:most].tolist()))
    numbers = ", ".join(str(channel + 1) for channel in chosen.channels)
    log.warning("%s: using the %d least reverberant of %d channels: %s", name, most, audio.num_channels, numbers)
    return chosen


class ChannelSelection(Block):
    """Keeps the `keep` best channels that are not dead, or else all of those, in their given order."""

    gives = "streams"
    copies_audio = False

    keep: int | None = Field(None, ge=1)

    def output_channels(self, given: int | None) -> int | None:
        return 1 if self.keep == 1 else None

    def process(self, audio: Signal, context: Context) -> Signal:
        variance, power, frames = measure_channels(audio)
        faults = {
            "is silent for most of the recording": frames < frames.max() / 2,
            "is over 40 dB quieter than the others": power < 1e-4 * np.median(power[frames >= frames.max() / 2]),
        }
        dead = np.any(list(faults.values()), axis=0)
        # Hiss or hum scores far below any channel that hears the room; a few frames cannot tell them apart.
        faults["holds only steady noise"] = (variance < 0.1 * variance[~dead].max()) & (frames >= 40)
        live = []
        for row in np.argsort(-variance, kind="stable"):
            if fault := next((name for name, found in faults.items() if found[row]), None):
                log.warning("%s: channel %d %s, and is left out", context.name, audio.channels[row] + 1, fault)
            else:
                live.append(int(row))
        kept = sorted(live[: self.keep])
        channels = np.array(audio.channels)
        context.save("channel_selection", channels=channels, envelope_variance=variance, kept=channels[kept])
        return audio.select(kept)
