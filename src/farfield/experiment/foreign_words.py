"""Hypotheses that were made elsewhere, stored as a decode of a test set."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

from farfield.audio import to_samples
from farfield.choices import Turns
from farfield.corpus.manifests import Segment, by_meeting, read_segments, write_segments
from farfield.corpus.stm import StmLine
from farfield.corpus.tables import Problems, read_table
from farfield.corpus.wording import TextForm, tidy
from farfield.decode.hypotheses import Word, equal_spans, write_hypotheses, write_summary
from farfield.errors import InputError
from farfield.experiment.turns import TURNS
from farfield.score.files.formats import KALDI, TimedFile, format_of, read_timed
from farfield.score.files.placing import Phrase, place_words

logger = logging.getLogger(__name__)

BY_REFERENCE = "placed_by_reference"  # in the decode's summary

Heard = dict[str, list[Word]]  # by segment id
Spread = Callable[[str, int, int], list[Word]]  # a text's words, from one sample to another


def _spread(form: TextForm, text: str, start: int, end: int) -> list[Word]:
    words = tidy(text, form).split()
    return [Word(word, *span) for word, span in zip(words, equal_spans(start, end, len(words)), strict=True)]


def _by_name(corpus: Iterable[Segment]) -> dict[str, Segment]:
    """Segments under their ids, and under those of an export for Kaldi, which may put the speaker in front."""
    return {
        name.casefold(): one
        for one in corpus
        for name in (f"{one.speaker}-{one.id}", f"{one.speaker}!{one.id}", one.id)
    }


def _from_text(path: Path, corpus: Sequence[Segment], spread: Spread) -> Heard:
    table, known, heard = read_table(path, "utterance words", problems := Problems()), _by_name(corpus), {}
    problems.refuse()
    for name, (where, values) in table.items():
        if not (segment := known.get(name.casefold())):
            raise InputError(f"{where}: the corpus has no utterance '{name}'; its ids are like {corpus[0].id}")
        heard[segment.id] = spread(" ".join(values or ()), segment.start, segment.end)
    return heard


def _phrase(line: StmLine, spread: Spread) -> Phrase:
    start, end = to_samples(line.start), to_samples(line.end)
    return Phrase(line.speaker, start, end, spread(line.text, start, end))


def _sorted_out(file: TimedFile, corpus: Sequence[Segment], spread: Spread) -> tuple[Heard, dict[str, list[Phrase]]]:
    """The words of lines that name an utterance, whose times count from its start; and by recording, the others."""
    known, meetings = _by_name(corpus), {one.meeting.casefold(): one.meeting for one in corpus}
    heard: Heard = defaultdict(list)
    phrases, timed = defaultdict(list), file.has_times
    for line in sorted((line for line in file.lines if line.is_turn), key=lambda line: line.start):
        name = "_".join(line.recording.split()).casefold()
        if name in meetings and timed:
            phrases[meetings[name]].append(_phrase(line, spread))
        elif segment := known.get(name):
            start, end = (to_samples(line.start), to_samples(line.end)) if timed else (0, segment.end - segment.start)
            heard[segment.id] += spread(line.text, segment.start + start, segment.start + end)
        elif name in meetings:
            raise InputError(f"{line.where}: has no times, so its words cannot be given to the recording's segments")
        else:
            raise InputError(
                f"{line.where}: the corpus has no recording or utterance '{line.recording}'; "
                f"its ids are like {corpus[0].meeting} and {corpus[0].id}"
            )
    return heard, phrases


def _in_segments(
    file: TimedFile, corpus: Sequence[Segment], test: Sequence[Segment], spread: Spread
) -> tuple[Heard, int]:
    """The words by segment, and how many of them the reference placed."""
    (heard, phrases), segments_in = _sorted_out(file, corpus, spread), by_meeting(corpus)
    scored, outside, by_reference = {one.id for one in test}, 0, 0
    for meeting, own in by_meeting(test).items():
        if meeting in phrases:
            placed = place_words(phrases[meeting], segments_in[meeting], scored)
            heard |= {name: heard[name] + words for name, words in placed.words.items()}
            outside, by_reference = outside + placed.outside, by_reference + placed.by_reference
        elif file.format == "CTM" and any(one.id in heard for one in own):  # it cannot list an empty utterance
            heard |= {one.id: [] for one in own if one.id not in heard}
    if outside:
        logger.warning("%s: %d words lie outside the reference's segments, and are not scored", file.path, outside)
    return heard, by_reference


def _own_turns(
    file: TimedFile | None, path: Path, corpus: Sequence[Segment], test: Sequence[Segment], spread: Spread
) -> tuple[list[Segment], Heard]:
    """The file's lines as turns, for scoring whole meetings."""
    by_utterance, phrases = _sorted_out(file, corpus, spread) if file else ({}, {})
    if not file or file.format == "CTM" or by_utterance:
        raise InputError(f"{path}: 'turns: estimated' needs STM or SegLST with recordings, speakers and times")
    turns, heard, segments_in = [], {}, by_meeting(corpus)
    for meeting, own in by_meeting(test).items():
        if len(own) < len(segments_in[meeting]):
            raise InputError(f"{path}: 'turns: estimated' needs whole meetings, and the test set has part of {meeting}")
        for number, phrase in enumerate(phrases.get(meeting, ())):
            turns.append(Segment(f"{meeting}-{number:06d}", meeting, phrase.speaker, phrase.start, phrase.end, ""))
            heard[turns[-1].id] = phrase.words
    return turns, heard


def import_hypotheses(
    path: Path, manifest: Path, supervisions: Path, form: TextForm, turns: Turns, out_dir: Path
) -> None:
    """The file may also hold other parts of the corpus, but nothing that is not in it. What it lacks has failed."""
    test, corpus, spread = read_segments(manifest), read_segments(supervisions), partial(_spread, form)
    if (kind := format_of(path)) == "RTTM":
        raise InputError(f"{path}: RTTM has no words; give Kaldi text, CTM, STM or SegLST")
    file, decoded, by_reference = None if kind == KALDI else read_timed(path, kind), test, 0
    if turns == "estimated":
        decoded, heard = _own_turns(file, path, corpus, test, spread)
        write_segments(out_dir / TURNS, decoded)
    elif file:
        heard, by_reference = _in_segments(file, corpus, test, spread)
    else:
        heard = _from_text(path, corpus, spread)
    if not any(heard.get(one.id) for one in decoded):
        raise InputError(f"{path}: has no words for the test part of {manifest.parent.name}; give the entry its 'set'")
    if lacking := [one.id for one in decoded if one.id not in heard]:
        logger.warning("%s: lacks %d test segments, such as %s, which count as failed", path, len(lacking), lacking[0])
    write_hypotheses(out_dir, {one.id: heard.get(one.id) for one in decoded})
    write_summary(out_dir, {BY_REFERENCE: by_reference})
