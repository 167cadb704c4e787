"""Static features of a front-end's output."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from farfield.audio import SAMPLE_RATE
from farfield.corpus.manifests import Segment, by_meeting, read_segments
from farfield.features.extract import extract
from farfield.features.settings import FeatureSettings
from farfield.features.store import gather_features, write_features
from farfield.frontend.enhanced import EnhancedAudio
from farfield.jobs.outputs import atomic_dir, remove_output
from farfield.jobs.threads import ordered_map
from farfield.simulate.speech import resample


def extract_meeting(
    enhanced_dir: Path, segments: Iterable[Segment], settings: FeatureSettings, out_dir: Path, speed: float = 1.0
) -> None:
    """Features of the audio played `speed` times as fast, which moves pitch and formants too.

    Several streams' features stand side by side in each frame.
    """
    audio = EnhancedAudio(enhanced_dir)

    def of_segment(item: tuple[Segment, np.ndarray]) -> tuple[str, np.ndarray]:
        streams = (one if speed == 1 else resample(one, speed * SAMPLE_RATE) / speed for one in item[1])
        return item[0].id, np.hstack([extract(stream, settings) for stream in streams])

    heard = ((segment, samples) for segment in segments if (samples := audio.read(segment)) is not None)
    write_features(ordered_map(of_segment, heard), settings.model_dump(exclude={"name"}), settings.dimension, out_dir)


def make_features(
    manifest: Path, enhanced_dir: Path, settings: FeatureSettings, out_dir: Path, speed: float = 1.0
) -> None:
    """Features of one manifest in one go, from a folder with a front-end's output for each meeting."""
    folders: dict[str, Path] = {}
    for meeting, segments in by_meeting(read_segments(manifest)).items():
        folders[meeting] = out_dir / f"meeting{len(folders)}"
        with atomic_dir(folders[meeting]) as temporary:
            extract_meeting(enhanced_dir / meeting, segments, settings, temporary, speed)
    gather_features(manifest, folders, out_dir)
    for folder in folders.values():
        remove_output(folder)
