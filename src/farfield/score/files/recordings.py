"""cpWER, tcpWER, ORC-WER and DER over the recordings of two files."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from farfield.corpus.stm import StmLine
from farfield.score.counting import speakers
from farfield.score.counting.speakers import LimitError, Speech
from farfield.score.counting.word_times import Timed, counted_with_times
from farfield.score.files.formats import TimedFile

_PHRASE_PAUSE = 1.0  # seconds, across which a convention joins no words

log = logging.getLogger(__name__)


def _words_in_phrases(lines: Iterable[StmLine], counted: Callable[[str], Sequence[str]]) -> Iterator[Speech]:
    """Lines of one word each, which a convention must see together."""
    phrases: dict[str, list[list[Timed]]] = defaultdict(list)
    for line in sorted(lines, key=lambda line: line.start):
        own = phrases[line.speaker]
        if not own or line.start > own[-1][-1][2] + _PHRASE_PAUSE:
            own.append([])
        own[-1].append((line.text, line.start, line.end))
    for speaker, own in phrases.items():
        for phrase in own:
            yield from (Speech(speaker, start, end, [word]) for word, start, end in counted_with_times(phrase, counted))


def _by_recording(lines: Iterable[StmLine]) -> dict[str, list[StmLine]]:
    recordings = defaultdict(list)
    for line in lines:
        recordings[line.recording.casefold()].append(line)
    return recordings


@contextmanager
def _within_limits(measure: str, path: object) -> Iterator[None]:
    try:
        yield
    except LimitError as error:
        log.warning("%s: no %s, since in one recording %s", path, measure, error)


def _per_cent(errors: float, total: float) -> float | None:
    return round(100 * float(errors / total), 2) if total else None


def speaker_error_rates(
    reference: TimedFile, hypothesis: TimedFile, counted: Callable[[str], Sequence[str]]
) -> dict[str, Any]:
    """The measures that the two formats allow, in per cent. One that a recording is too large for is left out."""
    timed, formats = reference.has_times and hypothesis.has_times, {reference.format, hypothesis.format}

    def speech(file: TimedFile) -> dict[str, list[Speech]]:
        by_word, recordings = file.by_word and file.has_times, {}
        for name, lines in _by_recording(file.lines).items():
            turns = (
                Speech(one.speaker, one.start, one.end if timed else one.start, counted(one.text)) for one in lines
            )
            recordings[name] = list(_words_in_phrases(lines, counted) if by_word else turns)
        return recordings

    def paired(said: dict[str, list[Speech]], guessed: dict[str, list[Speech]]) -> list[tuple[list[Speech], ...]]:
        return [(said.get(name, []), guessed.get(name, [])) for name in said | guessed]

    rates: dict[str, Any] = {}
    if "RTTM" not in formats:
        pairs = paired(speech(reference), speech(hypothesis))
        words = sum(len(turn.words) for said, _ in pairs for turn in said)
        with _within_limits("cpWER", hypothesis.path):
            rates["cpwer"] = _per_cent(sum(speakers.cp_errors(*pair) for pair in pairs), words)
        if timed:
            with _within_limits("tcpWER", hypothesis.path):
                rates["tcpwer"] = _per_cent(sum(speakers.tcp_errors(*pair) for pair in pairs), words)
        with _within_limits("ORC-WER", hypothesis.path):
            found = [speakers.orc_errors(*pair) for pair in pairs]
            rates["orcwer"] = _per_cent(sum(errors for errors, _ in found), words)
            rates["orcwer_exact"] = all(exact for _, exact in found)
    if timed and "CTM" not in formats:  # the gaps between words are no pauses
        sides = (
            {name: [Speech(one.speaker, one.start, one.end) for one in lines] for name, lines in recordings.items()}
            for recordings in (_by_recording(reference.lines), _by_recording(hypothesis.lines))
        )
        with _within_limits("DER", hypothesis.path):
            seconds = [speakers.diarization_errors(*pair) for pair in paired(*sides)]
            *parts, total = np.reshape(seconds, (-1, 4)).sum(axis=0)
            keys = ("der", *speakers.DER_PARTS)
            rates |= {key: _per_cent(part, total) for key, part in zip(keys, (sum(parts), *parts), strict=True)}
    return rates
