"""STM and CTM files for NIST's sclite and `text` files for Kaldi, with the words as the convention counts them."""

import re
from collections.abc import Sequence
from pathlib import Path

from farfield.audio import SAMPLE_RATE
from farfield.corpus.manifests import Segment
from farfield.decode.hypotheses import read_hypotheses
from farfield.score.counting.conventions import normalise
from farfield.score.counting.word_times import counted_with_times
from farfield.score.statistics.scored import ScoredSet

Track = tuple[str, str, int]  # the file, the channel and the segment's index


def _name(text: str) -> str:
    return re.sub(r"[\s,<>;]", "_", text) or "_"


def _word(text: str) -> str:
    """A word with the characters escaped that sclite reads as alternatives, the empty word, escapes and comments."""
    return re.sub(r"[{}/@\\;*]", lambda found: f"%{ord(found[0]):02x}", text)


def _text(ids: list[str], transcripts: list[tuple[str, ...]]) -> str:
    return "".join(" ".join((name, *words)) + "\n" for name, words in zip(ids, transcripts, strict=True))


def _tracks(segments: Sequence[Segment]) -> list[Track]:
    """The segments in sclite's order, each on a channel where nothing overlaps it.

    sclite gives a word to a segment by time alone, so each speaker has a channel, and more if they overlap themself.
    """
    ends: dict[tuple[str, str], list[int]] = {}
    tracks = []
    for i, segment in sorted(enumerate(segments), key=lambda item: item[1].start):
        meeting, speaker = _name(segment.meeting).lower(), _name(segment.speaker).lower()  # as sclite sorts them
        lanes = ends.setdefault((meeting, speaker), [])
        lane = next((lane for lane, end in enumerate(lanes) if end <= segment.start), len(lanes))
        lanes[lane : lane + 1] = [segment.end]
        tracks.append((meeting, f"{speaker}-{lane + 1}", i))
    return sorted(tracks, key=lambda track: track[:2])


def write_nist(scored: ScoredSet, folders: Sequence[Path]) -> None:
    """Write `ref.stm`, `hyp.ctm`, `ref.txt` and `hyp.txt` into each row's folder."""
    tracks, ids = _tracks(scored.segments), [segment.id for segment in scored.segments]
    stm = []
    for meeting, channel, i in tracks:
        segment = scored.segments[i]
        times = f"{segment.start / SAMPLE_RATE:.3f} {segment.end / SAMPLE_RATE:.3f}"
        fields = [meeting, channel, _name(segment.speaker), times, f"<{_name(segment.movement)}>"]
        stm.append(" ".join([*fields, *map(_word, scored.references[i])]) + "\n")
    margin = SAMPLE_RATE // 200  # keeps a word's middle inside its segment once times are rounded
    for row, hypotheses, folder in zip(scored.rows, scored.hypotheses, folders, strict=True):
        ctm, recognised = [], read_hypotheses(row.system.decode)
        for meeting, channel, i in tracks:
            earliest, end = float(scored.segments[i].start), scored.segments[i].end
            phrase = [(word.text, word.start, word.end) for word in recognised.get(scored.segments[i].id) or ()]
            for word, start, stop in counted_with_times(phrase, lambda text: normalise(text, scored.convention)):
                earliest = max(earliest, min(start, end - margin))
                length = max(0, min(stop, end) - earliest)
                ctm.append(
                    f"{meeting} {channel} {earliest / SAMPLE_RATE:.3f} {length / SAMPLE_RATE:.3f} {_word(word)}\n"
                )
        (folder / "ref.stm").write_text("".join(stm), encoding="utf-8")
        (folder / "hyp.ctm").write_text("".join(ctm), encoding="utf-8")
        (folder / "ref.txt").write_text(_text(ids, scored.references), encoding="utf-8")
        (folder / "hyp.txt").write_text(_text(ids, hypotheses), encoding="utf-8")
