"""Training data with its current alignment and transforms, and the parallel passes over it."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property, reduce
from operator import add
from typing import NamedTuple

import numpy as np

from farfield.errors import InputError
from farfield.features.pipeline import Pipeline
from farfield.features.store import FeatureSet, by_speaker
from farfield.gmm.adapt import Transforms, adapted, estimate_transforms, gather_evidence
from farfield.gmm.align import Transcripts, align, compile_transcripts
from farfield.gmm.mixtures import Mixtures, Statistics
from farfield.gmm.posteriors import Accumulator, Posteriors, certain, posteriors
from farfield.gmm.settings import AdaptationSettings
from farfield.gmm.state_graph import topology
from farfield.gmm.tree import contexts, look_up
from farfield.gmm.tying import FOLDS, build_tree
from farfield.jobs.threads import ordered_map
from farfield.lang.folder import Lang

_CACHE_BYTES = 600_000_000  # frames past this are made again from disk on every pass
# A shard's sums cost as much to add as many frames do, and single precision limits its size from above.
_LEAST_SHARD_FRAMES, _MOST_SHARD_FRAMES, _ENOUGH_SHARDS = 300_000, 1_000_000, 16


class Expectation(NamedTuple):
    statistics: Statistics
    log_likelihood: float  # summed over the frames, without the determinants of any transforms


class TrainingSet:
    def __init__(
        self,
        features: FeatureSet,
        lang: Lang,
        pipeline: Pipeline,
        only: Collection[str] | None = None,
        gpu: str | None = None,
    ) -> None:
        """`gpu` is the torch device for the E step."""
        self.gpu = gpu
        self.features, self.lang, self.pipeline = features, lang, pipeline
        self.batches = features.batches(only)
        if not self.batches:
            raise InputError(f"{features.directory}: has no segment with usable audio to train on")
        self.frame_count = sum(int(batch.offsets[-1]) for batch in self.batches)
        self.labels: list[np.ndarray] = []
        self.pdfs: list[np.ndarray] = []
        self.visits = np.zeros(0)
        self.transforms: list[Transforms | None] = [None] * len(self.batches)
        self._cache: dict[int, np.ndarray] = {}

    def each[Result](self, function: Callable[[int], Result]) -> Iterator[Result]:
        """`function` of each batch's index."""
        return ordered_map(function, range(len(self.batches)))

    @cached_property
    def transcripts(self) -> list[Transcripts]:
        return [compile_transcripts((one.words for one in batch.segments), self.lang) for batch in self.batches]

    def use_pipeline(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self._cache.clear()

    def frames(self, index: int) -> np.ndarray:
        """A batch's frames before any speaker transform."""
        if self.transforms[index] is None and index in self._cache:
            return self._cache[index]
        return self.features.frames(self.batches[index], self.pipeline)

    def aligned_frames(self, index: int) -> np.ndarray:
        """A batch's frames as their pdfs see them."""
        if (frames := self._cache.get(index)) is None:
            frames = self.frames(index)
            if transforms := self.transforms[index]:
                frames = transforms.observe(frames).along(self.pdfs[index])
            if index * self.frame_count * frames.strides[0] < _CACHE_BYTES * len(self.batches):
                self._cache[index] = frames
        return frames

    def _contexts(self, index: int) -> np.ndarray:
        return contexts(self.labels[index], self.batches[index].offsets, len(self.lang.phones))

    def set_alignment(self, labels: list[np.ndarray], tree: np.ndarray) -> None:
        self.labels = labels
        self.pdfs = list(self.each(lambda index: look_up(tree, self._contexts(index))))
        self.visits = np.zeros(tree.max() + 1)
        for pdfs in self.pdfs:
            entered = pdfs[(np.diff(pdfs, prepend=-1) != 0) & (pdfs >= 0)]
            self.visits += np.bincount(entered, minlength=len(self.visits))
        if not self.visits.any():
            raise InputError(f"{self.features.directory}: no segment is aligned; are all too short for their words?")
        if any(self.transforms):
            self._cache.clear()

    def take_alignments(self, alignments: Mapping[str, np.ndarray], tree: np.ndarray) -> None:
        """Use stored alignments. A segment that has none of its own length waits for the next realignment."""

        def of(name: str, length: int) -> np.ndarray:
            return alignments[name] if len(alignments.get(name, ())) == length else np.full(length, -1, np.int16)

        length = self.features.length
        labels = [np.concatenate([of(one.id, length(one)) for one in batch.segments]) for batch in self.batches]
        self.set_alignment(labels, tree)

    def alignments(self) -> dict[str, np.ndarray]:
        return {
            segment.id: own
            for batch, labels in zip(self.batches, self.labels, strict=True)
            for segment, own in zip(batch.segments, batch.split(labels), strict=True)
        }

    def realign(self, mixtures: Mixtures, tree: np.ndarray) -> None:
        hmm, transcripts = topology(tree), self.transcripts

        def of_batch(index: int) -> np.ndarray:
            _, observations = adapted(self.transforms[index], mixtures, self.frames(index))
            return align(transcripts[index], self.batches[index].offsets, observations, mixtures, hmm)

        self.set_alignment(list(self.each(of_batch)), tree)

    def _sum(self, classes: int, shares_of: Callable[[int], tuple[Posteriors, float, np.ndarray]]) -> Expectation:
        """The sum over shards, which follow from the data and are added in order, so threads do not change it."""

        def of_shard(indices: np.ndarray) -> Expectation:
            accumulator, log_likelihood = None, 0.0
            for index in indices.tolist():
                shares, score, frames = shares_of(index)
                accumulator = (accumulator or Accumulator(classes, frames.shape[1])).add(shares, frames)
                log_likelihood += score
            assert accumulator
            return Expectation(accumulator.statistics(), log_likelihood)

        few, many = self.frame_count // _MOST_SHARD_FRAMES, self.frame_count // _LEAST_SHARD_FRAMES
        count = min(len(self.batches), max(2, few, min(many, _ENOUGH_SHARDS)))
        shards = ordered_map(of_shard, np.array_split(np.arange(len(self.batches)), count))
        return reduce(lambda left, right: Expectation(*map(add, left, right, strict=True)), shards)

    def pdf_statistics(self) -> Statistics:
        return self._sum(len(self.visits), lambda i: (certain(self.pdfs[i]), 0.0, self.aligned_frames(i))).statistics

    def expect(self, mixtures: Mixtures, source: Callable[[int], np.ndarray] | None = None) -> Expectation:
        """The E step. With `source`, `mixtures` model those frames instead: single-pass retraining."""

        def shares_of(index: int) -> tuple[Posteriors, float, np.ndarray]:
            frames = self.aligned_frames(index)
            return *posteriors(mixtures, source(index) if source else frames, self.pdfs[index]), frames

        return (
            self._expect_on_gpu(mixtures, source, self.gpu) if self.gpu else self._sum(len(mixtures.weights), shares_of)
        )

    def _expect_on_gpu(self, mixtures: Mixtures, source: Callable[[int], np.ndarray] | None, gpu: str) -> Expectation:
        from farfield.gmm.torch_mixtures import TorchMixtures

        def of_batch(index: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            frames = self.aligned_frames(index)
            return source(index) if source else frames, self.pdfs[index], frames

        model = TorchMixtures(mixtures, gpu)
        sums = model.new_sums(self.aligned_frames(0).shape[1])
        log_likelihood = sum(model.add(sums, *batch) for batch in self.each(of_batch))
        return Expectation(model.statistics(sums), log_likelihood)

    def grow_tree(self, leaves: int) -> np.ndarray:
        """Build a tree on the current alignment, and switch to its pdfs."""
        speakers = by_speaker(self.batches)
        fold = {index: number % FOLDS for number, own in enumerate(speakers) for index in own}

        def keys(index: int) -> np.ndarray:
            """Each frame's context and fold, or negative. With few speakers, a fold has a stretch of each batch."""
            found = self._contexts(index)
            own = fold[index] if len(speakers) >= FOLDS else np.arange(len(found)) * FOLDS // len(found)
            return FOLDS * found + own

        seen = np.unique(np.concatenate(list(self.each(lambda index: np.unique(keys(index))))))
        seen = seen[seen >= 0]

        def shares_of(index: int) -> tuple[Posteriors, float, np.ndarray]:
            own = keys(index)
            return certain(np.where(own >= 0, np.searchsorted(seen, own), -1)), 0.0, self.aligned_frames(index)

        tree = build_tree(seen, self._sum(len(seen), shares_of).statistics, len(self.lang.phones), leaves)
        self.set_alignment(self.labels, tree)
        return tree

    def adapt(self, mixtures: Mixtures) -> None:
        """Estimate every speaker's CMLLR transforms again."""
        settings, blocks = AdaptationSettings(method="cmllr"), self.pipeline.blocks

        def of_speaker(own: list[int]) -> list[Transforms]:
            evidence = [
                gather_evidence(mixtures, self.frames(i), self.pdfs[i], self.transforms[i], True, blocks) for i in own
            ]
            return estimate_transforms(evidence, [self.batches[i].posture for i in own], settings)

        self.transforms = [one for own in ordered_map(of_speaker, by_speaker(self.batches)) for one in own]
        self._cache.clear()

    def drop_transforms(self) -> Callable[[int], np.ndarray]:
        """Go back to unadapted frames. Returns what gives a batch's adapted ones."""
        transforms, self.transforms = self.transforms, [None] * len(self.batches)
        self._cache.clear()

        def adapted_frames(index: int) -> np.ndarray:
            own, frames = transforms[index], self.frames(index)
            return own.observe(frames).along(self.pdfs[index]) if own else frames

        return adapted_frames
