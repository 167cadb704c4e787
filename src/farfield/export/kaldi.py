"""A Kaldi data folder, with the two extra lists from which `--corpus` reads arrays and headsets."""

import shlex
import struct
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import numpy as np

from farfield.audio import SAMPLE_RATE
from farfield.corpus.manifests import UNLABELLED, Segment, Source
from farfield.corpus.own.listing import LEAST_SHARE
from farfield.export.copies import copy_of
from farfield.export.material import Exported


def _names(segments: Sequence[Segment]) -> dict[str, str]:
    """Ids that sort as their speakers do, as Kaldi needs. Where ours do not, the speaker goes in front."""
    for joint in (None, "-", "!"):  # the last sorts before any other sign
        names = {one.id: f"{one.speaker}{joint}{one.id}" if joint else one.id for one in segments}
        speakers = [one.speaker for one in sorted(segments, key=lambda one: names[one.id])]
        if speakers == sorted(speakers):
            break
    return names


def _seconds(samples: int) -> str:
    return f"{samples / SAMPLE_RATE:.7f}".rstrip("0").rstrip(".")  # exact to the sample


def _write(part: Exported, name: str, rows: Iterable[Sequence[object]]) -> None:
    """Write a file, sorted by the first field, in C's order. Without rows there is no file."""
    if ordered := sorted(rows, key=lambda row: str(row[0])):
        lines = (" ".join(map(str, row)).rstrip() + "\n" for row in ordered)
        (part.folder / name).write_text("".join(lines), encoding="utf-8")


def _write_features(part: Exported, names: dict[str, str]) -> None:
    """A segment without features gets an empty matrix, which Kaldi's programs skip with a warning."""
    places, lengths = [], []
    with (part.folder / "feats.ark").open("wb") as ark:
        for segment, frames in part.frames():
            frames = np.empty((0, 0), "<f4") if frames is None else frames
            ark.write(f"{names[segment.id]} ".encode())
            places.append((names[segment.id], f"{part.final / 'feats.ark'}:{ark.tell()}"))
            lengths.append((names[segment.id], len(frames)))
            ark.write(b"\0BFM " + struct.pack("<bibi", 4, frames.shape[0], 4, frames.shape[1]) + frames.tobytes())
    _write(part, "feats.scp", places)
    _write(part, "utt2num_frames", lengths)


def _readable(part: Exported, meeting: str, source: Source) -> Source:
    """The source itself, or a copy of it that sox and Kaldi can read."""
    if source.path.is_relative_to(part.final) or (file := part.inspect(source.path)).plain:
        return source
    return copy_of(part, meeting, source, file, file.rate, file.frames)


def _picking(source: Source, count: int | None = None) -> str:
    """A command that gives the source's channels, or its first `count`. `--corpus` reads it without running it."""
    picked = " ".join(str(column + 1) for column in list(source.column_of.values())[:count])
    return f"sox {shlex.quote(str(source.path))} -t wav - remix {picked} |"


def _audio(part: Exported, source: Source, alone: bool = True) -> str:
    """The file if all of it is used. Among other files, a stereo one could be taken for a single microphone."""
    if source.path.is_relative_to(part.final):  # written by this export
        return str(source.path)
    whole = part.inspect(source.path).num_channels == len(source.channels) and not source.columns
    return str(source.path) if whole and (alone or len(source.channels) != 2) else _picking(source)


def _write_audio(part: Exported, recording: dict[str, str]) -> None:
    """Kaldi cuts segments only from audio of one channel, so `wav.scp` has the first and `array.scp` has all."""
    firsts, arrays = [], []
    for meeting, array in part.arrays.items():
        sources = sorted((_readable(part, meeting, one) for one in array.sources), key=lambda one: one.channels[0])
        name, first = recording[meeting], sources[0]
        firsts.append((name, _audio(part, first) if len(first.channels) == 1 else _picking(first, 1)))
        if len(array.channels) > 1:
            arrays += [(name, one.channels[0] + 1, _audio(part, one, len(sources) == 1)) for one in sources]
    _write(part, "wav.scp", firsts)
    _write(part, "array.scp", arrays)


def _headset_rows(part: Exported) -> Iterator[tuple[str, str, str]]:
    for meeting, speaker, channel in sorted({(one.meeting, one.speaker, one.headset) for one in part.segments}):
        if meeting in part.headsets and (found := part.headsets[meeting].locations.get(channel)):
            source = _readable(part, meeting, Source.of(found[0], [channel], [found[1]]))
            yield meeting, speaker, _audio(part, source)


def write_kaldi(part: Exported) -> None:
    names = _names(part.segments)
    segments = sorted(part.segments, key=lambda one: names[one.id])
    # A recording that is one utterance bears its name, and then Kaldi needs no `segments`.
    whole = all(
        one.meeting == one.id and one.start == 0 and one.end == part.arrays[one.id].num_samples for one in segments
    )
    recording = {one.meeting: names[one.id] if whole else one.meeting for one in segments}
    _write_audio(part, recording)
    _write(part, "headset.scp", ((recording[name], *rest) for name, *rest in _headset_rows(part)))
    if not whole:
        _write(
            part, "segments", ((names[one.id], one.meeting, _seconds(one.start), _seconds(one.end)) for one in segments)
        )
    _write(part, "text", ((names[one.id], one.text) for one in segments))
    _write(part, "utt2spk", ((names[one.id], one.speaker) for one in segments))
    by_speaker = groupby(segments, lambda one: one.speaker)
    _write(part, "spk2utt", ((speaker, *(names[one.id] for one in own)) for speaker, own in by_speaker))
    _write(part, "spk2scope", {(one.speaker, "recording") for one in segments if not one.pooled})
    _write(part, "utt2dur", ((names[one.id], _seconds(one.end - one.start)) for one in segments))
    shares = {names[one.id]: max(one.overlap_share, LEAST_SHARE * one.overlap) for one in segments}
    _write(part, "utt2overlap", ((name, f"{share:.5f}") for name, share in shares.items()))
    if any(one.movement != UNLABELLED for one in segments):
        _write(part, "utt2class", ((names[one.id], one.movement) for one in segments))
    if part.features is not None:
        _write_features(part, names)
    if hypotheses := part.hypotheses:
        _write(part, "hyp.txt", ((names[one.id], *(word.text for word in hypotheses[one.id])) for one in segments))
        timed = sorted((word.start, word, one.meeting) for one in segments for word in hypotheses[one.id])
        _write(
            part,
            "hyp.ctm",
            (
                (recording[name], 1, _seconds(start), _seconds(word.end - start), word.text)
                for start, word, name in timed
            ),
        )
