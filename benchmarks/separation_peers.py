"""nara_wpe, pb_bss and desh2608/gss, called with farfield's settings, and the meeting that both sides are given.

`--peers` names the folders that hold nara_wpe, fgnt/pb_bss and what that imports (scikit-learn, cached_property).
"""

import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec, module_from_spec
from pathlib import Path

import numpy as np
from scipy.signal.windows import hann

from farfield.audio.reader import open_audio
from farfield.audio.signal import Signal
from farfield.audio.stft import num_frames
from farfield.corpus.manifests import Segment, by_meeting, read_segments
from farfield.corpus.prepare import PrepareSettings, prepare_corpus
from farfield.frontend.gss import Gss
from farfield.jobs.threads import ordered_map

PEER_BINS = 8  # pb_bss is fastest on a few bins at a time


def open_array(meeting: Path) -> Signal:
    return open_audio(sorted((meeting / "audio").glob("*.Array1-*.wav")))


def read_meeting(meeting: Path) -> list[Segment]:
    with tempfile.TemporaryDirectory() as folder:
        prepare_corpus(meeting.resolve().parent, None, PrepareSettings(), Path(folder))
        return by_meeting(read_segments(Path(folder) / "supervisions.jsonl.gz"))[meeting.resolve().name]


def within(segments: Sequence[Segment], start: int, stop: int) -> list[Segment]:
    """The segments' parts between two samples, with times counted from the first."""
    touching = (segment for segment in segments if segment.end > start and segment.start < stop)
    return [replace(s, start=max(s.start, start) - start, end=min(s.end, stop) - start) for s in touching]


def skip_package_init(name: str) -> None:
    """Make a package's modules importable without its `__init__`, which pulls in tools that are not timed here."""
    sys.modules[name] = module_from_spec(find_spec(name))


def _activity(segments: Sequence[Segment], frames: int, hop: int, size: int) -> tuple[list[str], np.ndarray]:
    """The speakers, and a row of active frames for each, followed by one for noise."""
    speakers = sorted({segment.speaker for segment in segments})
    activity = np.zeros((len(speakers) + 1, frames), bool)
    activity[-1] = True
    for segment in segments:
        activity[speakers.index(segment.speaker), segment.start // hop : num_frames(segment.end, size, hop)] = True
    return speakers, activity


def cpu_gss(samples: np.ndarray, segments: Sequence[Segment], wanted: Sequence[Segment], gss: Gss) -> list[np.ndarray]:
    """nara_wpe and pb_bss on one window, with threads over the bins. Times are counted from the window's start."""
    from nara_wpe.utils import istft, stft
    from nara_wpe.wpe import wpe_v8
    from pb_bss.distribution import CACGMMTrainer
    from pb_bss.extraction import beamformer

    size, hop = gss.frame_size, gss.hop
    Y = np.ascontiguousarray(stft(samples.astype(float), size, hop, window=hann).transpose(2, 0, 1))
    speakers, activity = _activity(segments, Y.shape[-1], hop, size)
    start = np.maximum(activity, 1e-10) / activity.sum(0)

    def fit(first: int) -> np.ndarray:
        X = wpe_v8(Y[first : first + PEER_BINS], gss.taps, gss.delay, gss.wpe_iterations, inplace=True).mT
        initial, allowed = (np.broadcast_to(part, (len(X), *part.shape)) for part in (start, activity))
        return CACGMMTrainer().fit(X, initial, iterations=gss.iterations, source_activity_mask=allowed).predict(X)

    masks, outputs = np.concatenate(list(ordered_map(fit, range(0, len(Y), PEER_BINS)))), []
    for segment in wanted:
        frames = slice(segment.start // hop, num_frames(segment.end, size, hop))
        X, mask = Y[..., frames], masks[:, speakers.index(segment.speaker), frames]
        target, noise = (beamformer.get_power_spectral_density_matrix(X, part) for part in (mask, 1 - mask))
        w = beamformer.blind_analytic_normalization(beamformer.get_mvdr_vector_souden(target, noise, eps=1e-10), noise)
        output = istft(beamformer.apply_beamforming_vector(w, X).T, size, hop, window=hann)
        outputs.append(output[segment.start % hop :][: segment.end - segment.start])
    return outputs


def gpu_gss(samples: np.ndarray, segments: Sequence[Segment], wanted: Sequence[Segment], gss: Gss) -> list[np.ndarray]:
    """The same through the blocks of desh2608/gss, which needs CuPy. Its STFT has a Blackman window."""
    import cupy
    from gss.core import GSS, WPE, Beamformer, istft, stft

    size, hop = gss.frame_size, gss.hop
    Y = WPE(gss.taps, gss.delay, gss.wpe_iterations, 0)(stft(cupy.asarray(samples), size, hop, fading=True))
    speakers, activity = _activity(segments, Y.shape[1], hop, size)
    masks, outputs = GSS(gss.iterations, 1)(Y, activity), []
    for segment in wanted:
        frames = slice(segment.start // hop, num_frames(segment.end, size, hop))
        mask = masks[speakers.index(segment.speaker), frames]
        output = cupy.asnumpy(istft(Beamformer(None)(Y[:, frames], mask, 1 - mask), size, hop, fading=True))
        outputs.append(output[segment.start % hop :][: segment.end - segment.start])
    return outputs
