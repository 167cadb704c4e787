"""What a guided mixture tells about each bin of a talker's frames."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from farfield.frontend.kernels.batches import map_bins
from farfield.frontend.kernels.cacgmm import fit_guided
from farfield.frontend.kernels.frames import Frames, loaded
from farfield.frontend.kernels.mask_beamformer import Target


class Shares(NamedTuple):
    """Each is float32 (F, T)."""

    own: np.ndarray  # the talker's share of the sound
    noise: np.ndarray  # that of no talker
    novelty: np.ndarray  # the power after whitening by all but the talker, whose own is then about 1


def guided_shares(
    spectra: Sequence[np.ndarray],
    activity: np.ndarray,
    targets: Sequence[Target],
    iterations: int,
    device: str | None,
    stride: int,
) -> list[Shares]:
    """For each target's frames. The arguments are those of `guided_beamformers`."""

    def measure(y: Frames, _: slice) -> list[np.ndarray]:
        xp, mixture, found = y.xp, fit_guided(y, activity, iterations, stride), []
        for target in targets:
            z, masks = mixture.masks(target.start, target.stop)
            own = masks[:, target.source].clip(max=1)
            rest = 1 + 1e-6 - own
            covariance = loaded(xp, z.covariances(rest[:, None])[:, 0] / rest.sum(-1)[:, None, None], 1e-4)
            novelty = z.filter(xp.linalg.inv(xp.linalg.cholesky(covariance))).power() / mixture.rank[:, None]
            found.append(np.array([y.to_numpy(part) for part in (own, masks[:, -1], novelty)], np.float32))
        return found

    return [Shares(*np.concatenate(parts, 1)) for parts in zip(*map_bins(measure, spectra, device), strict=True)]
