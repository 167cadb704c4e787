"""cpWER, tcpWER, ORC-WER and DER over the recordings of two files."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from farfield.corpus.stm import StmLine
from farfield.score.counting import speakers
from farfield.score.counting.speakers import LimitError, Speech
from farfield.score.counting.word_times import Timed, counted_with_times
from farfield.score.files.formats import TimedFile
from farfield.score.statistics.bootstrap import Estimate, Rate, estimate
from farfield.score.study import ScoringSettings

MEASURES = {"cpwer": "cpWER", "tcpwer": "tcpWER", "orcwer": "ORC-WER", "der": "DER"}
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


@dataclass(frozen=True)
class SpeakerErrors:
    counts: dict[str, dict[str, tuple[float, float]]]  # by measure and recording: errors, and what they are a share of
    orc_is_exact: bool = True
    by_channel: bool = False  # whether the hypotheses name no speakers, so that channels stand in for them

    def total(self, measure: str) -> tuple[float, float]:
        errors, whole = np.reshape(list(self.counts[measure].values()), (-1, 2)).sum(axis=0).tolist()
        return errors, whole

    def rates(self) -> dict[str, Any]:
        """In per cent."""
        rates: dict[str, Any] = {measure: _per_cent(*self.total(measure)) for measure in self.counts}
        return rates | {"orcwer_exact": self.orc_is_exact} if "orcwer" in rates else rates

    def less(self, other: SpeakerErrors, measure: str, settings: ScoringSettings) -> Estimate:
        """The paired test, over recordings: a word that goes to the wrong speaker is an error of two speakers."""
        recordings = sorted(self.counts[measure] | other.counts[measure])
        first, second = (
            np.array([one.counts[measure].get(name, (0, 0)) for name in recordings]) for one in (self, other)
        )
        rates = [Rate(first[:, :1], first[:, 1]), Rate(-second[:, :1], second[:, 1])]
        return estimate(rates, settings.draws, settings.seed)[0]


def speaker_errors(
    reference: TimedFile, hypothesis: TimedFile, counted: Callable[[str], Sequence[str]]
) -> SpeakerErrors:
    """The measures that the two formats allow. One that a recording is too large for is left out."""
    timed, formats = reference.has_times and hypothesis.has_times, {reference.format, hypothesis.format}

    def speech(file: TimedFile) -> dict[str, list[Speech]]:
        by_word, recordings = file.by_word and file.has_times, {}
        for name, lines in _by_recording(file.lines).items():
            turns = (
                Speech(one.speaker, one.start, one.end if timed else one.start, counted(one.text)) for one in lines
            )
            recordings[name] = list(_words_in_phrases(lines, counted) if by_word else turns)
        return recordings

    def paired(said: dict[str, list[Speech]], guessed: dict[str, list[Speech]]) -> dict[str, tuple[list[Speech], ...]]:
        return {name: (said.get(name, []), guessed.get(name, [])) for name in said | guessed}

    counts: dict[str, dict[str, tuple[float, float]]] = {}
    orc_is_exact = True
    if "RTTM" not in formats:
        pairs = paired(speech(reference), speech(hypothesis))
        words = {name: sum(len(turn.words) for turn in said) for name, (said, _) in pairs.items()}
        with _within_limits("cpWER", hypothesis.path):
            counts["cpwer"] = {name: (speakers.cp_errors(*pair), words[name]) for name, pair in pairs.items()}
        if timed:
            with _within_limits("tcpWER", hypothesis.path):
                counts["tcpwer"] = {name: (speakers.tcp_errors(*pair), words[name]) for name, pair in pairs.items()}
        with _within_limits("ORC-WER", hypothesis.path):
            found = {name: speakers.orc_errors(*pair) for name, pair in pairs.items()}
            counts["orcwer"] = {name: (errors, words[name]) for name, (errors, _) in found.items()}
            orc_is_exact = all(exact for _, exact in found.values())
    if timed and "CTM" not in formats:  # the gaps between words are no pauses
        sides = (
            {name: [Speech(one.speaker, one.start, one.end) for one in lines] for name, lines in recordings.items()}
            for recordings in (_by_recording(reference.lines), _by_recording(hypothesis.lines))
        )
        with _within_limits("DER", hypothesis.path):
            seconds = {name: speakers.diarization_errors(*pair) for name, pair in paired(*sides).items()}
            counts["der"] = {name: (sum(one[:3]), one.speech) for name, one in seconds.items()}
            for part, key in enumerate(speakers.DER_PARTS):
                counts[key] = {name: (one[part], one.speech) for name, one in seconds.items()}
    by_channel = hypothesis.format == "CTM" and all(line.speaker == line.channel for line in hypothesis.lines)
    return SpeakerErrors(counts, orc_is_exact, by_channel)
