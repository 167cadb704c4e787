"""Between a diariser's turns and the lines of a transcript."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from farfield.audio import SAMPLE_RATE, to_samples
from farfield.corpus.manifests import Segment
from farfield.corpus.spans import Spans
from farfield.transcribe.breaks import break_costs, cut_by_time
from farfield.transcribe.transcript import TimedWord, TranscriptSegment

_ONLY_SPEAKER = "speaker1"  # of words in which the diariser found nobody
_SWITCH = 0.3  # a change of speaker inside a clause costs as much as a word that lies so many seconds outside a turn
_LONGEST_PAUSE, _LONGEST_LINE = 0.7, 30  # seconds


def _spans_by_speaker(turns: Iterable[Segment]) -> dict[str, list[tuple[int, int]]]:
    spans = defaultdict(list)
    for turn in turns:
        spans[turn.speaker].append((turn.start, turn.end))
    return spans


def _distances(times: np.ndarray, spans: Spans) -> np.ndarray:
    """Of each time from the nearest span, in seconds."""
    starts, ends = (np.array(edges) / SAMPLE_RATE for edges in ([*spans.starts, np.inf], [-np.inf, *spans.ends]))
    following = np.searchsorted(starts, times)
    return np.minimum(starts[following] - times, times - ends[following]).clip(0)


def by_speaker(words: Sequence[TimedWord], turns: Sequence[Segment]) -> dict[str, list[TimedWord]]:
    """Words from all talkers' mixture go to the nearest turn. In doubt, a speaker changes at punctuation or a pause."""
    if not (words and (spans := _spans_by_speaker(turns))):
        return {_ONLY_SPEAKER: list(words)}
    middles = np.array([(word.start + word.end) / 2 for word in words])
    distances = np.stack([_distances(middles, Spans(own)) for own in spans.values()], 1)
    costs, origins = np.zeros(len(spans)), []
    for distance, switch in zip(distances, _SWITCH * (0.1 + np.array(break_costs(words))), strict=True):
        origins.append(np.where(costs <= costs.min() + switch, np.arange(len(spans)), costs.argmin()))
        costs = np.minimum(costs, costs.min() + switch) + distance
    speaker, names = int(costs.argmin()), list(spans)
    said: dict[str, list[TimedWord]] = {name: [] for name in names}
    for word, origin in zip(reversed(words), reversed(origins), strict=True):
        said[names[speaker]].append(word)
        speaker = origin[speaker]
    return {name: own[::-1] for name, own in said.items()}


def _lines(speaker: str, start: float, end: float, words: Sequence[TimedWord]) -> Iterable[TranscriptSegment]:
    lines = cut_by_time(words, _LONGEST_LINE)
    edges = pairwise([start, *(line[0].start for line in lines[1:]), end])
    return (TranscriptSegment(speaker, *span, tuple(line)) for span, line in zip(edges, lines, strict=True))


def speakers_lines(said: Mapping[str, Sequence[TimedWord]], turns: Sequence[Segment]) -> list[TranscriptSegment]:
    """A line for each turn that has words, grown to hold them. A speaker's turns join across a short pause.

    Speakers are numbered anew, as one may have no words.
    """
    spans, pause = _spans_by_speaker(turns), to_samples(_LONGEST_PAUSE)
    found: list[TranscriptSegment] = []
    for speaker, words in said.items():
        spoken = [*spans[speaker], *((to_samples(word.start), to_samples(word.end)) for word in words)]
        joined, inside = Spans((start, end + pause) for start, end in spoken), defaultdict(list)
        for word in sorted(words, key=lambda word: word.start):
            inside[bisect_right(joined.starts, to_samples(word.start)) - 1].append(word)
        for at, own in inside.items():
            found += _lines(speaker, joined.starts[at] / SAMPLE_RATE, (joined.ends[at] - pause) / SAMPLE_RATE, own)
    found.sort(key=lambda line: (line.start, line.end))
    numbers = {name: number for number, name in enumerate(dict.fromkeys(line.speaker for line in found), 1)}
    return [replace(line, speaker=f"speaker{numbers[line.speaker]}") for line in found]
