"""Decoding a set's features with a GMM-HMM, with or without adapting to each speaker."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from farfield.choices import Device
from farfield.decode.graph import load_graph
from farfield.decode.hmm import Heard, HmmDecoder
from farfield.decode.hypotheses import read_hypotheses, read_summary, texts, write_hypotheses, write_summary
from farfield.decode.search import Weights
from farfield.decode.settings import DecodeSettings
from farfield.errors import InputError
from farfield.features.store import Batch, FeatureSet, by_speaker
from farfield.gmm.adapt import Transforms, adapted, estimate_transforms, gather_evidence
from farfield.gmm.align import align, compile_transcripts
from farfield.gmm.likelihood import scored
from farfield.gmm.mixtures import Mixtures
from farfield.gmm.model import Model
from farfield.gmm.settings import AdaptationSettings
from farfield.gmm.tree import contexts, look_up
from farfield.jobs.gpus import kernel_device
from farfield.jobs.threads import ordered_map
from farfield.lang.folder import Lang

logger = logging.getLogger(__name__)

_USUAL_WEIGHT, _USUAL_DIMENSION = 13.0, 39

Texts = Mapping[str, Sequence[str]]  # by segment id


def _target(model: Model, constrained: bool) -> Mixtures:
    """The mixtures that transforms of this kind are for."""
    return model.canonical if constrained and model.canonical else model.mixtures


def _heard(model: Model, transforms: Transforms | None, frames: np.ndarray) -> Heard:
    return adapted(transforms, _target(model, bool(transforms and transforms.constrained)), frames)


def _scored_on(gpu: str, heard: Heard) -> Heard:
    from farfield.gmm.torch_mixtures import TorchMixtures

    mixtures, observations = heard
    return mixtures, scored(TorchMixtures(mixtures, gpu).scores(observations))


def adapt_speaker(
    model: Model,
    lang: Lang,
    features: FeatureSet,
    batches: list[Batch],
    words: Texts,
    settings: AdaptationSettings,
) -> Sequence[Transforms | None]:
    """Transforms for the batches of one speaker, who is taken to have said `words`."""
    constrained = settings.method == "cmllr"
    frames = [model.frames(features, batch) for batch in batches]
    transcripts = [compile_transcripts((words[one.id] for one in batch.segments), lang) for batch in batches]
    transforms: Sequence[Transforms | None] = [None] * len(batches)
    for _ in range(settings.iterations):
        evidence = []
        for batch, own, said, current in zip(batches, frames, transcripts, transforms, strict=True):
            mixtures, observations = _heard(model, current, own)
            labels = align(said, batch.offsets, observations, mixtures, model.hmm)
            pdfs = look_up(model.tree, contexts(labels, batch.offsets, len(model.phones)))
            target, blocks = _target(model, constrained), model.pipeline.blocks
            evidence.append(gather_evidence(target, own, pdfs, current, constrained, blocks))
        transforms = estimate_transforms(evidence, [batch.posture for batch in batches], settings)
    return transforms


def _adapt_speakers(
    model: Model, lang: Lang, features: FeatureSet, batches: list[Batch], words: Texts, settings: AdaptationSettings
) -> list[Transforms | None]:
    speakers = ([batches[index] for index in own] for own in by_speaker(batches))
    estimated = ordered_map(lambda own: adapt_speaker(model, lang, features, own, words, settings), speakers)
    return [one for own in estimated for one in own]


def _passes(model: Model, settings: AdaptationSettings) -> int:
    """A speaker-adaptive model's first pass is a weaker model's, so its own words are worth adapting to."""
    return 1 if settings.supervised else settings.passes or (2 if model.canonical else 1)


def _count_back_offs(batches: list[Batch], transforms: list[Transforms | None], by_posture: bool) -> dict[str, int]:
    units = {(batch.speaker, by_posture and batch.posture): own for batch, own in zip(batches, transforms, strict=True)}
    counts = Counter(reason for own in units.values() if own for reason in own.back_offs)
    return {"adapted units": len(units), **dict(sorted(counts.items()))}


def decode(
    test_dir: Path,
    dev_dir: Path | None,
    lang_dir: Path,
    model_dir: Path,
    graph_dir: Path,
    settings: DecodeSettings,
    adaptation: AdaptationSettings,
    first_pass_dir: Path | None,
    out_dir: Path,
    device: Device = "cpu",
) -> None:
    """Write hypotheses for the test features.

    Adaptation starts from an unadapted decode, whose weights it keeps: dev has too little speech a speaker to adapt
    on. That decode is `first_pass_dir`, or is made here.
    """
    gpu, lang, test = kernel_device(device), Lang.load(lang_dir), FeatureSet(test_dir)
    model, dev = Model.load(model_dir, lang), FeatureSet(dev_dir) if dev_dir else None
    for features in filter(None, (test, dev)):
        model.check_features(features)
    decoder = HmmDecoder(lang, model.hmm, load_graph(graph_dir, model, lang), settings)
    transforms_from: dict[str, Transforms | None] = {}  # by a batch's first segment; empty until adapted

    def hear(features: FeatureSet, batch: Batch) -> Heard:
        heard = _heard(model, transforms_from.get(batch.segments[0].id), model.frames(features, batch))
        return _scored_on(gpu, heard) if gpu else heard

    if first_pass_dir:
        weights = Weights(*(read_summary(first_pass_dir)[name] for name in Weights._fields))
    else:
        # Likelihoods grow with the dimension, and the weight has to follow.
        weights = decoder.tune(dev, hear, _USUAL_WEIGHT * model.mixtures.dimension / _USUAL_DIMENSION)

    summary: dict[str, Any] = weights._asdict()
    if adaptation.method == "none":
        hypotheses = decoder.recognise(test, hear, weights)
    else:
        if adaptation.supervised:
            words = {segment.id: segment.words for segment in test.usable}
        else:
            first_pass = read_hypotheses(first_pass_dir) if first_pass_dir else decoder.recognise(test, hear, weights)
            if missing := {segment.id for segment in test.usable} - first_pass.keys():
                raise InputError(f"{first_pass_dir}: has no hypothesis for {min(missing)}")
            words = texts(first_pass)
        batches = test.batches()
        for _ in range(_passes(model, adaptation)):
            transforms = _adapt_speakers(model, lang, test, batches, words, adaptation)
            transforms_from |= {batch.segments[0].id: own for batch, own in zip(batches, transforms, strict=True)}
            hypotheses = decoder.recognise(test, hear, weights)
            words = texts(hypotheses)
        summary["back_offs"] = _count_back_offs(batches, transforms, adaptation.by_posture)
    write_hypotheses(out_dir, hypotheses)
    write_summary(out_dir, summary)
    logger.info("Decoded %d of %d segments with %s", len(test.usable), len(test.segments), summary)
