"""Adapting a GMM-HMM to one speaker of a test set."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from farfield.decode.hmm import Observed
from farfield.features.store import Batch, FeatureSet
from farfield.gmm.adapt import Transforms, adapted, estimate_transforms, gather_evidence
from farfield.gmm.align import align, compile_transcripts
from farfield.gmm.mean_shifts import held_out_shifts, residuals
from farfield.gmm.mixtures import Mixtures
from farfield.gmm.model import Model
from farfield.gmm.settings import AdaptationSettings
from farfield.gmm.tree import contexts, look_up
from farfield.lang.folder import Lang

_PIECES = 8  # of a speaker's speech, each with the mean shifts that the others show

Texts = Mapping[str, Sequence[str]]  # by segment id


def _target(model: Model, constrained: bool) -> Mixtures:
    """The mixtures that transforms of this kind are for."""
    return model.canonical if constrained and model.canonical else model.mixtures


def as_observed(model: Model, transforms: Transforms | None, frames: np.ndarray) -> Observed:
    return adapted(transforms, _target(model, bool(transforms and transforms.constrained)), frames)


def count_passes(model: Model, settings: AdaptationSettings) -> int:
    """A speaker-adaptive model's first pass is a weaker model's, so its own words are worth adapting to."""
    return 1 if settings.supervised else settings.passes or (2 if model.canonical else 1)


def _shifts_means(model: Model, settings: AdaptationSettings) -> bool:
    """By default not for the paper's models, whose rows compare plain transforms."""
    by_default = model.canonical is not None and model.pipeline.projection is not None
    return by_default if settings.shift_means is None else settings.shift_means


def batches_to_adapt(model: Model, features: FeatureSet, settings: AdaptationSettings) -> list[Batch]:
    return features.batches(pieces=_PIECES if _shifts_means(model, settings) else 1)


def adapt_speaker(
    model: Model, lang: Lang, features: FeatureSet, words: Texts, settings: AdaptationSettings, batches: list[Batch]
) -> list[Transforms]:
    """Transforms for the batches of one speaker, who is taken to have said `words`."""
    constrained = settings.method == "cmllr"
    target, blocks = _target(model, constrained), model.pipeline.blocks
    frames = [model.frames(features, batch) for batch in batches]
    transcripts = [compile_transcripts((words[one.id] for one in batch.segments), lang) for batch in batches]

    def aligned(index: int, current: Transforms | None) -> np.ndarray:
        (mixtures, observations), offsets = as_observed(model, current, frames[index]), batches[index].offsets
        labels = align(transcripts[index], offsets, observations, mixtures, model.hmm)
        return look_up(model.tree, contexts(labels, offsets, len(model.phones)))

    transforms: list[Transforms] = []
    for _ in range(settings.iterations):
        current: Sequence[Transforms | None] = transforms or [None for _ in batches]
        pdfs = [aligned(index, own) for index, own in enumerate(current)]
        evidence = [
            gather_evidence(target, *own, constrained, blocks) for own in zip(frames, pdfs, current, strict=True)
        ]
        transforms = estimate_transforms(evidence, [batch.posture for batch in batches], settings)
    if not _shifts_means(model, settings):
        return transforms

    left_over = []
    for own_frames, own_pdfs, own in zip(frames, pdfs, transforms, strict=True):
        mixtures, observations = as_observed(model, own, own_frames)
        left_over.append(residuals(mixtures, observations.along(own_pdfs), own_pdfs))
    shifts = held_out_shifts(left_over, model.roots)
    return [replace(own, shifts=shift) for own, shift in zip(transforms, shifts, strict=True)]
