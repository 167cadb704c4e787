"""Decoding a set's features with a GMM-HMM, with or without adapting to each speaker."""

import logging
from collections import Counter
from collections.abc import Collection
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from farfield.choices import Device
from farfield.decode.adaptation import adapt_speaker, as_heard, batches_to_adapt, count_passes
from farfield.decode.graph import load_graph
from farfield.decode.hmm import Heard, HmmDecoder, with_failures
from farfield.decode.hypotheses import read_hypotheses, read_summary, texts, write_hypotheses, write_summary
from farfield.decode.search import Weights
from farfield.decode.settings import DecodeSettings
from farfield.errors import InputError
from farfield.features.store import Batch, FeatureSet, by_speaker
from farfield.gmm.adapt import Transforms
from farfield.gmm.likelihood import scored
from farfield.gmm.model import Model
from farfield.gmm.settings import AdaptationSettings
from farfield.jobs.gpus import kernel_device
from farfield.jobs.threads import ordered_map
from farfield.lang.folder import Lang

logger = logging.getLogger(__name__)

_USUAL_WEIGHT, _USUAL_DIMENSION = 13.0, 39
_SPEAKERS_AT_ONCE = 64  # whose transforms are held


def _scored_on(gpu: str, heard: Heard) -> Heard:
    from farfield.gmm.torch_mixtures import TorchMixtures

    mixtures, observations = heard
    return mixtures, scored(TorchMixtures(mixtures, gpu).scores(observations))


def _count_back_offs(of_units: Collection[tuple[str, ...]]) -> dict[str, int]:
    counts = Counter(reason for reasons in of_units for reason in reasons)
    return {"adapted units": len(of_units), **dict(sorted(counts.items()))}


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
    transforms_from: dict[str, Transforms] = {}  # by a batch's first segment; empty until adapted

    def hear(features: FeatureSet, batch: Batch) -> Heard:
        heard = as_heard(model, transforms_from.get(batch.segments[0].id), model.frames(features, batch))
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
        batches, hypotheses, back_offs = batches_to_adapt(model, test, adaptation), {}, {}
        speakers = [[batches[index] for index in own] for own in by_speaker(batches)]
        for first in range(0, len(speakers), _SPEAKERS_AT_ONCE):
            group = speakers[first : first + _SPEAKERS_AT_ONCE]
            batches = [batch for own in group for batch in own]
            for _ in range(count_passes(model, adaptation)):
                estimated = ordered_map(partial(adapt_speaker, model, lang, test, words, adaptation), group)
                transforms_from.clear()
                for batch, own in zip(batches, chain.from_iterable(estimated), strict=True):
                    transforms_from[batch.segments[0].id] = own
                    back_offs[batch.speaker, adaptation.by_posture and batch.posture] = own.back_offs
                hypotheses |= (heard := decoder.recognise_batches(test, batches, hear, weights))
                words |= texts(heard)
        hypotheses, summary["back_offs"] = with_failures(test, hypotheses), _count_back_offs(back_offs.values())
    write_hypotheses(out_dir, hypotheses)
    write_summary(out_dir, summary)
    logger.info("Decoded %d of %d segments with %s", len(test.usable), len(test.segments), summary)
