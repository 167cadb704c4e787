"""The spatial mode of fgnt/spatiospectral_diarization, through the steps of its `SpatioSpectralDiarization`.

That class cannot be imported without its voice model, which this mode does not use. It hears four of the eight
microphones, since its search grows exponentially with their pairs. With NumPy 2.5, its `erode` and `dilate`
need `activity.shape[0]` for `activity.shape`. Run this script to search for its best settings on `tune` meetings.
"""

import harness  # isort: skip
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soundfile
from diarization_meetings import Turn, error_rates, meeting

from farfield.audio import SAMPLE_RATE

PACKAGES = ("spatiospectral_diarization", "paderbox", "paderwasn", "libriwasn", "pb_bss", "nara_wpe", "einops")
TUNED_ON = {"seated": (1, 2), "seats": (0,), "walking": (2,)}
CHOICES = {
    "threshold": (0.15, 0.25, 0.4, 0.6, 0.9, 1.3, 2.0),
    "min_frames": (3, 6, 10, 16),
    "closing": (8001, 16001, 32001, 48001),
    "widening": (1, 4001, 8001, 12001),
    "max_dist": (0.4, 0.75, 1.2, 2.0),
    "peak_ratio": (0.25, 0.5, 0.75),
    "max_gap": (8, 16, 32),
    "merge_diff": (0.5, 1.0, 2.0),
}


class PeerSettings(NamedTuple):
    max_dist: float = 0.4
    peak_ratio: float = 0.25
    max_gap: int = 16
    min_frames: int = 6
    merge_diff: float = 1.0
    threshold: float = 0.6  # of its clustering, in samples
    closing: int = 48001
    widening: int = 8001


def candidates(samples: np.ndarray) -> Any:
    """Delays for each frame, which take nearly all of its time."""
    import paderbox
    from spatiospectral_diarization.extraction.mask_estimation import get_dominant_time_frequency_mask
    from spatiospectral_diarization.spatial_diarization import utils

    samples = samples[::2].astype(float)
    samples = (samples - samples.mean()) / np.linalg.norm(samples)
    active = utils.convert_to_frame_wise_activities(
        utils.channel_wise_activities(samples), th=0.5, frame_shift=1024, frame_size=4096
    )
    spectra = paderbox.transform.stft(samples, 4096, 1024, window="hann", fading=False, pad=False)
    dominant = get_dominant_time_frequency_mask(spectra)
    return utils.get_position_candidates(spectra, active, dominant, f_max=None, search_range=10, max_diff=1)


def turns(found: Any, length: int, settings: PeerSettings) -> list[Turn]:
    from paderbox.array.interval import ArrayInterval
    from spatiospectral_diarization.spatial_diarization.cluster import temporally_constrained_clustering
    from spatiospectral_diarization.spatial_diarization.diarize import spatial_diarization
    from spatiospectral_diarization.utils import merge_overlapping_segments

    diary = temporally_constrained_clustering(found, settings.max_dist, settings.max_gap, settings.peak_ratio)[::-1]
    segments, delays = merge_overlapping_segments(
        diary, length, 4, settings.min_frames, distributed=False, max_diff_tmp_cl=settings.merge_diff
    )
    if len(segments) < 2:
        return []
    scaled = np.array(delays) * 0.25 / settings.threshold  # its own threshold is fixed
    activity, *_ = spatial_diarization(
        False, scaled, segments, np.empty((0, length)), settings.closing, settings.widening
    )
    return [
        (str(speaker), start / SAMPLE_RATE, end / SAMPLE_RATE)
        for speaker, row in enumerate(activity)
        for start, end in ArrayInterval(row).intervals
    ]


def find_turns(samples: np.ndarray) -> list[Turn]:
    return turns(candidates(samples), samples.shape[1], PeerSettings())


def diarize(path: Path) -> list[Turn]:
    return find_turns(soundfile.read(path)[0].T)


def main() -> None:
    """Twice through the settings, one at a time."""
    options = harness.parse(harness.parser(__doc__))
    folder = options.work_dir / "diarization"
    paths = [meeting(options.data, folder, "tune", kind, number) for kind in TUNED_ON for number in TUNED_ON[kind]]
    delays = {path: candidates(soundfile.read(path)[0].T) for path in paths}

    @cache
    def der(settings: PeerSettings) -> float:
        found = [turns(delays[path], soundfile.info(path).frames, settings) for path in paths]
        return error_rates(paths, found)["der"]

    best = PeerSettings()
    for name in 2 * list(CHOICES):
        best = min((best._replace(**{name: value}) for value in CHOICES[name]), key=der)
        print(f"DER {der(best):.1f} with {best}", flush=True)


if __name__ == "__main__":
    main()
