"""Pairing references with hypotheses, from Kaldi `text` files or from files with times."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from farfield.corpus.manifests import ALL, KEPT_FOR_TOTAL, UNLABELLED
from farfield.corpus.stm import StmLine
from farfield.corpus.tables import Problems, read_table
from farfield.errors import InputError
from farfield.score.files.formats import TimedFile

LinePair = tuple[list[StmLine], list[StmLine]]  # of the reference and of the hypothesis


class TextPair(NamedTuple):
    where: str
    name: str  # of the utterance or the recording
    reference: str
    hypothesis: str | None  # None if the hypotheses lack it
    speaker: str | None
    classes: tuple[str, ...]
    # Of the reference and of the hypothesis, where the files have times. They hold the alternatives.
    lines: Sequence[StmLine] = ()
    guesses: Sequence[StmLine] = ()


def _read(path: Path, form: str) -> dict[str, tuple[str, str]]:
    """Each utterance's place in the file, and its value."""
    table = read_table(path, form, problems := Problems())
    problems.refuse()
    return {name: (where, values[0]) for name, (where, values) in table.items() if values}


def _undecoded(reference: Path, classes: Path | None, speakers: Path | None) -> Iterator[TextPair]:
    if not (references := _read(reference, "utterance words")):
        raise InputError(f"{reference}: no utterances")
    class_of = _read(classes, "utterance class") if classes else {}
    speaker_of = _read(speakers, "utterance speaker") if speakers else {}
    if classes and class_of.keys().isdisjoint(references):
        raise InputError(f"{classes}: names no utterance of the reference")
    spellings: dict[str, str] = {}
    for name, (where, text) in references.items():
        if speakers and name not in speaker_of:
            raise InputError(f"{speakers}: no speaker for utterance '{name}'")
        place, label = class_of.get(name, (where, UNLABELLED))
        label = spellings.setdefault(label.casefold(), label)
        if label == ALL:
            raise InputError(f"{place}: {KEPT_FOR_TOTAL}")
        speaker = speaker_of[name][1] if speakers else None
        yield TextPair(where, name, text, None, speaker, (label,) if classes else ())


def from_tables(
    reference: Path, hypotheses: Sequence[Path], classes: Path | None, speakers: Path | None
) -> Iterator[list[TextPair]]:
    """The pairs of each file of hypotheses. Any file may be a pipe, and so is read once."""
    undecoded = {pair.name: pair for pair in _undecoded(reference, classes, speakers)}
    for path in hypotheses:
        pairs = undecoded.copy()
        for name, (where, text) in _read(path, "utterance words").items():
            if name not in pairs:
                raise InputError(f"{where}: utterance '{name}' is not in {reference}")
            pairs[name] = pairs[name]._replace(hypothesis=text)
        yield list(pairs.values())


def _line_by_line(reference: list[StmLine], hypothesis: list[StmLine]) -> list[LinePair] | None:
    """Lines paired by their times; None unless each of the hypothesis has the times of one of the reference."""
    groups: list[LinePair] = [([line], []) for line in reference]
    waiting = defaultdict(list)
    for group in groups:
        waiting[round(group[0][0].start, 2), round(group[0][0].end, 2)].append(group)
    for line in hypothesis:
        if not (alike := waiting[round(line.start, 2), round(line.end, 2)]):
            return None
        own = next((i for i, group in enumerate(alike) if group[0][0].speaker == line.speaker), 0)
        alike.pop(own)[1].append(line)
    return groups


def _between_pauses(reference: list[StmLine], hypothesis: list[StmLine]) -> list[LinePair]:
    """The lines from one moment at which neither file has any to the next."""
    groups, end = list[LinePair](), -1.0
    sided = [(line, side) for side, lines in enumerate((reference, hypothesis)) for line in lines]
    for line, side in sorted(sided, key=lambda item: (item[0].start, item[0].end, item[0].speaker)):
        if line.start >= end:
            groups.append(([], []))
        groups[-1][side].append(line)
        end = max(end, line.end)
    return groups


def _by_middles(reference: list[StmLine], words: list[StmLine]) -> list[LinePair]:
    """Each word goes to the first lines that end after its middle, or else to the last, as in sclite."""
    groups = _between_pauses(reference, []) or [([], [])]
    ends = [max(line.end for line in lines) for lines, _ in groups[:-1]]
    for word in sorted(words, key=lambda word: word.start):
        groups[bisect_right(ends, (word.start + word.end) / 2)][1].append(word)
    return groups


def _tracks(reference: TimedFile, hypothesis: TimedFile) -> Iterable[LinePair]:
    """The lines of each recording, or of each of its channels if the two files agree on those."""
    said, guessed = ({line.channel.casefold() for line in file.lines} for file in (reference, hypothesis))
    by_channel = said == guessed or (hypothesis.format == "CTM" and len(guessed) > 1 and guessed < said)
    tracks: dict[tuple[str, str], LinePair] = defaultdict(lambda: ([], []))
    for side, file in enumerate((reference, hypothesis)):
        for line in file.lines:
            tracks[line.recording.casefold(), line.channel.casefold() if by_channel else ""][side].append(line)
    return tracks.values()


def _ignored_spans(reference: list[StmLine], by_word: bool) -> list[tuple[float, float]]:
    """A CTM word in a pause goes to the next line, or else to the last, also if that one is to be ignored."""
    spans = [(line.start, line.end) for line in reference if line.ignored]
    if not by_word:
        return spans
    lines = sorted(reference, key=lambda line: line.start)
    ends = [0.0, *accumulate((line.end for line in lines), max)]
    spans += [(end, line.start) for end, line in zip(ends, lines, strict=False) if line.ignored]
    return [*spans, (ends[-1], math.inf)] if lines and lines[-1].ignored else spans


def scored_tracks(reference: TimedFile, hypothesis: TimedFile) -> Iterator[LinePair]:
    """The tracks without their gaps, and without what the reference says is to be ignored."""
    recordings = {line.recording.casefold() for line in reference.lines}
    for line in hypothesis.lines:
        if line.recording.casefold() not in recordings:
            raise InputError(f"{line.where}: recording '{line.recording}' is not in {reference.path}")
    for said, guessed in _tracks(reference, hypothesis):
        ignored = _ignored_spans(said, by_word=hypothesis.format == "CTM")
        said, guessed = ([line for line in lines if line.is_turn] for lines in (said, guessed))
        spans = {(line.start, line.end) for line in said}
        guessed = [
            line
            for line in guessed
            if (line.start, line.end) in spans or not any(a <= (line.start + line.end) / 2 < b for a, b in ignored)
        ]
        if said or guessed:
            yield said, guessed


def from_tracks(tracks: Iterable[LinePair], reference: TimedFile, hypothesis: TimedFile) -> Iterator[TextPair]:
    whole = reference.format == "CTM" or not (reference.has_times and hypothesis.has_times)
    for said, guessed in tracks:
        if whole:
            groups = [(sorted(said, key=lambda line: line.start), sorted(guessed, key=lambda line: line.start))]
        elif hypothesis.format == "CTM":
            groups = _by_middles(said, guessed)
        else:
            groups = _line_by_line(said, guessed) or _between_pauses(said, guessed)
        for own, others in groups:
            speakers = {line.speaker for line in own}
            candidates = own[0].labels if own else ()
            labels = tuple(label for label in candidates if all(label in line.labels for line in own))
            if ALL in labels:
                raise InputError(f"{own[0].where}: {KEPT_FOR_TOTAL}")
            decoded = others or (guessed and hypothesis.format == "CTM")  # a CTM file cannot list an empty line
            yield TextPair(
                (own or others)[0].where,
                (own or others)[0].recording,
                " ".join(line.text for line in own),
                " ".join(line.text for line in others) if decoded else None,
                speakers.pop() if len(speakers) == 1 else None,
                labels,
                own,
                others,
            )
