"""Pairing references with hypotheses, from Kaldi `text` files or STM files."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from farfield.corpus.manifests import ALL, KEPT_FOR_TOTAL, UNLABELLED
from farfield.corpus.stm import FORM, StmLine, Transcript, read_stm
from farfield.corpus.tables import Problems, read_rows, read_table
from farfield.errors import InputError

_TIMED = re.compile(r"(?:\S+\s+){3,7}\d+[.,]\d+\s+\d+[.,]\d+(?!\S)")
_OTHER_FORMATS = {".ctm", ".rttm", ".srt", ".vtt", ".json", ".jsonl", ".trn"}


class TextPair(NamedTuple):
    where: str
    reference: Transcript
    hypothesis: str | None  # None if the hypotheses lack it
    speaker: str | None
    classes: tuple[str, ...]


def is_stm(path: Path) -> bool:
    """By its ending, or because every line has times. A pipe can be read only once, and is taken for Kaldi's."""
    if (ending := Path(path.name.lower().removesuffix(".gz")).suffix) in _OTHER_FORMATS:
        raise InputError(f"{path}: a {ending} file cannot be scored; give a Kaldi text file or an STM file")
    if ending == ".stm" or not path.is_file():
        return ending == ".stm"
    return bool(rows := read_rows(path, FORM)) and all(_TIMED.match(line) for _, line in rows)


def _read(path: Path, form: str) -> dict[str, tuple[str, str]]:
    """Each utterance's place in the file, and its value."""
    table = read_table(path, form, problems := Problems())
    problems.refuse()
    return {name: (where, values[0]) for name, (where, values) in table.items() if values}


def from_tables(reference: Path, hypothesis: Path, classes: Path | None, speakers: Path | None) -> Iterator[TextPair]:
    references, hypotheses = _read(reference, "utterance words"), _read(hypothesis, "utterance words")
    for name, (where, _) in hypotheses.items() if references else ():
        if name not in references:
            raise InputError(f"{where}: utterance '{name}' is not in {reference}")
    class_of = _read(classes, "utterance class") if classes else {}
    speaker_of = _read(speakers, "utterance speaker") if speakers else {}
    if classes and references and class_of.keys().isdisjoint(references):
        raise InputError(f"{classes}: names no utterance of the reference")
    spellings: dict[str, str] = {}
    for name, (where, text) in references.items():
        if speakers and name not in speaker_of:
            raise InputError(f"{speakers}: no speaker for utterance '{name}'")
        place, label = class_of.get(name, (where, UNLABELLED))
        label = spellings.setdefault(label.casefold(), label)
        if label == ALL:
            raise InputError(f"{place}: {KEPT_FOR_TOTAL}")
        guess = hypotheses[name][1] if name in hypotheses else None
        speaker = speaker_of[name][1] if speakers else None
        yield TextPair(where, [text], guess, speaker, (label,) if classes else ())


LinePair = tuple[list[StmLine], list[StmLine]]  # of the reference and of the hypothesis


def _line_by_line(reference: list[StmLine], hypothesis: list[StmLine]) -> list[LinePair] | None:
    """None unless each line of the hypothesis has the times of one of the reference."""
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


def _read_stm(path: Path) -> list[StmLine]:
    lines = read_stm(path, problems := Problems())
    problems.refuse()
    return lines


def from_stm(reference: Path, hypothesis: Path) -> Iterator[TextPair]:
    references, hypotheses = _read_stm(reference), _read_stm(hypothesis)
    recordings = {line.recording.casefold() for line in references}
    for line in hypotheses if references else ():
        if line.recording.casefold() not in recordings:
            raise InputError(f"{line.where}: recording '{line.recording}' is not in {reference}")
    by_channel = {line.channel for line in references} == {line.channel for line in hypotheses}
    tracks: dict[tuple[str, str], LinePair] = defaultdict(lambda: ([], []))
    for side, lines in enumerate((references, hypotheses)):
        for line in lines:
            tracks[line.recording.casefold(), line.channel * by_channel][side].append(line)
    for said, guessed in tracks.values():
        ignored = [(line.start, line.end) for line in said if line.ignored]
        said, guessed = ([line for line in lines if line.is_turn] for lines in (said, guessed))
        spans = {(line.start, line.end) for line in said}
        guessed = [
            line
            for line in guessed
            if (line.start, line.end) in spans or not any(a <= (line.start + line.end) / 2 < b for a, b in ignored)
        ]
        for own, others in _line_by_line(said, guessed) or _between_pauses(said, guessed):
            speakers = {line.speaker for line in own}
            labels = tuple(
                label for line in own[:1] for label in line.labels if all(label in one.labels for one in own)
            )
            if ALL in labels:
                raise InputError(f"{own[0].where}: {KEPT_FOR_TOTAL}")
            yield TextPair(
                (own or others)[0].where,
                [item for line in own for item in line.transcript],
                " ".join(line.text for line in others) if others else None,
                speakers.pop() if len(speakers) == 1 else None,
                labels,
            )
