"""Static features of a front-end's output."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from farfield.audio import SAMPLE_RATE
from farfield.corpus.manifests import Segment, by_meeting, read_segments
from farfield.features.extract import extract
from farfield.features.settings import FeatureSettings
from farfield.features.store import gather_features, write_features
from farfield.frontend.enhanced import EnhancedAudio, folder_of, meeting_folders
from farfield.jobs.threads import ordered_map
from farfield.simulate.speech import resample


def extract_segments(
    items: Iterable[tuple[Segment, np.ndarray]], settings: FeatureSettings, out_dir: Path, speed: float = 1.0
) -> None:
    """Features of the audio played `speed` times as fast, which moves pitch and formants too.

    Several streams' features stand side by side in each frame.
    """

    def of_segment(item: tuple[Segment, np.ndarray]) -> tuple[str, np.ndarray]:
        streams = (one if speed == 1 else resample(one, speed * SAMPLE_RATE) / speed for one in item[1])
        return item[0].id, np.hstack([extract(stream, settings) for stream in streams])

    write_features(ordered_map(of_segment, items), settings.model_dump(exclude={"name"}), settings.dimension, out_dir)


def extract_meeting(
    enhanced_dir: Path, segments: Iterable[Segment], settings: FeatureSettings, out_dir: Path, speed: float = 1.0
) -> None:
    read = EnhancedAudio(enhanced_dir).read
    extract_segments(((one, audio) for one in segments if (audio := read(one)) is not None), settings, out_dir, speed)


def make_features(
    manifest: Path, enhanced_dir: Path, settings: FeatureSettings, out_dir: Path, speed: float = 1.0
) -> None:
    """Features of one manifest in one go, from a folder with a front-end's output for each meeting."""
    enhanced, meetings = meeting_folders(enhanced_dir), by_meeting(read_segments(manifest))
    by_folder: dict[Path, list[Segment]] = {}
    for meeting, segments in meetings.items():
        by_folder.setdefault(folder_of(meeting, enhanced), []).extend(segments)
    with TemporaryDirectory(dir=out_dir) as scratch:
        for folder, segments in by_folder.items():
            (extracted := Path(scratch, folder.name)).mkdir()
            extract_meeting(folder, segments, settings, extracted, speed)
        gather_features(manifest, {meeting: Path(scratch, enhanced[meeting].name) for meeting in meetings}, out_dir)
