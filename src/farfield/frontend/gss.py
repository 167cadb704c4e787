"""Guided source separation (Boeddeker et al. 2018), with its work shared between neighbouring segments."""

from collections.abc import Iterator

import numpy as np

from farfield.audio.signal import Signal
from farfield.frontend.block import Context
from farfield.frontend.guided import GuidedSeparator, Separate, Window
from farfield.frontend.kernels.mask_beamformer import guided_beamformers
from farfield.jobs.gpus import kernel_device


class Gss(GuidedSeparator):
    """WPE, a cACGMM guided by who speaks when, and an MVDR beamformer for each segment."""

    normalise: bool = True  # blind analytic normalisation

    def separator(self, audio: Signal, context: Context) -> Separate:
        device = kernel_device(context.device)
        references: dict[str, int] = {}  # a segment's pieces share one

        def separate(window: Window) -> Iterator[np.ndarray]:
            beamformers = guided_beamformers(
                window.spectra, window.activity, window.targets, self.iterations, device, window.stride
            )
            for index, piece in enumerate(window.pieces):
                reference = references.setdefault(piece.segment.id, beamformers.best_reference(index))
                yield beamformers.apply(index, window.frames(piece.start, piece.stop), reference, self.normalise)

        return separate
