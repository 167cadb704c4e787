"""MVDR beamforming from the masks of a mixture model (Souden et al. 2010), guided or not."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from farfield.frontend.kernels.batches import map_bins
from farfield.frontend.kernels.cacgmm import Mixture, fit_guided, fit_mixture
from farfield.frontend.kernels.frames import TINY, Array, Frames, loaded, trace

UNGUIDED_FLOOR = 1e-4  # of white noise, relative to the speech, that an unguided beamformer assumes


@dataclass(frozen=True)
class Target:
    """A class of the guide, and the frames from which its beamformer is estimated."""

    source: int
    start: int
    stop: int


@dataclass(frozen=True)
class Beamformers:
    """For each of N targets and F bins, one beamformer for each choice of reference channel."""

    weights: np.ndarray  # (N, F, D, references); the output is weights^H y
    target_power: np.ndarray  # (N, F, references), in the output
    noise_power: np.ndarray  # (N, F, references)
    gain: np.ndarray  # (N, F, references): what `apply` normalises with

    def best_reference(self, target: int) -> int:
        """The one channel, for all bins, that gives the best signal-to-noise ratio."""
        ratio = self.target_power[target].sum(0) / (self.noise_power[target].sum(0) + TINY)
        return int(np.argmax(ratio >= ratio.max() * (1 - 1e-4)))  # rounding does not break a tie

    def apply(self, target: int, spectrum: np.ndarray, reference: int, normalise: bool) -> np.ndarray:
        """One target's beamformed spectrum: (F, D, T) -> (F, T)."""
        weights = self.weights[target, ..., reference].conj()
        if normalise:
            weights = weights * self.gain[target, :, reference, None]
        return (weights.astype(np.complex64)[:, None] @ spectrum)[:, 0]


def _mean_covariances(z: Frames, masks: Array) -> Array:
    return z.covariances(masks) / (masks.sum(-1) + 1e-10)[..., None, None]


def _design(
    spectra: Sequence[np.ndarray],
    fit: Callable[[Frames], Mixture],
    statistics: Callable[[Mixture], list[tuple[Array, Array]]],
    guided: bool,
    device: str | None,
) -> Beamformers:
    """Beamformers from `statistics`: each target's (target, noise) covariances of the whitened frames.

    A guided beamformer's gain is the blind analytic normalisation (Warsitz and Haeb-Umbach 2007). Without a guide
    and with little noise, both classes hold the speech and the beamformer would cancel it. A floor of white noise
    prevents that, and the gain restores the speech's level at the reference.
    """

    def design(y: Frames, _: slice) -> list[np.ndarray]:
        xp, mixture = y.xp, fit(y)
        target, noise = (xp.stack(part) for part in zip(*statistics(mixture), strict=True))
        noise = loaded(xp, noise + 1e-6 * target, 1e-6)  # the target's share serves where nothing else is heard
        colour, whitener = mixture.whitened.colour, mixture.whitened.whitener
        cross = target @ colour.conj().mT  # between the whitened target and the target at each channel
        if not guided:
            floor = UNGUIDED_FLOOR * trace(colour @ cross) / colour.shape[-1]
            noise = noise + floor[..., None, None] * (whitener @ whitener.conj().mT)
        ratio = xp.linalg.solve(noise, target)
        W = ratio @ colour.conj().mT / (trace(ratio) + TINY)[..., None, None]
        target_power, noise_power = ((W.conj() * (part @ W)).real.sum(-2) for part in (target, noise))
        if guided:
            gain = (abs(colour @ noise @ W) ** 2).mean(-2) ** 0.5 / (noise_power + TINY)
        else:
            gain = (W.conj() * cross).real.sum(-2) / (target_power + TINY)
        weights = whitener.conj().mT @ W
        return [y.to_numpy(part) for part in (weights, target_power, noise_power, gain)]

    return Beamformers(*(np.concatenate(part, 1) for part in zip(*map_bins(design, spectra, device), strict=True)))


def guided_beamformers(
    spectra: Sequence[np.ndarray],
    activity: np.ndarray,
    targets: Sequence[Target],
    iterations: int,
    device: str | None = None,
    stride: int = 1,
) -> Beamformers:
    """One mixture for `spectra` (joined in time), guided by who speaks in which frame: `activity` (K, T)."""

    def statistics(mixture: Mixture) -> list[tuple[Array, Array]]:
        found = []
        for target in targets:
            z, masks = mixture.masks(target.start, target.stop)
            others = masks[:, [k for k in range(len(activity) + 1) if k != target.source]].sum(1)
            both = _mean_covariances(z, z.xp.stack([masks[:, target.source], others], 1))
            found.append((both[:, 0], both[:, 1]))
        return found

    return _design(
        spectra, lambda y: fit_guided(y, activity, iterations, stride), statistics, guided=True, device=device
    )


def unguided_beamformers(
    spectrum: np.ndarray, spans: Sequence[tuple[int, int]], iterations: int, device: str | None = None
) -> Beamformers:
    """A mixture of speech and noise, and a beamformer toward the speech in each span of frames.

    Every bin starts from the same guess, that loud frames are speech, and in the end its louder class is speech.
    """
    power = np.stack([(row.real**2 + row.imag**2).sum(0) for row in spectrum])
    sounding = power.any(0)
    # Bins count by their level, so that an empty band, as in telephone speech, does not decide.
    share = power.mean(1, dtype=float) ** 0.25 + TINY
    level = np.average(np.log(power[:, sounding] + TINY), 0, share) if sounding.any() else np.zeros(1)
    speech = np.full(power.shape[1], 0.5)
    quiet, loud = np.quantile(level, [0.1, 0.7])
    speech[sounding] = np.clip((level - quiet) / (loud - quiet + 1e-6), 0.01, 0.99)

    def statistics(mixture: Mixture) -> list[tuple[Array, Array]]:
        z, masks = mixture.masks(0, len(speech))
        both, colour = _mean_covariances(z, masks), mixture.whitened.colour[:, None]
        loudness = trace(colour @ both @ colour.conj().mT)
        swapped = (loudness[:, 1] > loudness[:, 0])[:, None, None]
        mask, noise = z.xp.where(swapped, masks[:, 1:], masks[:, :1]), z.xp.where(swapped, both[:, 0], both[:, 1])
        return [(_mean_covariances(z.cut(a, b), mask[..., a:b])[:, 0], noise) for a, b in spans]

    guide = np.stack([speech, 1 - speech])
    return _design([spectrum], lambda y: fit_mixture(y, guide, iterations), statistics, guided=False, device=device)
