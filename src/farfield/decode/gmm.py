"""Decoding a set's features with a GMM-HMM, with or without adapting to each speaker."""

import logging
from collections import Counter
from collections.abc import Collection, Mapping
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from farfield.choices import Device
from farfield.decode.adaptation import adapt_speaker, as_observed, batches_to_adapt, count_passes
from farfield.decode.graph import load_graph
from farfield.decode.hmm import HmmDecoder, Observed, with_failures
from farfield.decode.hypotheses import (
    Hypotheses,
    Word,
    read_hypotheses,
    read_summary,
    texts,
    write_hypotheses,
    write_summary,
)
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


def _scored_on(gpu: str, observed: Observed) -> Observed:
    from farfield.gmm.torch_mixtures import TorchMixtures

    mixtures, observations = observed
    return mixtures, scored(TorchMixtures(mixtures, gpu).scores(observations))


def _count_back_offs(of_units: Collection[tuple[str, ...]]) -> dict[str, int]:
    counts = Counter(reason for reasons in of_units for reason in reasons)
    return {"adapted units": len(of_units), **dict(sorted(counts.items()))}


class GmmDecoder:
    def __init__(
        self, lang_dir: Path, model_dir: Path, graph_dir: Path | None, settings: DecodeSettings, device: Device = "cpu"
    ) -> None:
        self._gpu, self._lang = kernel_device(device), Lang.load(lang_dir)
        self.model = model = Model.load(model_dir, self._lang)
        self._search = HmmDecoder(self._lang, model.hmm, load_graph(graph_dir, model_dir, model, self._lang), settings)

    def _observe(self, transforms_from: Mapping[str, Transforms], features: FeatureSet, batch: Batch) -> Observed:
        """`transforms_from` is by a batch's first segment."""
        self.model.check_features(features)
        transforms = transforms_from.get(batch.segments[0].id)
        observed = as_observed(self.model, transforms, self.model.frames(features, batch))
        return _scored_on(self._gpu, observed) if self._gpu else observed

    def tune(self, dev_dir: Path | None) -> Weights:
        """Likelihoods grow with the dimension, and the weight has to follow."""
        usual_weight = _USUAL_WEIGHT * self.model.mixtures.dimension / _USUAL_DIMENSION
        return self._search.tune(dev_dir, partial(self._observe, {}), usual_weight)

    def recognise(
        self, test: FeatureSet, weights: Weights, adaptation: AdaptationSettings, first_pass: Hypotheses | None = None
    ) -> tuple[Hypotheses, dict[str, Any]]:
        """The words, and what the summary says of adaptation."""
        self.model.check_features(test)
        if adaptation.method != "none" and adaptation.supervised:
            return self._adapted(test, weights, adaptation, {segment.id: segment.words for segment in test.usable})
        if adaptation.method == "none" or first_pass is None:
            first_pass = self._search.recognise(test, partial(self._observe, {}), weights)
        if adaptation.method == "none":
            return first_pass, {}
        return self._adapted(test, weights, adaptation, texts(first_pass))

    def _adapted(
        self, test: FeatureSet, weights: Weights, adaptation: AdaptationSettings, words: dict[str, list[str]]
    ) -> tuple[Hypotheses, dict[str, Any]]:
        batches, back_offs = batches_to_adapt(self.model, test, adaptation), {}
        speakers = [[batches[index] for index in own] for own in by_speaker(batches)]
        hypotheses: dict[str, list[Word] | None] = {}
        for first in range(0, len(speakers), _SPEAKERS_AT_ONCE):
            group = speakers[first : first + _SPEAKERS_AT_ONCE]
            batches = [batch for own in group for batch in own]
            for _ in range(count_passes(self.model, adaptation)):
                estimated = ordered_map(partial(adapt_speaker, self.model, self._lang, test, words, adaptation), group)
                transforms_from = {}
                for batch, own in zip(batches, chain.from_iterable(estimated), strict=True):
                    transforms_from[batch.segments[0].id] = own
                    back_offs[batch.speaker, adaptation.by_posture and batch.posture] = own.back_offs
                found = self._search.recognise_batches(test, batches, partial(self._observe, transforms_from), weights)
                hypotheses.update(found)
                words.update(texts(found))
        return with_failures(test, hypotheses), {"back_offs": _count_back_offs(back_offs.values())}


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
    decoder, test = GmmDecoder(lang_dir, model_dir, graph_dir, settings, device), FeatureSet(test_dir)
    if first_pass_dir:
        weights = Weights(*(read_summary(first_pass_dir)[name] for name in Weights._fields))
        first_pass = read_hypotheses(first_pass_dir)
        if missing := {segment.id for segment in test.usable} - first_pass.keys():
            raise InputError(f"{first_pass_dir}: has no hypothesis for {min(missing)}")
    else:
        weights, first_pass = decoder.tune(dev_dir), None
    hypotheses, of_adaptation = decoder.recognise(test, weights, adaptation, first_pass)
    summary = weights._asdict() | of_adaptation
    write_hypotheses(out_dir, hypotheses)
    write_summary(out_dir, summary)
    logger.info("Decoded %d of %d segments with %s", len(test.usable), len(test.segments), summary)
