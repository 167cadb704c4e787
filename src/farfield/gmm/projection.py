"""LDA of spliced frames, and the MLLT rotation that suits the result to diagonal Gaussians."""

from dataclasses import replace

import numpy as np

from farfield.errors import InputError
from farfield.gmm.linear import maximise_with_determinant, weighted_scatter
from farfield.gmm.mixtures import Mixtures
from farfield.gmm.posteriors import Accumulator, expected_parameters, posteriors
from farfield.gmm.training_set import TrainingSet
from farfield.gmm.tree import NON_SPEECH_PDFS

_MLLT_FRAMES = 300_000  # a few thousand numbers are estimated, so more frames add only time
_RIDGE = 1e-6  # duplicated channels make the covariance singular


def estimate_lda(data: TrainingSet, dimension: int) -> np.ndarray:
    """The [dimension, input] projection that best separates the speech pdfs, with unit variance within them."""

    def scatter(index: int) -> np.ndarray:
        frames = data.frames(index)[data.pdfs[index] >= NON_SPEECH_PDFS]
        return (frames.T @ frames).astype(np.float64)

    statistics = data.pdf_statistics()
    count, total = statistics.count[NON_SPEECH_PDFS:], statistics.total[NON_SPEECH_PDFS:]
    if dimension > total.shape[1]:
        raise InputError(f"LDA to {dimension} dimensions needs as many in the spliced frames, not {total.shape[1]}")
    mean = total.sum(0) / count.sum()
    of_means = (total.T / np.maximum(count, 1)) @ total / count.sum()
    within = sum(data.each(scatter)) / count.sum() - of_means
    variances, axes = np.linalg.eigh(within)
    whiten = axes / np.sqrt(np.maximum(variances, _RIDGE * variances.max()))
    _, directions = np.linalg.eigh(whiten.T @ (of_means - np.outer(mean, mean)) @ whiten)
    return (whiten @ directions[:, : -dimension - 1 : -1]).T


def update_mllt(data: TrainingSet, mixtures: Mixtures) -> Mixtures:
    """Rotate the data's projection and the means toward a higher likelihood."""
    stride = max(1, data.frame_count // _MLLT_FRAMES)

    def of_batch(index: int) -> tuple:
        chosen = np.flatnonzero(data.pdfs[index] >= NON_SPEECH_PDFS)[::stride]
        frames = data.aligned_frames(index)[chosen]
        shares, _ = posteriors(mixtures, frames, data.pdfs[index][chosen])
        return shares, frames, weighted_scatter(expected_parameters(mixtures, shares)[1], frames)

    accumulator, quadratic = Accumulator(*mixtures.means.shape), np.zeros((mixtures.dimension,) * 3)
    for shares, frames, scatter in data.each(of_batch):
        accumulator.add(shares, frames)
        quadratic += scatter
    # Take the scatter about each Gaussian's own mean of these frames, which is what the next M step fits.
    sums = accumulator.statistics()
    centres = sums.total / np.maximum(sums.count, 1e-10)[:, None]
    quadratic -= weighted_scatter(sums.count[:, None] / mixtures.variances, centres)
    # Each Gaussian's mean uses up a frame; with little data, ignoring that would stretch the features.
    freedom = max(sums.count.sum() - np.minimum(sums.count, 1).sum(), 1.0)
    quadratic += _RIDGE * freedom * np.eye(mixtures.dimension)
    rotation = maximise_with_determinant(freedom, quadratic, np.zeros(quadratic.shape[:2]))
    data.use_pipeline(replace(data.pipeline, projection=rotation @ data.pipeline.projection))
    return replace(mixtures, means=mixtures.means @ rotation.T)
