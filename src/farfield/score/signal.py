"""SDR and STOI of enhanced segments, against the simulator's direct-path signals."""

import logging
import warnings
from pathlib import Path

import numpy as np

from farfield.audio import SAMPLE_RATE
from farfield.corpus.manifests import Segment
from farfield.files import read_record, write_record
from farfield.frontend.shards import is_shard

FORMAT_VERSION = 1
FILE_NAME = "signal_measures.json"
MIN_SAMPLES = SAMPLE_RATE // 2  # STOI needs 0.4 s of speech, and SDR's filter would fit a shorter stretch by chance
MARGIN = 640  # samples that a signal may lead or trail its reference: over 13 m of flight
FILTER_LEAD = 128  # taps of SDR's 512-tap filter that come before the direct sound
FADE = 320

log = logging.getLogger(__name__)


def _align(signal: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The part of the longer `reference` that matches `signal`. Whitening keeps a pitch period from passing for it."""
    size = 1 << len(reference).bit_length()
    cross = np.fft.rfft(reference, size) * np.fft.rfft(signal, size).conj()
    correlation = np.fft.irfft(cross / np.sqrt(np.abs(cross) + 1e-30))
    return reference[np.abs(correlation[: 2 * MARGIN + 1]).argmax() :][: len(signal)]


def sdr(signal: np.ndarray, reference: np.ndarray) -> float:
    """BSS Eval's SDR in dB, within +-60. `reference` has `MARGIN` more samples than `signal` at each end."""
    from fast_bss_eval.numpy import sdr_loss

    # The library takes both to be silent outside, so a cut through loud speech would count as distortion.
    ramp = np.minimum(np.arange(len(signal)), np.arange(len(signal))[::-1]) / FADE
    fade = np.sin(np.minimum(ramp, 1) * np.pi / 2) ** 2
    estimate, truth = (fade * part / (np.abs(part).max() + 1e-30) for part in (signal, _align(signal, reference)))
    estimate, truth = np.pad(estimate, (FILTER_LEAD, 0))[None], np.pad(truth, (0, FILTER_LEAD))[None]
    return -float(sdr_loss(estimate, truth, clamp_db=60, load_diag=1e-10, pairwise=True).item())


def stoi(signal: np.ndarray, reference: np.ndarray) -> float | None:
    """STOI, with arguments as for `sdr`; None if there is too little speech."""
    import pystoi

    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Not enough STFT frames")
        try:
            return float(pystoi.stoi(_align(signal, reference), signal, SAMPLE_RATE))
        except RuntimeWarning:
            return None


def measure_signals(enhanced_dir: Path, meeting_dir: Path, segments: list[Segment], out_dir: Path) -> None:
    """Store both measures for each of a simulated meeting's segments; of several streams, the first is measured.

    For a shard, `meeting_dir` is the folder that holds its meetings' folders.
    Segments that are too short for either measure, or whose enhancement failed, are left out and listed.
    """
    from farfield.audio.reader import open_audio
    from farfield.frontend.enhanced import EnhancedAudio

    enhanced = EnhancedAudio(enhanced_dir)
    measures, too_short, failed = {}, [], []
    for segment in segments:
        streams = enhanced.read(segment)
        if streams is None:
            failed.append(segment.id)
            continue
        signal = streams[0]
        folder = meeting_dir / segment.meeting if is_shard(enhanced_dir.name) else meeting_dir
        direct = open_audio(folder / "audio" / f"{segment.meeting}.Direct-{segment.headset}.wav")
        reference = direct.read(segment.start - MARGIN, segment.start + len(signal) + MARGIN)[0]
        enough = len(signal) >= MIN_SAMPLES and reference[MARGIN:-MARGIN].any()
        if enough and (intelligibility := stoi(signal, reference)) is not None:
            measures[segment.id] = [round(sdr(signal, reference), 3), round(intelligibility, 5)]
        else:
            too_short.append(segment.id)
    log.info("SDR and STOI of %d segments; %d too short, %d failed", len(measures), len(too_short), len(failed))
    write_record(out_dir / FILE_NAME, FORMAT_VERSION, {"measures": measures, "too_short": too_short, "failed": failed})


def read_signal_measures(folder: Path) -> dict[str, tuple[float, float]]:
    """Each measured segment's SDR in dB and STOI, by its id."""
    measures = read_record(folder / FILE_NAME, FORMAT_VERSION)["measures"]
    return {segment: (pair[0], pair[1]) for segment, pair in measures.items()}
