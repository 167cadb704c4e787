"""Errors in who said what and when, for one recording: cpWER, tcpWER and ORC-WER by meeteval, DER by pyannote.

Speakers are paired here on meeteval's distances, since its own functions stop at 20 speakers, give no alignment, and
take memory in the square of a speaker's words.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from meeteval.wer.matching import cy_levenshtein
from meeteval.wer.wer import orc
from meeteval.wer.wer.time_constrained import character_based, character_based_points
from scipy.optimize import linear_sum_assignment

from farfield.errors import InputError
from farfield.score.counting.alignment import count_errors

COLLAR = 5.0  # seconds by which tcpWER lets a word miss its time, as in the CHiME challenges
DER_PARTS = ("der_missed", "der_false_alarm", "der_confused")  # the keys of the first three `TimeErrors`
# The limits of each side of a recording. Time grows with the product of the two sides.
MAX_SPEAKERS, MAX_WORDS, MAX_TURNS = 200, 100_000, 20_000
MAX_UNBROKEN_WORDS = 15_000  # of one speaker, without a pause of twice the collar
MAX_ORC_SPEAKERS, MAX_ORC_WORDS, MAX_ORC_TURNS = 10, 25_000, 5000
_EXACT_ORC_STATES, _EXACT_ORC_STEPS = 2e7, 5e8  # 16 bytes a state


class LimitError(InputError):
    """A recording is too large for a measure."""


class Speech(NamedTuple):
    """A turn, or a single word. Times are seconds."""

    speaker: str
    start: float
    end: float
    words: Sequence[str] = ()


class PlacedWord(NamedTuple):
    """A word with the time in which it can be matched, and the index of the `Speech` that holds it."""

    text: str
    start: float
    end: float
    source: int

    @property
    def middle(self) -> float:
        return (self.start + self.end) / 2


class TimeErrors(NamedTuple):
    """Seconds, counted once for each speaker. DER is the first three over the last."""

    missed: float
    false_alarm: float
    confused: float
    speech: float


Stream = list[PlacedWord]  # all of one speaker's words
WordPair = tuple[PlacedWord | None, PlacedWord | None]  # None is the missing side of an insertion or a deletion


def _check(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise LimitError(f"{count:,} {what} are over the limit of {limit:,}")


def _streams(speech: Sequence[Speech], timing: Callable[..., Any], collar: float = 0.0) -> list[Stream]:
    _check(sum(len(one.words) for one in speech), MAX_WORDS, "words")
    streams = defaultdict(list)
    for index, one in sorted(enumerate(speech), key=lambda item: item[1].start):
        for word, (start, end) in zip(one.words, timing((one.start, one.end), one.words), strict=True):
            # Rounding keeps times equal that are equal as decimals, which is how meeteval reads them.
            span = round(float(start) - collar, 9), round(float(end) + collar, 9)
            streams[one.speaker].append(PlacedWord(word, *span, index))
    _check(len(streams), MAX_SPEAKERS, "speakers")
    return list(streams.values())


def _texts(stream: Stream) -> list[str]:
    return [word.text for word in stream]


def _spans(stream: Stream) -> list[tuple[float, float]]:
    return [(word.start, word.end) for word in stream]


def _paired_speakers(
    reference: Sequence[Speech], hypothesis: Sequence[Speech], distance: Callable[[Stream, Stream], int]
) -> list[tuple[Stream, Stream]]:
    """The pairing with the fewest errors. A speaker who is left over is paired with no words."""
    said, guessed = _streams(reference, character_based), _streams(hypothesis, character_based_points, COLLAR)
    savings = [[len(one) + len(other) - distance(one, other) for other in guessed] for one in said]
    rows, columns = linear_sum_assignment(np.reshape(savings, (len(said), len(guessed))), maximize=True)
    pairs = [(said[row], guessed[column]) for row, column in zip(rows, columns, strict=True)]
    pairs += [(one, []) for row, one in enumerate(said) if row not in rows]
    return pairs + [([], other) for column, other in enumerate(guessed) if column not in columns]


def cp_errors(reference: Sequence[Speech], hypothesis: Sequence[Speech]) -> int:
    """The errors of cpWER: each speaker's words are joined in order of time, and aligned with one other speaker's."""

    def distance(said: Stream, guessed: Stream) -> int:
        return cy_levenshtein.levenshtein_distance(_texts(said), _texts(guessed))

    pairs = _paired_speakers(reference, hypothesis, distance)
    return sum(sum(count_errors(_texts(said), _texts(guessed))) for said, guessed in pairs)


def _between_pauses(said: Stream, guessed: Stream) -> Iterator[tuple[Stream, Stream]]:
    """Pieces that can be aligned one by one, as no word of one can be matched with a word of another."""
    words = []
    for side, stream in enumerate((said, guessed)):
        # Where a speaker's turns overlap, a later word may begin sooner.
        earliest = np.minimum.accumulate([word.start for word in reversed(stream)])[::-1]
        words += [(start, side, word) for start, word in zip(earliest.tolist(), stream, strict=True)]
    piece: tuple[Stream, Stream] = ([], [])
    latest = -np.inf
    for start, side, word in sorted(words, key=lambda item: item[0]):
        if start > latest:
            yield piece
            piece = ([], [])
        piece[side].append(word)
        latest = max(latest, word.end)
    yield piece


def tcp_alignment(reference: Sequence[Speech], hypothesis: Sequence[Speech]) -> list[WordPair]:
    """The alignment behind tcpWER, which is cpWER with no word matched further than `COLLAR` from its time."""

    def timed(said: Stream, guessed: Stream) -> tuple[Any, ...]:
        return _texts(said), _texts(guessed), _spans(said), _spans(guessed)

    def distance(said: Stream, guessed: Stream) -> int:
        return cy_levenshtein.time_constrained_levenshtein_distance(*timed(said, guessed))

    alignment: list[WordPair] = []
    for pair in _paired_speakers(reference, hypothesis, distance):
        for said, guessed in _between_pauses(*pair):
            _check(min(len(said), len(guessed)), MAX_UNBROKEN_WORDS, f"words without a pause of {2 * COLLAR:g} s")
            found = cy_levenshtein.time_constrained_levenshtein_distance_with_alignment(*timed(said, guessed))
            alignment += [
                (None if i is None else said[i], None if j is None else guessed[j]) for i, j in found["alignment"]
            ]
    return alignment


def tcp_errors(reference: Sequence[Speech], hypothesis: Sequence[Speech]) -> int:
    pairs = tcp_alignment(reference, hypothesis)
    return sum(not (said and guessed and said.text == guessed.text) for said, guessed in pairs)


def orc_errors(reference: Sequence[Speech], hypothesis: Sequence[Speech]) -> tuple[int, bool]:
    """The errors of ORC-WER, where each reference turn goes to whichever speaker fits it, and whether they are exact.

    The exact search grows with the product of the speakers' words. Where that is too much, a greedy search gives an
    upper bound.
    """
    turns = sorted((turn for turn in reference if turn.words), key=lambda turn: turn.start)
    said, streams = [word for turn in turns for word in turn.words], _streams(hypothesis, character_based_points)
    if len(streams) < 2 or not said:
        return sum(count_errors(said, [word.text for stream in streams for word in stream])), True
    _check(len(streams), MAX_ORC_SPEAKERS, "speakers")
    _check(max(len(said), sum(map(len, streams))), MAX_ORC_WORDS, "words")
    _check(len(turns), MAX_ORC_TURNS, "turns")
    places = prod(len(stream) + 1 for stream in streams)
    exact = places * (len(turns) + 2) <= _EXACT_ORC_STATES and places * len(said) * len(streams) <= _EXACT_ORC_STEPS
    search = orc.orc_word_error_rate if exact else orc.greedy_orc_word_error_rate
    found = search(
        [{"speaker": turn.speaker, "words": " ".join(turn.words)} for turn in turns],
        [{"speaker": str(index), "words": " ".join(_texts(stream))} for index, stream in enumerate(streams)],
        reference_sort=False,
        hypothesis_sort=False,
    )
    return found.errors, exact or not found.errors


def _annotation(turns: Sequence[Speech]) -> Any:
    """Pyannote's form of turns. Where a speaker's own turns overlap, they count once."""
    from pyannote.core import Annotation, Segment

    _check(len(turns), MAX_TURNS, "turns")
    _check(len({turn.speaker for turn in turns}), MAX_SPEAKERS, "speakers")
    records = ((Segment(turn.start, turn.end), index, turn.speaker) for index, turn in enumerate(turns))
    return Annotation.from_records(record for record in records if record[0]).support()


def diarization_errors(reference: Sequence[Speech], hypothesis: Sequence[Speech]) -> TimeErrors:
    """The parts of DER, with overlap scored and no collar."""
    from pyannote.core import Segment, Timeline
    from pyannote.metrics.diarization import DiarizationErrorRate  # takes over a second

    whole = Timeline([Segment(0, max((turn.end for turn in (*reference, *hypothesis)), default=0))])
    parts = DiarizationErrorRate().compute_components(_annotation(reference), _annotation(hypothesis), uem=whole)
    return TimeErrors(*(parts[name] for name in ("missed detection", "false alarm", "confusion", "total")))


def partners_in_time(reference: Sequence[Speech], hypothesis: Sequence[Speech]) -> dict[str, str]:
    """The reference speaker that DER pairs with each hypothesised one, where there is one."""
    from pyannote.metrics.diarization import DiarizationErrorRate

    return DiarizationErrorRate().optimal_mapping(_annotation(reference), _annotation(hypothesis))
