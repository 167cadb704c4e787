"""What the array and the headsets hear of talkers who sit still in a measured room, one block after another."""

import numpy as np
from scipy import fft

from farfield.audio import SAMPLE_RATE
from farfield.simulate.mixer import block_sizes, channel_gains, take_block
from farfield.simulate.motion import HEADSET_DISTANCE
from farfield.simulate.noise import Noise
from farfield.simulate.records import Seat
from farfield.simulate.responses import DIRECT, arrivals, read_response
from farfield.simulate.room import LEAD

_LATE = 800  # samples after the first sound from which a response is taken as diffuse
_WINDOW = 256


def _diffuse_mixing(late: np.ndarray, bins: int) -> np.ndarray:
    """Matrices (bins, mics, mics) that give independent signals the coherence of the tails (seats, mics, samples)."""
    frames = np.lib.stride_tricks.sliding_window_view(late, _WINDOW, axis=-1)[:, :, :: _WINDOW // 4]
    spectra = fft.rfft(frames * np.hanning(_WINDOW))
    identity = np.eye(late.shape[1])
    covariance = np.einsum("smtf,sntf->fmn", spectra, spectra.conj()).real + 1e-20 * identity
    levels = np.sqrt(np.einsum("fmm->fm", covariance))
    mixing = np.linalg.cholesky(covariance / (levels[:, :, None] * levels[:, None]) + 1e-6 * identity)
    return mixing[np.rint(np.linspace(0, len(mixing) - 1, bins)).astype(int)]


class MeasuredMixer:
    LATENCY = LEAD

    def __init__(self, seats: list[Seat], snr_db: float, powers: np.ndarray, rng: np.random.Generator) -> None:
        """powers (talkers, times) is the dry speech's, which sets the noise's."""
        measured = [read_response(seat) for seat in seats]
        length = max(_LATE + _WINDOW, *(one.shape[1] for one in measured))
        array = np.array([np.pad(one, [(0, 0), (0, length - one.shape[1])]) for one in measured])
        talkers, microphones = array.shape[:2]
        self._size, self.block = block_sizes(length)

        # Nobody measured the headsets: each hears its own talker from close by, and the room as the array does.
        stand_ins = np.arange(talkers) % microphones
        headsets, direct = array[:, stand_ins], np.zeros((talkers, talkers, length), np.float32)
        for talker, response in enumerate(array):
            headsets[talker, talker, LEAD] += 1 / HEADSET_DISTANCE
            end = arrivals(response)[0] + DIRECT
            direct[talker, talker, :end] = response[0, :end]
        gains = channel_gains(microphones, talkers)
        filters = np.hstack([array, headsets, direct]) * gains
        self._filters = fft.rfft(filters, self._size)

        late = array[:, :, _LATE:]
        fan = fft.rfft(late[0, np.r_[:microphones, stand_ins]], self._size) + 1e-10  # heard by its reverberation alone
        self._noise = Noise(_diffuse_mixing(late, fan.shape[1]), fan, self._size, self.block, rng)
        speech = self._speech_gains(array[:, 0]) @ powers.sum(axis=1) / max(1, powers.any(axis=0).sum())
        self._noise_gains = gains[: len(fan)] * np.float32(np.sqrt(speech) * 10 ** (-snr_db / 20))
        self._pending = np.zeros((filters.shape[1], self._size), np.float32)
        self._pending[: len(fan), : -self.block] = self._noise_gains * self._noise.draw()[:, self.block :]

    def _speech_gains(self, responses: np.ndarray) -> np.ndarray:
        """The power that each response passes of speech, whose spectrum is flat from 100 to 500 Hz and then falls."""
        hertz = fft.rfftfreq(self._size, 1 / SAMPLE_RATE)
        weights = (hertz > 100) / (1 + (hertz / 500) ** 3)
        return np.average(np.abs(fft.rfft(responses, self._size)) ** 2, axis=1, weights=weights)

    def mix(self, dry: np.ndarray) -> np.ndarray:
        """Mix (talkers, block) into (array + headsets + direct paths, block), which lags by LATENCY samples."""
        self._pending += fft.irfft(np.einsum("tf,tcf->cf", fft.rfft(dry, self._size), self._filters))
        self._pending[: len(self._noise_gains)] += self._noise_gains * self._noise.draw()
        return take_block(self._pending, self.block)
