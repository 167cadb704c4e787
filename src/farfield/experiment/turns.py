"""The jobs that say who speaks when, and those that cut audio and features by what they said.

A folder of turns has two manifests: `turns.jsonl.gz` is who speaks when, and `segments.jsonl.gz` is what is decoded.
What is scored is a set's test part.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from farfield.audio.geometry import ArrayGeometry
from farfield.choices import Device
from farfield.corpus.manifests import Recording, Segment, read_segments, write_segments
from farfield.features.settings import FeatureSettings
from farfield.frontend.chain import Frontend

TURNS, SEGMENTS = "turns.jsonl.gz", "segments.jsonl.gz"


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
) -> None:
    from farfield.frontend.enhance import enhance_meeting, enhance_shard

    turns, segments = activity.read() if activity else [], wanted.read() if wanted else []
    if as_shard:
        enhance_shard(frontend, recordings, turns, segments, array, device, out_dir)
    else:
        enhance_meeting(frontend, recordings[0], turns, segments, array, device, out_dir)


def extract(enhanced_dir: Path, wanted: Selection, settings: FeatureSettings, speed: float, out_dir: Path) -> None:
    from farfield.frontend.features import extract_meeting

    extract_meeting(enhanced_dir, wanted.read(), settings, out_dir, speed)
