"""GSS against nara_wpe + pb_bss, or desh2608/gss, on a simulated meeting. See separation_peers.py for the peers.

python benchmarks/gss.py window|meeting|gpu --meeting CORPUS/MEETING --peers PEERS PEERS/pb_bss_repo

window   both sides fit one model to the 30 s with most overlap, and beamform its segments of a second or more
meeting  farfield shares its windows; the peer gives each segment its own, with 15 s of context on each side
gpu      as `window`, on a GPU, against desh2608/gss
"""

import harness  # isort: skip
import argparse
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import kaldialign
import numpy as np
import separation_peers as peers
from separation_peers import read_meeting, within

from farfield.audio import SAMPLE_RATE, to_samples
from farfield.audio.reader import open_audio
from farfield.audio.signal import ArraySignal
from farfield.audio.writer import write_wav
from farfield.corpus.manifests import Segment
from farfield.frontend.block import Context, Device
from farfield.frontend.gss import Gss
from farfield.score.signal import MARGIN, MIN_SAMPLES, sdr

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


def window(options: argparse.Namespace) -> harness.Row:
    audio, everything = peers.open_array(options.meeting), read_meeting(options.meeting)
    length = min(to_samples(options.seconds or 30), audio.num_samples)
    start = max(
        range(0, audio.num_samples - length + 1, SAMPLE_RATE),
        key=lambda start: sum(s.seconds * s.overlap_share for s in within(everything, start, start + length)),
    )
    segments = within(everything, start, start + length)
    wanted = [segment for segment in segments if segment.seconds >= 1]
    given = audio.read(start, start + length), segments, wanted, Gss(context_seconds=length / SAMPLE_RATE)
    device: Device = "cuda" if options.job == "gpu" else "cpu"
    peer, peer_name = (peers.gpu_gss, "desh2608/gss") if device == "cuda" else (peers.cpu_gss, "nara_wpe + pb_bss")
    our_gss(*given, device)  # compiles or loads the kernels
    if device == "cuda":
        peer(*given)
    jobs = harness.function(lambda: our_gss(*given, device)), harness.function(lambda: peer(*given))
    ours, theirs = harness.compare(*jobs, options.repeats)
    our_sdr, peer_sdr = (sdrs(options.meeting, start, wanted, side.result) for side in (ours, theirs))
    accuracies = {"segments": len(wanted), "sdr_db": our_sdr.mean(), "peer_sdr_db": peer_sdr.mean()}
    accuracies["largest_sdr_difference_db"] = np.abs(our_sdr - peer_sdr).max()
    name = f"GSS on one window of {length / SAMPLE_RATE:g} s, {device} (simulated)"
    return harness.Row(name, peer_name, ours, theirs, accuracies)


def word_errors(model: str, wanted: Sequence[Segment], folders: Sequence[Path], threads: int) -> list[int]:
    """How many errors one CTC recogniser makes on each folder's audio."""
    import torch
    from transformers import AutoModelForCTC, AutoProcessor

    torch.set_num_threads(threads)
    processor, network = AutoProcessor.from_pretrained(model), AutoModelForCTC.from_pretrained(model).eval()

    def errors(segment: Segment, folder: Path) -> int:
        samples = np.pad(open_audio(folder / f"{segment.id}.wav").read()[0], SAMPLE_RATE // 10)
        with torch.inference_mode():
            logits = network(**processor(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt")).logits
        words = processor.batch_decode(logits.argmax(-1))[0].lower().split()
        return int(kaldialign.edit_distance(segment.text.lower().split(), words)["total"])

    return [sum(errors(segment, folder) for segment in wanted) for folder in folders]


def meeting(options: argparse.Namespace) -> harness.Row:
    audio, gss, everything = peers.open_array(options.meeting), Gss(), read_meeting(options.meeting)
    length, context = min(to_samples(options.seconds or 300), audio.num_samples), to_samples(PEER_CONTEXT_SECONDS)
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

    outputs = {"farfield": ours.result[:: options.every], "peer": theirs.result}
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(options.save or scratch) / side for side in outputs]
        for folder, signals in zip(folders, outputs.values(), strict=True):
            for segment, signal in zip(wanted, signals, strict=True):
                write_wav(folder / f"{segment.id}.wav", [signal[None]])
        our_errors, peer_errors = word_errors(options.recogniser, wanted, folders, options.threads)
    words = sum(len(segment.words) for segment in wanted)
    our_sdr, peer_sdr = (sdrs(options.meeting, 0, wanted, signals).mean() for signals in outputs.values())
    accuracies = {"minutes_an_hour": ours.wall_s * 60 * SAMPLE_RATE / length, "segments": len(wanted), "words": words}
    accuracies |= {"wer": 100 * our_errors / words, "peer_wer": 100 * peer_errors / words}
    accuracies |= {"sdr_db": our_sdr, "peer_sdr_db": peer_sdr}
    name = f"GSS on {length / SAMPLE_RATE:.0f} s of a meeting (simulated)"
    if options.every > 1:
        name += f"; the peer's time is extrapolated from {len(wanted)} of {len(whole)} segments"
    return harness.Row(name, "nara_wpe + pb_bss", ours, theirs, accuracies)


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("job", choices=["window", "meeting", "gpu"])
    parser.add_argument("--seconds", type=float, help="of audio (default: 30 for a window, 300 for a meeting)")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="meeting: the peer does every Nth segment")
    parser.add_argument("--recogniser", default="facebook/wav2vec2-base-960h", help="a Hugging Face CTC model")
    parser.add_argument("--save", type=Path, metavar="DIR", help="meeting: keep both sides' segments here")
    options = peers.parse(parser)
    if options.job != "gpu":
        peers.skip_package_init("pb_bss")
        import nara_wpe.utils  # noqa: F401
        import pb_bss.distribution
        import pb_bss.extraction  # noqa: F401  (importing is not timed)
    harness.report([meeting(options) if options.job == "meeting" else window(options)], options)


if __name__ == "__main__":
    main()
