"""A user's corpus, turned into the manifests and the summary that `prepare_corpus` makes of AMI."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from farfield.corpus.faults import Faults
from farfield.corpus.layout import keep_geometry, read_simulation
from farfield.corpus.manifests import (
    ARRAYS,
    HEADSETS,
    PARTS,
    SUPERVISIONS,
    Recording,
    Segment,
    Speakers,
    with_speakers,
    write_recordings,
    write_segments,
)
from farfield.corpus.own.checks import OwnCorpus, read_converted
from farfield.corpus.own.split import Split, partition
from farfield.corpus.own.survey import CONVERTED, Surveyor
from farfield.corpus.summary import SUMMARY, SUMMARY_VERSION, describe_classes, describe_origin
from farfield.corpus.wording import TextForm, tidy
from farfield.files import write_record
from farfield.settings import Settings

logger = logging.getLogger(__name__)

VALIDATOR = "; utils/validate_corpus.py lists them all"


class ImportSettings(Settings):
    split: Split = "auto"
    text: TextForm = "words"
    speakers: Speakers = "auto"
    headsets: bool = False  # whether to drop the meetings that lack them
    run_commands: bool = False


def _spoken(segments: list[Segment], form: TextForm, faults: Faults) -> list[Segment]:
    tidied = []
    for one in segments:
        if (text := tidy(one.text, form)) or not one.text:
            tidied.append(replace(one, text=text))
        else:
            faults.drop("holds only noise tags or punctuation", one.id, 0)
    return tidied


def _write(corpus: OwnCorpus, corpus_dir: Path, settings: ImportSettings, out_dir: Path) -> dict[str, Any]:
    corpus.problems.refuse(VALIDATOR)
    lacking, faults = corpus.without_headset if settings.headsets else {}, Faults()
    dropped = {meeting: f"{speaker} has no headset" for meeting, speaker in lacking.items()}
    for meeting, reason in dropped.items():
        logger.warning("dropped meeting %s: %s", meeting, reason)
    segments = _spoken([one for one in corpus.segments if one.meeting not in dropped], settings.text, faults)
    kept = {segment.meeting for segment in segments}

    simulation = read_simulation(corpus_dir)
    stated = simulation.official if simulation else {}
    official = {part: sorted(kept.intersection(stated.get(part, ()))) for part in PARTS}
    part_of = {meeting: part for part, meetings in official.items() for meeting in meetings}
    given = corpus.parts or {one.id: part_of[one.meeting] for one in segments if one.meeting in part_of}
    parts, notes = partition(segments, given, settings.split)
    summary = {
        **describe_origin(simulation),
        "meetings": len(kept),
        "segments": len(segments),
        **describe_classes(segments),
        "official": official,
        "official_segments": parts,
        "official_notes": notes,
        "test_parts": {} if settings.split in ("test", "dev") else corpus.several_tests,
        "outside_paper_sets": {},
        "dropped_meetings": dropped,
        "left_out": corpus.left_out,
        "ignored": corpus.ignored,
        **faults.summary(),
    }
    for name, recordings in ((ARRAYS, corpus.arrays), (HEADSETS, corpus.headsets)):
        write_recordings(out_dir / name, (one for one in recordings.values() if one.id in kept))
    keep_geometry(corpus_dir, simulation, out_dir)
    write_segments(out_dir / SUPERVISIONS, with_speakers(segments, settings.speakers))
    write_record(out_dir / SUMMARY, SUMMARY_VERSION, summary)
    return summary


def _moved(recording: Recording, old: Path, new: Path) -> Recording:
    sources = (
        replace(one, path=new / one.path.relative_to(old)) if one.path.is_relative_to(old) else one
        for one in recording.sources
    )
    return replace(recording, sources=tuple(sources))


def import_corpus(
    corpus_dir: Path,
    settings: ImportSettings,
    out_dir: Path,
    data_dir: Path | None = None,
    final_dir: Path | None = None,
) -> dict[str, Any]:
    """Write the three manifests and `summary.json`, whose content is also returned.

    A work folder's `data_dir` has the survey and the converted audio. Without one, audio is converted into `out_dir`,
    which the caller may then rename to `final_dir`.
    """
    if data_dir:
        return _write(Surveyor(corpus_dir, settings.run_commands, data_dir).corpus(), corpus_dir, settings, out_dir)
    corpus = read_converted(corpus_dir, settings.run_commands, out_dir.resolve() / CONVERTED)
    if final_dir and corpus.conversions:
        move = out_dir.resolve(), final_dir.resolve()
        for recordings in (corpus.arrays, corpus.headsets):
            recordings |= {name: _moved(one, *move) for name, one in recordings.items()}
    return _write(corpus, corpus_dir, settings, out_dir)
