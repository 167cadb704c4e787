"""The jobs that say who speaks when, and those that cut audio and features by what they said.

A folder of turns has two manifests: `turns.jsonl.gz` is who speaks when, and `segments.jsonl.gz` is what is decoded.
What is scored is a set's test part. Estimated turns are widened, so `diarized.jsonl.gz` keeps them as they were found.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from farfield.audio.geometry import ArrayGeometry
from farfield.audio.reader import open_columns
from farfield.choices import Device
from farfield.corpus.manifests import Recording, Segment, read_segments, write_segments
from farfield.decode.hypotheses import read_hypotheses, read_summary, write_hypotheses, write_summary
from farfield.decode.leaks import without_leaks
from farfield.decode.margins import with_margins
from farfield.decode.windows import joined, windows
from farfield.diarize.method import DiarizationMethod
from farfield.features.settings import FeatureSettings
from farfield.frontend.chain import Frontend
from farfield.frontend.enhanced import CorpusAudio

TURNS, SEGMENTS, DIARIZED = "turns.jsonl.gz", "segments.jsonl.gz", "diarized.jsonl.gz"


class Selection(NamedTuple):
    """Those of a manifest's segments that lie in these meetings and, if `ids` is given, have one of those."""

    manifest: Path
    meetings: Sequence[str]
    ids: Sequence[str] | None = None

    def read(self) -> list[Segment]:
        meetings, ids = set(self.meetings), set(self.ids or ())
        inside = (segment for segment in read_segments(self.manifest) if segment.meeting in meetings)
        return [segment for segment in inside if self.ids is None or segment.id in ids]


def write_given(segments: Sequence[Segment], out_dir: Path) -> None:
    """The reference segments are both the turns and what is decoded."""
    for name in (TURNS, SEGMENTS):
        write_segments(out_dir / name, segments)


def enhance(
    frontend: Frontend,
    recordings: Sequence[Recording],
    as_shard: bool,
    activity: Selection | None,
    wanted: Selection | None,
    array: ArrayGeometry | None,
    device: Device,
    out_dir: Path,
    shared_dir: Path | None = None,
) -> None:
    from farfield.frontend.enhance import enhance_meeting, enhance_shard

    turns, segments = activity.read() if activity else [], wanted.read() if wanted else []
    if as_shard:
        enhance_shard(frontend, recordings, turns, segments, array, device, out_dir, shared_dir)
    else:
        enhance_meeting(frontend, recordings[0], turns, segments, array, device, out_dir, shared_dir)


def extract(enhanced_dir: Path, wanted: Selection, settings: FeatureSettings, speed: float, out_dir: Path) -> None:
    from farfield.frontend.features import extract_meeting

    extract_meeting(enhanced_dir, wanted.read(), settings, out_dir, speed)


def _named_in_corpus(turn: Segment) -> Segment:
    return replace(turn, id=f"{turn.meeting}-{turn.id}")


def estimate(
    method: DiarizationMethod,
    recordings: Sequence[Recording],
    channels: Sequence[int] | None,
    array: ArrayGeometry | None,
    device: Device,
    out_dir: Path,
) -> None:
    """Find the turns from `channels` alone; None is all of them. A long turn is decoded in windows."""
    from farfield.diarize.run import diarize_signal

    diarized, widened = [], []
    for recording in recordings:
        audio = open_columns({channel: recording.locations[channel] for channel in channels or recording.channels})
        found = diarize_signal(method, audio, recording.id, array=array, device=device)
        diarized += found
        widened += with_margins(found, audio.num_samples)
    write_segments(out_dir / DIARIZED, map(_named_in_corpus, diarized))
    write_segments(out_dir / TURNS, turns := list(map(_named_in_corpus, widened)))
    write_segments(out_dir / SEGMENTS, (piece for turn in turns for piece in windows(turn)))


def gather(folders: Sequence[Path], meetings: Sequence[str], out_dir: Path) -> None:
    """One folder of turns for a set's meetings."""
    for name in (TURNS, SEGMENTS, DIARIZED):
        write_segments(out_dir / name, (one for folder in folders for one in Selection(folder / name, meetings).read()))


def words_by_turn(decode_dir: Path, decoded: Path, turns: Path, enhanced: Mapping[str, Path], out_dir: Path) -> None:
    """A decode folder for scoring whole meetings: each word is one talker's, and a turn's windows are joined."""
    found = without_leaks(read_segments(decoded), read_hypotheses(decode_dir), CorpusAudio(enhanced).read)
    by_turn = {turn.id: found[turn.id] if turn.id in found else joined(turn, found) for turn in read_segments(turns)}
    write_hypotheses(out_dir, by_turn)
    write_summary(out_dir, read_summary(decode_dir))
