"""One stage of GMM-HMM training, from features on disk to a model folder."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from farfield.choices import Device, Norm
from farfield.errors import InputError
from farfield.features.pipeline import Pipeline
from farfield.features.store import FeatureSet
from farfield.gmm.align import as_spoken, equal_alignment
from farfield.gmm.mixtures import Mixtures, estimate, mix_up
from farfield.gmm.model import Model, read_alignments, write_alignments
from farfield.gmm.projection import estimate_lda, update_mllt
from farfield.gmm.settings import ModelSettings
from farfield.gmm.training_set import TrainingSet
from farfield.gmm.tree import monophone_tree
from farfield.jobs.gpus import kernel_device
from farfield.lang.folder import Lang
from farfield.lang.usage import count_usage

logger = logging.getLogger(__name__)

_FLAT_START_FRAMES = 200_000
_GROWING_SHARE = 0.7  # of the iterations add Gaussians
_SAT_UPDATES = 2


def reestimate(data: TrainingSet, mixtures: Mixtures, source: Callable[[int], np.ndarray] | None = None) -> Mixtures:
    """One EM step; see `TrainingSet.expect` for `source`."""
    statistics, log_likelihood = data.expect(mixtures, source)
    frames = statistics.count.sum()
    logger.info("%d Gaussians: log-likelihood %.3f a frame", len(mixtures.weights), log_likelihood / frames)
    return estimate(mixtures.owner, statistics, data.visits)


def _single_gaussians(data: TrainingSet) -> Mixtures:
    return estimate(np.arange(len(data.visits)), data.pdf_statistics(), data.visits)


def _spread(count: int, iterations: float, power: float = 1.0) -> set[int]:
    """Up to `count` iterations after the first, evenly spaced; a higher power crowds them at the start."""
    return {max(step, round(iterations * (step / (count + 1)) ** power)) for step in range(1, count + 1)}


def _iterate(data: TrainingSet, mixtures: Mixtures, tree: np.ndarray, settings: ModelSettings, target: int) -> Mixtures:
    """Viterbi training, which grows the mixtures to `target` Gaussians on the way."""
    rng, growing = np.random.default_rng(settings.seed), max(1, round(_GROWING_SHARE * settings.iterations))
    realigning = _spread(settings.realignments, settings.iterations, 1.5 if settings.method == "monophones" else 1.0)
    transforming = _spread(settings.lda.mllt_updates if settings.lda else _SAT_UPDATES, growing)
    initial = len(mixtures.weights)
    for iteration in range(settings.iterations):
        if iteration in realigning:
            data.realign(mixtures, tree)
        if iteration in transforming and settings.lda:
            mixtures = update_mllt(data, mixtures)
        if iteration in transforming and settings.speaker_adaptive:
            data.adapt(mixtures)
        if iteration < growing and target > initial:
            occupancy = sum(np.bincount(pdfs[pdfs >= 0], minlength=mixtures.pdfs) for pdfs in data.pdfs)
            size = initial + (target - initial) * (iteration + 1) // growing
            mixtures = mix_up(mixtures, np.asarray(occupancy), size, rng)
        mixtures = reestimate(data, mixtures)
    return mixtures


def _flat_start_segments(features: FeatureSet) -> set[str]:
    """Short segments, where an equal split is least wrong; single words come last, as they are mostly "yeah"."""
    ordered = sorted(features.usable, key=lambda one: (len(one.words) < 3, features.length(one), one.id))
    enough = np.searchsorted(np.cumsum([features.length(one) for one in ordered]), _FLAT_START_FRAMES)
    return {one.id for one in ordered[: enough + 1]}


def _train_monophones(data: TrainingSet, settings: ModelSettings) -> tuple[np.ndarray, Mixtures]:
    tree = monophone_tree(len(data.lang.phones))
    subset = TrainingSet(data.features, data.lang, data.pipeline, _flat_start_segments(data.features), data.gpu)
    pairs = zip(subset.transcripts, subset.batches, strict=True)
    subset.set_alignment([equal_alignment(transcripts, batch.offsets) for transcripts, batch in pairs], tree)
    return tree, _iterate(subset, _single_gaussians(subset), tree, settings, settings.sizes(subset.frame_count)[1])


def _train_triphones(data: TrainingSet, previous: Model, settings: ModelSettings) -> tuple[np.ndarray, Mixtures]:
    if settings.lda:
        data.use_pipeline(replace(data.pipeline, reach=settings.lda.splice))
        data.use_pipeline(replace(data.pipeline, projection=estimate_lda(data, settings.lda.dimension)))
    if settings.speaker_adaptive:
        previous.check_features(data.features)
        data.use_pipeline(previous.pipeline)
        data.adapt(previous.mixtures)
    states, gaussians = settings.sizes(data.frame_count)
    tree = data.grow_tree(states)
    return tree, _iterate(data, _single_gaussians(data), tree, settings, gaussians)


def _retrain_in_one_pass(data: TrainingSet, previous: Model, source: FeatureSet, settings: ModelSettings) -> Mixtures:
    """Posteriors of `previous` on its own features weigh this set's frames of the same moments."""
    previous.check_features(source)

    def source_frames(index: int) -> np.ndarray:
        batch = data.batches[index]
        for segment in batch.segments:
            if segment.id not in source.spans or source.length(segment) != data.features.length(segment):
                raise InputError(f"{source.directory}: its frames of {segment.id} do not pair with the new features'")
        return previous.frames(source, batch)

    return _iterate(data, reestimate(data, previous.mixtures, source_frames), previous.tree, settings, target=0)


def train_model(
    features_dir: Path,
    lang_dir: Path,
    settings: ModelSettings,
    norm: Norm,
    previous_dir: Path | None,
    previous_features_dir: Path | None,
    out_dir: Path,
    device: Device = "cpu",
) -> None:
    """Train a model and align the training data with it.

    `previous_dir` is the model to start from; single-pass retraining also needs the features that it was trained on.
    """
    features, lang = FeatureSet(features_dir), Lang.load(lang_dir)
    data = TrainingSet(features, lang, Pipeline(norm, features.streams, on_speech=True), gpu=kernel_device(device))
    if settings.method == "monophones":
        tree, mixtures = _train_monophones(data, settings)
    elif previous_dir is None:
        raise InputError(f"{settings.method} training needs the model to start from")
    else:
        previous = Model.load(previous_dir, lang)
        data.take_alignments(read_alignments(previous_dir), previous.tree)
        if settings.method == "triphones":
            tree, mixtures = _train_triphones(data, previous, settings)
        else:
            source = FeatureSet(previous_features_dir or features_dir)
            tree, mixtures = previous.tree, _retrain_in_one_pass(data, previous, source, settings)

    data.realign(mixtures, tree)
    alignments, canonical = data.alignments(), None
    if settings.speaker_adaptive:
        # A twin for unadapted features aligns a new speaker before there is a transform.
        canonical, mixtures = mixtures, reestimate(data, mixtures, data.drop_transforms())
    summary: dict[str, Any] = {
        "states": mixtures.pdfs,
        "gaussians": len(mixtures.weights),
        "dimension": mixtures.dimension,
        "training_frames": data.frame_count,
        "unaligned_segments": len(features.segments) - sum(int(labels[0] >= 0) for labels in alignments.values()),
    }
    Model(lang.phones, features.settings, data.pipeline, tree, mixtures, canonical).save(out_dir, summary)
    write_alignments(out_dir, alignments)
    aligned = (one for one in features.usable if alignments[one.id][0] >= 0)
    count_usage(as_spoken(one.words, alignments[one.id]) for one in aligned).save(out_dir)
    logger.info(", ".join(f"{name.replace('_', ' ')}: {value}" for name, value in summary.items()))


def align_features(features_dir: Path, lang_dir: Path, model_dir: Path, out_dir: Path) -> None:
    """Write `alignments.npz` for any transcribed features."""
    features, lang = FeatureSet(features_dir), Lang.load(lang_dir)
    model = Model.load(model_dir, lang)
    model.check_features(features)
    data = TrainingSet(features, lang, model.pipeline)
    data.realign(model.mixtures, model.tree)
    write_alignments(out_dir, data.alignments())
