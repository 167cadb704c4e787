"""Giving a word to one talker only, where it is also heard in another's stream."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from farfield.audio import SAMPLE_RATE
from farfield.audio.stft import stft
from farfield.corpus.manifests import Segment, by_meeting
from farfield.decode.hypotheses import Hypotheses, Word

_SAME_TIME = SAMPLE_RATE // 4  # two streams place one word at most this far apart
_SHORTEST_SOUND = SAMPLE_RATE * 2 // 5  # coherence needs a number of frames
_LEAST_COHERENCE = 0.4
_BEYOND_CHANCE = 3  # words in a row
_CLEARLY_LOUDER = 2.0  # in power


class _Stream(NamedTuple):
    segment: Segment
    words: list[Word]
    samples: np.ndarray

    def between(self, start: int, end: int) -> np.ndarray:
        return self.samples[start - self.segment.start : end - self.segment.start]


def _overlapping(segments: Sequence[Segment]) -> Iterator[tuple[Segment, Segment]]:
    """The pairs of different talkers."""
    for own in by_meeting(segments).values():
        running: list[Segment] = []
        for segment in sorted(own, key=lambda one: (one.start, one.id)):
            running = [one for one in running if one.end > segment.start]
            yield from ((one, segment) for one in running if one.speaker != segment.speaker)
            running.append(segment)


def _shared_runs(first: Sequence[Word], second: Sequence[Word]) -> list[list[tuple[int, int]]]:
    """The places of the words that both have at the same time. A run goes on across one word that differs."""
    runs: list[list[tuple[int, int]]] = []
    free = 0
    for i, word in enumerate(first):
        for j in range(free, len(second)):
            if (lag := (second[j].start + second[j].end - word.start - word.end) // 2) > _SAME_TIME:
                break
            if lag < -_SAME_TIME:
                free = j + 1
            elif second[j].text == word.text:
                if not runs or i - runs[-1][-1][0] > 2 or j - runs[-1][-1][1] > 2:
                    runs.append([])
                runs[-1].append((i, j))
                free = j + 1
                break
    return runs


def _sounds(streams: Sequence[_Stream], run: Sequence[tuple[int, int]]) -> np.ndarray:
    """[2, samples]: what both streams hold while the words last."""
    start = min(one.words[at].start for one, at in zip(streams, run[0], strict=True))
    end = max(one.words[at].end for one, at in zip(streams, run[-1], strict=True))
    margin = max(_SHORTEST_SOUND - (end - start), 0) // 2
    start = max(start - margin, *(one.segment.start for one in streams))
    end = max(min(end + margin, *(one.segment.end for one in streams)), start)
    return np.stack([one.between(start, end) for one in streams]).astype(np.float64)


def _coherence(sounds: np.ndarray) -> float:
    """Near 1 for one sound through two filters, and near 0 for two voices, even if they say the same word."""
    spectra = stft(sounds, 512, 128).astype(np.complex128)
    shared, powers = np.abs((spectra[0] * spectra[1].conj()).sum(0)), (np.abs(spectra) ** 2).sum(1)
    return float(shared.sum() / max(np.sqrt(powers.prod(0)).sum(), 1e-30)) ** 2


def _weaker(sounds: np.ndarray, margin: float) -> int | None:
    first, second = (sounds**2).sum(1)
    return 0 if margin * first < second else 1 if margin * second < first else None


def _leaked(streams: Sequence[_Stream], run: Sequence[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """The stream and the place of each word of a run that is to go."""
    sounds = [_sounds(streams, [pair]) for pair in run]
    if len(run) < _BEYOND_CHANCE and max(map(_coherence, sounds)) < _LEAST_COHERENCE:
        return
    if (
        usual := _weaker(_sounds(streams, run), 1.05)
    ) is None:  # nothing was separated, so the floor is with the longer turn
        usual = int(len(streams[1].words) <= len(streams[0].words))
    # A run may cross a change of talker, so each word has a say.
    sides = [usual if (side := _weaker(sound, _CLEARLY_LOUDER)) is None else side for sound in sounds]
    for index, (side, pair) in enumerate(zip(sides, run, strict=True)):
        first = run[index - 1][side] + 1 if index and sides[index - 1] == side else pair[side]
        yield from ((side, at) for at in range(first, pair[side] + 1))


def without_leaks(
    segments: Sequence[Segment], hypotheses: Hypotheses, read: Callable[[Segment], np.ndarray | None]
) -> Hypotheses:
    """Where two talkers' segments have one word from one sound, only the stream in which it is louder keeps it.

    `read` gives what the recogniser was given: [streams, samples].
    """
    leaked: dict[str, set[int]] = defaultdict(set)
    read = lru_cache(8)(read)
    for pair in _overlapping([segment for segment in segments if hypotheses.get(segment.id)]):
        words = [hypotheses[one.id] or [] for one in pair]
        for run in _shared_runs(*words):
            audio = [samples[0] for samples in map(read, pair) if samples is not None]
            for side, at in _leaked([_Stream(*parts) for parts in zip(pair, words, audio, strict=True)], run):
                leaked[pair[side].id].add(at)
    return {
        name: None if words is None else [word for at, word in enumerate(words) if at not in leaked[name]]
        for name, words in hypotheses.items()
    }
