"""A room's steady noise: a diffuse field, a fan, and the microphones' own hiss."""

import numpy as np
from scipy import fft

from farfield.audio import SAMPLE_RATE

DIFFUSE_SHARE, FAN_SHARE, HISS_SHARE = 0.7, 0.297, 0.003  # of the noise power at microphone 1


def _unit_power(spectra: np.ndarray) -> np.ndarray:
    """Scale (mics, bins) so that the first filter passes white noise at equal power."""
    return spectra / np.sqrt(np.mean(np.abs(spectra[0]) ** 2))


class Noise:
    """Noise of unit power at the array, in pieces of `size` samples that are to be added `step` samples apart."""

    def __init__(self, diffuse: np.ndarray, fan: np.ndarray, size: int, step: int, rng: np.random.Generator) -> None:
        """diffuse (bins, array, array) mixes a diffuse field; fan (array + headsets, bins) is the fan's response."""
        self._rng = rng
        frequencies = fft.rfftfreq(size, 1 / SAMPLE_RATE)
        above_rumble = frequencies**2 / (frequencies**2 + 60**2)
        ventilation = _unit_power((above_rumble / np.sqrt(1 + (frequencies / 250) ** 1.5))[None])[0]  # -4.5 dB/octave
        whirr = above_rumble / np.sqrt(1 + frequencies / 500)  # -3 dB/octave
        self._fan = (np.sqrt(FAN_SHARE) * _unit_power(fan * whirr)).astype(np.complex64)

        # Hiss is independent at each microphone, and so, as they are far apart, is the field at the headsets.
        self._alone = np.sqrt(DIFFUSE_SHARE * ventilation**2 + HISS_SHARE).astype(np.float32)
        field = diffuse * ventilation[:, None, None]
        covariance = DIFFUSE_SHARE * field @ field.mT + HISS_SHARE * np.eye(field.shape[1])
        mixing = np.linalg.cholesky(covariance).transpose(1, 2, 0)
        self._mixing = np.repeat(mixing.astype(np.float32), 2, axis=-1)  # alike for real and imaginary parts

        rise = np.sin(np.pi / 2 * (np.arange(size - step) + 0.5) / (size - step))
        # The last factor turns uniform bins into samples of unit power; their sum over bins is Gaussian.
        self._window = (np.r_[rise, np.ones(2 * step - size), rise[::-1]] * np.sqrt(6 * size)).astype(np.float32)

    def draw(self) -> np.ndarray:
        """The next piece of noise: (mics, size)."""
        (microphones, bins), in_array = self._fan.shape, len(self._mixing)
        white = self._rng.random((microphones + 1, 2 * bins), dtype=np.float32)
        white -= 0.5
        spectra = self._fan * white[-1].view(np.complex64)
        array = np.einsum("mnf,nf->mf", self._mixing, white[:in_array])
        spectra[:in_array] += array.view(np.complex64)
        spectra[in_array:] += white[in_array:-1].view(np.complex64) * self._alone
        return fft.irfft(spectra) * self._window
