"""GSS against nara_wpe + pb_bss, or desh2608/gss, on a simulated meeting. See separation_peers.py for the peers.

gss          both sides fit one model to the 30 s with most overlap, and beamform its segments of a second or more;
             where there is a GPU, also on that, against desh2608/gss
gss_meeting  at `--size large`: farfield shares its windows over 5 minutes, and the peer gives each segment its own
"""

import harness  # isort: skip
import argparse
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import material
import numpy as np
import separation_peers as peers
from separation_peers import read_meeting, within

from farfield.audio import SAMPLE_RATE, to_samples
from farfield.audio.reader import open_audio
from farfield.audio.signal import ArraySignal
from farfield.choices import Device
from farfield.corpus.manifests import Segment
from farfield.frontend.block import Context
from farfield.frontend.gss import Gss
from farfield.score.counting.alignment import count_errors
from farfield.score.signal import MARGIN, MIN_SAMPLES, sdr

WINDOW_SECONDS, MEETING_SECONDS = {"tiny": 8, "small": 30, "large": 30}, 300
CPU_PEER = "nara_wpe + pb_bss"
PEER_CONTEXT_SECONDS = 15  # its usual setting, which makes its windows about as long as ours


def our_gss(
    samples: np.ndarray, segments: Sequence[Segment], wanted: Sequence[Segment], gss: Gss, device: Device = "cpu"
) -> list[np.ndarray]:
    found = dict(gss.process_segments(ArraySignal(samples), Context(activity=segments, wanted=wanted, device=device)))
    return [np.asarray(found[segment], np.float32) for segment in wanted]


def sdrs(meeting: Path, offset: int, wanted: Sequence[Segment], outputs: Sequence[np.ndarray]) -> np.ndarray:
    values = []
    for segment, output in zip(wanted, outputs, strict=True):
        if len(output) >= MIN_SAMPLES:
            direct = open_audio(meeting / "audio" / f"{segment.meeting}.Direct-{segment.headset}.wav")
            values.append(sdr(output, direct.read(offset + segment.start - MARGIN, offset + segment.end + MARGIN)[0]))
    return np.array(values)


def window(folder: Path, device: Device, missing: str, options: argparse.Namespace) -> harness.Row:
    audio, everything = peers.open_array(folder), read_meeting(folder)
    length = min(to_samples(WINDOW_SECONDS[options.size]), audio.num_samples)
    start = max(
        range(0, audio.num_samples - length + 1, SAMPLE_RATE),
        key=lambda start: sum(s.seconds * s.overlap_share for s in within(everything, start, start + length)),
    )
    segments = within(everything, start, start + length)
    wanted = [segment for segment in segments if segment.seconds >= 1]
    given = audio.read(start, start + length), segments, wanted, Gss(context_seconds=length / SAMPLE_RATE)
    peer, peer_name = (peers.gpu_gss, "desh2608/gss") if device == "cuda" else (peers.cpu_gss, CPU_PEER)
    our_gss(*given, device)  # compiles or loads the kernels
    if device == "cuda" and not missing:
        peer(*given)
    jobs = (
        harness.function(lambda: our_gss(*given, device)),
        None if missing else harness.function(lambda: peer(*given)),
    )
    ours, theirs = harness.compare(*jobs, options.repeats)
    our_sdr = sdrs(folder, start, wanted, ours.result)
    accuracies = {"segments": len(wanted), "sdr_db": our_sdr.mean()}
    if theirs:
        peer_sdr = sdrs(folder, start, wanted, theirs.result)
        accuracies |= {"peer_sdr_db": peer_sdr.mean(), "largest_sdr_difference_db": np.abs(our_sdr - peer_sdr).max()}
    note = f"one window of {length / SAMPLE_RATE:g} s on {device}, simulated{missing}"
    return harness.Row("gss", peer_name, ours, theirs, accuracies, note)


def word_errors(model: str, wanted: Sequence[Segment], outputs: Sequence[list[np.ndarray]], threads: int) -> list[int]:
    """How many errors one CTC recogniser makes on each side's audio."""
    import torch
    from transformers import AutoModelForCTC, AutoProcessor

    torch.set_num_threads(threads)
    processor, network = AutoProcessor.from_pretrained(model), AutoModelForCTC.from_pretrained(model).eval()

    def errors(segment: Segment, signal: np.ndarray) -> int:
        samples = np.pad(signal, SAMPLE_RATE // 10).astype(np.float32)
        with torch.inference_mode():
            logits = network(**processor(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt")).logits
        return sum(count_errors(segment.words, processor.batch_decode(logits.argmax(-1))[0].lower().split()))

    return [sum(map(errors, wanted, signals, strict=True)) for signals in outputs]


def meeting(folder: Path, options: argparse.Namespace) -> harness.Row:
    audio, gss, everything = peers.open_array(folder), Gss(), read_meeting(folder)
    length, context = min(to_samples(MEETING_SECONDS), audio.num_samples), to_samples(PEER_CONTEXT_SECONDS)
    samples, segments = audio.read(0, length), within(everything, 0, length)
    whole = [segment for segment in everything if segment.end <= length]
    wanted = whole[:: options.every]

    def span(segment: Segment) -> range:
        return range(max(segment.start - context, 0), min(segment.end + context, length))

    def peer(segment: Segment) -> np.ndarray:
        start, stop = span(segment).start, span(segment).stop
        nearby, target = within(segments, start, stop), within([segment], start, stop)
        return peers.cpu_gss(samples[:, start:stop], nearby, target, gss)[0]

    our_gss(samples, segments, whole[:1], gss)  # compiles or loads the kernels
    ours = harness.measure(harness.function(lambda: our_gss(samples, segments, whole, gss)), options.repeats)
    theirs = harness.function(lambda: [peer(segment) for segment in wanted])()
    scale = sum(len(span(segment)) for segment in whole) / sum(len(span(segment)) for segment in wanted)
    theirs = replace(theirs, wall_s=theirs.wall_s * scale, cpu_s=theirs.cpu_s * scale)

    outputs = ours.result[:: options.every], theirs.result
    our_errors, peer_errors = word_errors(options.recogniser, wanted, outputs, options.threads)
    words = sum(len(segment.words) for segment in wanted)
    our_sdr, peer_sdr = (sdrs(folder, 0, wanted, signals).mean() for signals in outputs)
    accuracies = {"words": words, "wer": 100 * our_errors / words, "peer_wer": 100 * peer_errors / words}
    accuracies |= {"sdr_db": our_sdr, "peer_sdr_db": peer_sdr}
    note = f"{length / SAMPLE_RATE:.0f} s of a meeting, simulated"
    if options.every > 1:
        note += f"; the peer's time is extrapolated from {len(wanted)} of {len(whole)} segments"
    return harness.Row("gss_meeting", CPU_PEER, ours, theirs, accuracies, note)


def rows(options: argparse.Namespace) -> Iterator[harness.Row]:
    import torch

    folder = material.meeting(options)
    del sys.path[0]  # this folder, whose gss.py would hide the peer of that name
    if not (missing := harness.missing("nara_wpe", "pb_bss")):
        peers.skip_package_init("pb_bss")
        import nara_wpe.utils  # noqa: F401
        import pb_bss.distribution
        import pb_bss.extraction  # noqa: F401  (importing is not timed)
    yield window(folder, "cpu", missing, options)
    if torch.cuda.is_available():
        yield window(folder, "cuda", harness.missing("gss", "cupy"), options)
    if options.size == "large":
        yield harness.Row("gss_meeting", CPU_PEER, note=missing.lstrip("; ")) if missing else meeting(folder, options)


if __name__ == "__main__":
    parser = harness.parser(__doc__)
    parser.add_argument(
        "--every", type=int, default=1, metavar="N", help="the peer does every Nth segment of a meeting"
    )
    parser.add_argument("--recogniser", default="facebook/wav2vec2-base-960h", help="a Hugging Face CTC model")
    options = harness.parse(parser)
    harness.report(rows(options), options)
