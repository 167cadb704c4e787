"""Reads a study's references and decodes, and names its rows."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from farfield.corpus.manifests import ALL, KEPT_FOR_TOTAL, UNLABELLED, Segment, by_meeting, read_segments
from farfield.decode.hypotheses import Hypotheses, read_hypotheses
from farfield.errors import InputError
from farfield.score.statistics.meetings import ComparedTurns, DecodedTurns, MeetingSet
from farfield.score.statistics.scored import RAW, Row, ScoredSet
from farfield.score.study import Study, System

_ABSENT = ("", "none")  # the features or the LM of a model that has none
_TURNS = {"given": "(true turns)", "estimated": "(estimated turns)"}


def read_shown_segments(study: Study, manifest: Path) -> list[Segment]:
    """An estimated class says so in its name, and so in every table, plot and file."""
    segments = read_segments(manifest)
    if not study.estimated_classes:
        return segments
    return [
        one if one.movement == UNLABELLED else replace(one, movement=f"{one.movement} (estimated)") for one in segments
    ]


def _read_test_set(study: Study, name: str, systems: Sequence[System]) -> list[Segment]:
    first, *others = dict.fromkeys(system.test for system in systems)
    segments = sorted(read_shown_segments(study, first), key=lambda segment: segment.id)
    if not segments:
        raise InputError(f"{first}: no segments to score")
    segment_id, times = Counter(segment.id for segment in segments).most_common(1)[0]
    if times > 1:
        raise InputError(f"{first}: segment '{segment_id}' is listed {times} times")
    if any(segment.movement == ALL for segment in segments):
        raise InputError(f"{first}: {KEPT_FOR_TOTAL}")
    for other in others:
        if set(read_shown_segments(study, other)) != set(segments):
            raise InputError(f"{other}: differs from {first}, but every system on set {name} needs the same reference")
    return segments


def _read_decode(system: System, segments: Sequence[Segment]) -> Hypotheses:
    hypotheses = read_hypotheses(system.decode)
    if unknown := hypotheses.keys() - {segment.id for segment in segments}:
        manifest = system.decoded or system.test
        raise InputError(f"{system.decode}: segment '{min(unknown)}' is not in {manifest}; is this its decode?")
    return hypotheses


def _texts(decode: Hypotheses, segments: Sequence[Segment]) -> list[str | None]:
    found = (decode.get(segment.id) for segment in segments)
    return [None if words is None else " ".join(word.text for word in words) for words in found]


def _norm_name(system: System) -> str:
    if system.norm != "none":
        return system.norm
    return "" if system.features in _ABSENT else RAW


def _where_varied(key: str, system: System, peers: Sequence[System]) -> str:
    """A system's features or LM, if its peers have several, or if its model is also run without any."""
    used = {getattr(peer, key) for peer in peers}.difference(_ABSENT)
    without = any(peer.model == system.model and getattr(peer, key) in _ABSENT for peer in peers)
    own = getattr(system, key)
    return own if own in used and (len(used) > 1 or without) else ""


def _name_parts(system: System, peers: Sequence[System]) -> list[str]:
    """What tells a system from its peers."""
    parts = [
        system.frontend,
        _where_varied("features", system, peers),
        _norm_name(system),
        system.model,
        "" if system.adaptation == "none" else system.adaptation,
        _where_varied("lm", system, peers),
        "" if system.trained_on in ("", system.frontend) else f"({system.trained_on} model)",
        system.diarizer if len({peer.diarizer for peer in peers} - {""}) > 1 else "",
        _TURNS[system.turns] if system.decoded else "",
    ]
    return [part for part in parts if part]


def named_rows(name: str, systems: Sequence[System], ids: Counter[str], peers: Sequence[System] = ()) -> Iterator[Row]:
    """Rows without their texts. `ids` counts the names that the study's rows have taken.

    A label tells a system from its `peers`, which are by default the other `systems`.
    """
    labels: Counter[str] = Counter()
    for system in systems:
        label = " ".join(_name_parts(system, peers or systems))
        labels[label] += 1
        label += f" #{labels[label]}" if labels[label] > 1 else ""
        stem = re.sub(r"\W+", "-", f"{name} {label}", flags=re.ASCII)[:120].strip("-") or "row"
        ids[stem.lower()] += 1  # some file systems ignore case
        yield Row(system, f"{stem}.{ids[stem.lower()]}" if ids[stem.lower()] > 1 else stem, label, [])


def _meeting_set(study: Study, name: str, segments: list[Segment], named: Iterable[Row]) -> MeetingSet:
    def turns_in(manifest: Path) -> list[Segment]:
        turns = read_segments(manifest)
        if unknown := {turn.meeting for turn in turns} - {segment.meeting for segment in segments}:
            raise InputError(f"{manifest}: meeting '{min(unknown)}' is not in the reference of set {name}")
        return turns

    diarization_in = cache(lambda manifest: ComparedTurns(segments, turns_in(manifest)))  # rows may share one
    rows, diarizations, decodes = [], [], []
    for row in named:
        system = row.system
        turns = turns_in(system.decoded or system.test)
        diarizations.append(diarization_in(system.diarized or system.decoded))
        decodes.append(DecodedTurns(by_meeting(turns), _read_decode(system, turns)))
        if system.turns == "given":
            system = system.model_copy(update={"oracle": ", ".join(filter(None, (system.oracle, "true turns")))})
        rows.append(replace(row, system=system, texts=_texts(decodes[-1].words, turns)))
    # A word that goes to the wrong speaker is an error of two, so speakers are not independent.
    settings = study.scoring.model_copy(update={"unit": "meeting"})
    return MeetingSet(name, segments, rows, settings.conventions[0], settings, diarizations, decodes)


def load_sets(study: Study) -> list[ScoredSet]:
    """The study's sets under its first convention, in the study's order. Rows of whole meetings have their own."""
    members: dict[tuple[str, bool], list[System]] = defaultdict(list)
    for system in study.systems:
        members[system.set, bool(system.decoded)].append(system)
    sets: list[ScoredSet] = []
    ids: Counter[str] = Counter()
    for (name, whole), systems in members.items():
        if whole and (name, False) in members:
            name += " meetings"
        segments, named = _read_test_set(study, name, systems), named_rows(name, systems, ids)
        if whole:
            sets.append(_meeting_set(study, name, segments, named))
        else:
            rows = [replace(row, texts=_texts(_read_decode(row.system, segments), segments)) for row in named]
            sets.append(ScoredSet(name, segments, rows, study.scoring.conventions[0], study.scoring))
    return sets
