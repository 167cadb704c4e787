"""Decoding a set's features with a GMM-HMM, with or without adapting to each speaker."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import kaldialign
import numpy as np

from farfield.decode.graph import load_graph
from farfield.decode.hypotheses import Hypotheses, Word, read_hypotheses, read_summary, write_hypotheses, write_summary
from farfield.decode.search import Weights, search
from farfield.decode.settings import DecodeSettings
from farfield.decode.tuning import tune
from farfield.errors import InputError
from farfield.features.mel import FRAME_SHIFT
from farfield.features.store import Batch, FeatureSet, by_speaker
from farfield.gmm.adapt import Transforms, adapted, estimate_transforms, gather_evidence
from farfield.gmm.align import align, compile_transcripts, word_spans
from farfield.gmm.likelihood import Observations, observe
from farfield.gmm.mixtures import Mixtures
from farfield.gmm.model import Model
from farfield.gmm.settings import AdaptationSettings
from farfield.gmm.state_graph import StateGraph
from farfield.gmm.tree import contexts, look_up
from farfield.jobs.threads import ordered_map
from farfield.lang.folder import Lang

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recogniser:
    model: Model
    lang: Lang
    graph: StateGraph
    settings: DecodeSettings

    def _words(self, batch: Batch, mixtures: Mixtures, observations: Observations, weights: Weights) -> list[list[str]]:
        beam, max_active = self.settings.beam, self.settings.max_active
        found = search(self.graph, mixtures.packed, observations, batch.offsets, weights, beam, max_active)
        return [[self.lang.words[word] for word in words] for words in found]

    def tune(self, dev: FeatureSet) -> Weights:
        self.model.check_features(dev)

        def errors_in(batch: Batch, weights: Weights) -> int:
            heard = self._words(batch, self.model.mixtures, observe(self.model.frames(dev, batch)), weights)
            pairs = zip(batch.segments, heard, strict=True)
            return sum(kaldialign.edit_distance(one.words, words)["total"] for one, words in pairs if one.words)

        def count_errors(weights: Weights) -> int:
            return sum(ordered_map(lambda batch: errors_in(batch, weights), dev.batches()))

        return tune(count_errors, self.settings, self.model.mixtures.dimension)

    def _target(self, constrained: bool) -> Mixtures:
        """The mixtures that transforms of this kind are for."""
        return self.model.canonical if constrained and self.model.canonical else self.model.mixtures

    def _adapted(self, transforms: Transforms | None, frames: np.ndarray) -> tuple[Mixtures, Observations]:
        return adapted(transforms, self._target(bool(transforms and transforms.constrained)), frames)

    def adapt(
        self,
        features: FeatureSet,
        batches: list[Batch],
        words: Mapping[str, Sequence[str]],
        settings: AdaptationSettings,
    ) -> Sequence[Transforms | None]:
        """Transforms for the batches of one speaker, who is taken to have said `words`."""
        model, constrained = self.model, settings.method == "cmllr"
        frames = [model.frames(features, batch) for batch in batches]
        transcripts = [compile_transcripts((words[one.id] for one in batch.segments), self.lang) for batch in batches]
        transforms: Sequence[Transforms | None] = [None] * len(batches)
        for _ in range(settings.iterations):
            evidence = []
            for batch, own, said, current in zip(batches, frames, transcripts, transforms, strict=True):
                mixtures, observations = self._adapted(current, own)
                labels = align(said, batch.offsets, observations, mixtures, model.hmm)
                pdfs = look_up(model.tree, contexts(labels, batch.offsets, len(model.phones)))
                target, blocks = self._target(constrained), model.pipeline.blocks
                evidence.append(gather_evidence(target, own, pdfs, current, constrained, blocks))
            transforms = estimate_transforms(evidence, [batch.posture for batch in batches], settings)
        return transforms

    def _timed_words(
        self, features: FeatureSet, batch: Batch, transforms: Transforms | None, weights: Weights
    ) -> dict[str, list[Word]]:
        """The graph emits words early or late, so their times come from aligning them."""
        mixtures, observations = self._adapted(transforms, self.model.frames(features, batch))
        heard = self._words(batch, mixtures, observations, weights)
        labels = align(compile_transcripts(heard, self.lang), batch.offsets, observations, mixtures, self.model.hmm)
        timed = {}
        for segment, words, own in zip(batch.segments, heard, batch.split(labels), strict=True):
            # A path that was cut off in mid-word may not fit; its words then share the time equally.
            edges = np.linspace(0, len(own), len(words) + 1).astype(int).tolist()
            spans = word_spans(own) if own[0] >= 0 else list(pairwise(edges))
            timed[segment.id] = [
                Word(word, segment.start + FRAME_SHIFT * begin, segment.start + FRAME_SHIFT * end)
                for word, (begin, end) in zip(words, spans, strict=True)
            ]
        return timed

    def recognise(
        self, features: FeatureSet, weights: Weights, transforms: Sequence[Transforms | None] | None = None
    ) -> Hypotheses:
        """`transforms` go with `features.batches()`. A segment without features is marked as failed."""
        batches = features.batches()
        hypotheses: dict[str, list[Word] | None] = dict.fromkeys(segment.id for segment in features.segments)
        work = zip(batches, transforms or [None] * len(batches), strict=True)
        for timed in ordered_map(lambda pair: self._timed_words(features, *pair, weights), work):
            hypotheses |= timed
        return hypotheses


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
) -> None:
    """Write hypotheses for the test features.

    Adaptation starts from an unadapted decode, whose weights it keeps: dev has too little speech a speaker to adapt
    on. That decode is `first_pass_dir`, or is made here.
    """
    lang, test = Lang.load(lang_dir), FeatureSet(test_dir)
    model = Model.load(model_dir, lang)
    model.check_features(test)
    recogniser = Recogniser(model, lang, load_graph(graph_dir, model, lang), settings)
    if first_pass_dir:
        weights = Weights(*(read_summary(first_pass_dir)[name] for name in Weights._fields))
    elif settings.lm_weight is not None and settings.insertion_penalty is not None:
        weights = Weights(settings.lm_weight, settings.insertion_penalty)
    elif dev_dir:
        weights = recogniser.tune(FeatureSet(dev_dir))
    else:
        raise InputError("give dev features to tune on, or both the LM weight and the insertion penalty")

    summary: dict[str, Any] = weights._asdict()
    transforms = None
    if adaptation.method != "none":
        words = {segment.id: segment.words for segment in test.usable}
        if not adaptation.supervised:
            first_pass = read_hypotheses(first_pass_dir) if first_pass_dir else recogniser.recognise(test, weights)
            if missing := words.keys() - first_pass.keys():
                raise InputError(f"{first_pass_dir}: has no hypothesis for {min(missing)}")
            words = {name: [word.text for word in first_pass[name] or ()] for name in words}
        batches = test.batches()
        speakers = ([batches[index] for index in own] for own in by_speaker(batches))
        estimated = ordered_map(lambda own: recogniser.adapt(test, own, words, adaptation), speakers)
        transforms = [one for own in estimated for one in own]
        summary["back_offs"] = _count_back_offs(batches, transforms, adaptation.by_posture)
    write_hypotheses(out_dir, recogniser.recognise(test, weights, transforms))
    write_summary(out_dir, summary)
    logger.info("Decoded %d of %d segments with %s", len(test.usable), len(test.segments), summary)
