"""A user's corpus, turned into the manifests and the summary that `prepare_corpus` makes of AMI."""

import logging
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from farfield.corpus.faults import Faults
from farfield.corpus.layout import keep_geometry, simulated_partition
from farfield.corpus.manifests import (
    ARRAYS,
    HEADSETS,
    PARTS,
    SUPERVISIONS,
    Speakers,
    with_speakers,
    write_recordings,
    write_segments,
)
from farfield.corpus.own.checks import read_corpus
from farfield.corpus.own.split import Split, partition
from farfield.corpus.summary import SUMMARY, SUMMARY_VERSION, describe_classes
from farfield.files import write_record
from farfield.settings import Settings

logger = logging.getLogger(__name__)

TextForm = Literal["words", "characters", "verbatim"]
VALIDATOR = "; utils/validate_corpus.py lists them all"
# Marks of the Latin, Arabic, Devanagari and East Asian scripts. Only the last, which need no space, go inside a word.
_WIDE_MARKS = re.compile("[\u3001\u3002\u300a-\u300f\uff01\uff0c\uff1a\uff1b\uff1f]")
_OPENING = '"\u00a1\u00ab\u00bb\u00bf\u201c\u201d\u201e\u2013\u2014\u2026'
_CLOSING = _OPENING + "!,.:;?\u060c\u061b\u061f\u0964\u0965"
_SPELLED = re.compile(r"(?:[^\W\d_]\.)+")
# Thai, Lao, Burmese, Khmer, kana and Han.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003134f]")


class ImportSettings(Settings):
    split: Split = "auto"
    text: TextForm = "words"
    speakers: Speakers = "auto"
    headsets: bool = False  # whether to drop the meetings that lack them


def tidy(text: str, form: TextForm) -> str:
    """Lower case, without the punctuation around words; spelled letters (`t. v.`) keep their stops."""
    if form == "verbatim":
        return text
    prose = not (text.islower() or text.isupper())  # in which "I." ends a sentence
    text = _WIDE_MARKS.sub(" ", text.lower().replace("\u2019", "'"))
    if form == "characters":
        text = _UNSPACED.sub(r" \g<0> ", text)
    words = (
        word if _SPELLED.fullmatch(word) and not prose else word.lstrip(_OPENING).rstrip(_CLOSING)
        for word in text.split()
    )
    return " ".join(filter(None, words))


def import_corpus(corpus_dir: Path, settings: ImportSettings, out_dir: Path) -> dict[str, Any]:
    """Write the three manifests and `summary.json`, whose content is also returned."""
    corpus = read_corpus(corpus_dir)
    corpus.problems.refuse(VALIDATOR)
    lacking = corpus.without_headset if settings.headsets else {}
    dropped = {meeting: f"{speaker} has no headset" for meeting, speaker in lacking.items()}
    for meeting, reason in dropped.items():
        logger.warning("dropped meeting %s: %s", meeting, reason)
    segments = [
        replace(one, text=tidy(one.text, settings.text)) for one in corpus.segments if one.meeting not in dropped
    ]
    kept = {segment.meeting for segment in segments}

    simulated = simulated_partition(corpus_dir)
    official = {part: sorted(kept.intersection((simulated or {}).get(part, ()))) for part in PARTS}
    part_of = {meeting: part for part, meetings in official.items() for meeting in meetings}
    given = corpus.parts or {one.id: part_of[one.meeting] for one in segments if one.meeting in part_of}
    parts, notes = partition(segments, given, settings.split)
    summary = {
        "simulated": simulated is not None,
        "meetings": len(kept),
        "segments": len(segments),
        **describe_classes(segments),
        "official": official,
        "official_segments": parts,
        "official_notes": notes,
        "outside_paper_sets": {},
        "dropped_meetings": dropped,
        **Faults().summary(),
    }
    for name, recordings in ((ARRAYS, corpus.arrays), (HEADSETS, corpus.headsets)):
        write_recordings(out_dir / name, (one for one in recordings.values() if one.id in kept))
    keep_geometry(corpus_dir, out_dir)
    write_segments(out_dir / SUPERVISIONS, with_speakers(segments, settings.speakers))
    write_record(out_dir / SUMMARY, SUMMARY_VERSION, summary)
    return summary
