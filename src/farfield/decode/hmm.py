"""Timed words from an HMM whose states are scored by any model: a GMM or a hybrid's network."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from pathlib import Path

from farfield.decode.hypotheses import Hypotheses, Word, equal_spans
from farfield.decode.look_ahead import LookAhead, look_ahead_of
from farfield.decode.search import Weights, search
from farfield.decode.settings import DecodeSettings
from farfield.decode.tuning import count_word_errors, spread_sample, tune
from farfield.features.mel import FRAME_SHIFT
from farfield.features.store import Batch, FeatureSet
from farfield.gmm.align import align, compile_transcripts, word_spans
from farfield.gmm.likelihood import Observations, segment_scores
from farfield.gmm.mixtures import Mixtures
from farfield.gmm.state_graph import StateGraph, Topology
from farfield.jobs.threads import ordered_map
from farfield.lang.folder import Lang

# A batch as a model observes it. A hybrid's observations hold its scores, and its GMM gives the transitions.
Observed = tuple[Mixtures, Observations]
Observe = Callable[[FeatureSet, Batch], Observed]


@dataclass(frozen=True)
class HmmDecoder:
    lang: Lang
    hmm: Topology
    graph: StateGraph
    settings: DecodeSettings

    @cached_property
    def _look_ahead(self) -> LookAhead:
        return look_ahead_of(self.graph, int(self.hmm.tree.max()) + 1)

    def _words(
        self, batch: Batch, observed: Observed, trials: list[Weights], settings: DecodeSettings
    ) -> list[list[list[str]]]:
        mixtures, observations = observed
        scores = segment_scores(mixtures.packed, observations, batch.offsets)
        found = search(self.graph, scores, mixtures.transitions, trials, settings, self._look_ahead)
        return [[[self.lang.words[word] for word in words] for words in segments] for segments in found]

    def tune(self, dev_dir: Path | None, observe: Observe, usual_weight: float) -> Weights:
        """The searches are half as wide as the test's, since their errors need only rank the weights."""
        narrow = self.settings.model_copy(update={"max_active": self.settings.max_active // 2})

        def count_errors(features: FeatureSet, trials: list[Weights]) -> list[int]:
            def errors_in(batch: Batch) -> list[int]:
                said, observed = [segment.words for segment in batch.segments], observe(features, batch)
                return [count_word_errors(said, words) for words in self._words(batch, observed, trials, narrow)]

            sample = spread_sample(features.usable, self.settings.tuning_words)
            return list(map(sum, zip(*ordered_map(errors_in, features.batches(sample)), strict=True)))

        return tune(partial(count_errors, FeatureSet(dev_dir)) if dev_dir else None, self.settings, usual_weight)

    def _timed_words(self, batch: Batch, observed: Observed, weights: Weights) -> Iterable[tuple[str, list[Word]]]:
        """The graph emits words early or late, so their times come from aligning them."""
        (found,) = self._words(batch, observed, [weights], self.settings)
        mixtures, observations = observed
        labels = align(compile_transcripts(found, self.lang), batch.offsets, observations, mixtures, self.hmm)
        timed = []
        for segment, words, own in zip(batch.segments, found, batch.split(labels), strict=True):
            # A path that was cut off in mid-word may not fit; its words then share the time equally.
            spans = word_spans(own) if own[0] >= 0 else equal_spans(0, len(own), len(words))
            times = ((segment.start + FRAME_SHIFT * begin, segment.start + FRAME_SHIFT * end) for begin, end in spans)
            timed.append((segment.id, [Word(word, *span) for word, span in zip(words, times, strict=True)]))
        return timed

    def recognise(self, features: FeatureSet, observe: Observe, weights: Weights) -> Hypotheses:
        return with_failures(features, self.recognise_batches(features, features.batches(), observe, weights))

    def recognise_batches(
        self, features: FeatureSet, batches: list[Batch], observe: Observe, weights: Weights
    ) -> Hypotheses:
        timed = ordered_map(lambda one: self._timed_words(one, observe(features, one), weights), batches)
        return dict(chain.from_iterable(timed))


def with_failures(features: FeatureSet, hypotheses: Hypotheses) -> Hypotheses:
    """In the manifest's order. A segment without features is marked as failed."""
    return {segment.id: hypotheses.get(segment.id) for segment in features.segments}
