"""What a speaker's transforms leave over: an offset for the means of each pdf.

There are so many offsets that they would learn a first pass's errors by heart, so each batch gets those that the
speaker's other batches show.
"""

from collections.abc import Sequence

import numpy as np

from farfield.gmm.mixtures import Mixtures
from farfield.gmm.posteriors import Accumulator, certain, expected_parameters, posteriors
from farfield.gmm.tree import NON_SPEECH_PDFS, SILENCE_PDFS, STATES

# For a phone, for one of its states and for a pdf: the frames that it takes to move halfway from the level above.
_PRIOR_FRAMES = (120, 60, 30)


def residuals(mixtures: Mixtures, frames: np.ndarray, pdfs: np.ndarray) -> np.ndarray:
    """Each pdf's count of frames, and the sum of their offsets from the means that fit them: [pdfs, 1 + dimension]."""
    chosen = (pdfs >= NON_SPEECH_PDFS) | ((pdfs >= 0) & (pdfs < SILENCE_PDFS))
    frames, pdfs = frames[chosen], pdfs[chosen]
    scaled_means, precisions = expected_parameters(mixtures, posteriors(mixtures, frames, pdfs)[0])
    offsets = np.ascontiguousarray(frames - scaled_means / precisions)
    sums = Accumulator(mixtures.pdfs, mixtures.dimension).add(certain(pdfs), offsets).statistics()
    return np.column_stack([sums.count, sums.total]).astype(np.float32)


def _shifts(sums: np.ndarray, roots: np.ndarray) -> np.ndarray:
    count, total = sums[:, :1], sums[:, 1:]
    shifts = np.zeros_like(total)
    for group, prior in zip((roots // STATES, roots, np.arange(len(roots))), _PRIOR_FRAMES, strict=True):
        _, first, member = np.unique(group, return_index=True, return_inverse=True)
        shifts += (np.add.reduceat(total - count * shifts, first) / (np.add.reduceat(count, first) + prior))[member]
    return shifts


def held_out_shifts(of_batches: Sequence[np.ndarray], roots: np.ndarray) -> list[np.ndarray]:
    """Each batch's shifts [pdfs, dimension], from the others' `residuals`. `roots` is as `tree.roots` gives it."""
    everything = np.sum(of_batches, axis=0)
    return [_shifts(everything - own, roots) for own in of_batches]
