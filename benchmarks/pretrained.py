"""A pretrained CTC model against a plain transformers loop in float32, on LibriSpeech's dev-clean.

python benchmarks/pretrained.py --data DIR [--checkpoint NAME] [--precision int8]

Each side is a process of its own, timed once as a whole and once without its start-up. For a processor without
bfloat16 or VNNI, set ONEDNN_MAX_CPU_ISA=AVX2 ATEN_CPU_CAPABILITY=avx2 MKL_ENABLE_INSTRUCTIONS=AVX2.
"""

import harness  # isort: skip
import argparse
import json
import sys
from collections.abc import Callable, Iterator
from itertools import zip_longest
from pathlib import Path

import numpy as np
import soundfile

from farfield.audio import SAMPLE_RATE
from farfield.score.counting.alignment import count_errors

SECONDS = {"tiny": 5, "small": 240, "large": 1800}
Recogniser = Callable[[list[np.ndarray]], list[list[str]]]


def utterances(folder: Path, seconds: float) -> Iterator[tuple[np.ndarray, list[str]]]:
    """From each chapter in turn."""
    chapters = [
        [(next(path.parent.glob(f"{name}.*")), words) for name, *words in map(str.split, path.read_text().splitlines())]
        for path in sorted(folder.glob("*/*/*.trans.txt"))
    ]
    for path, words in (one for row in zip_longest(*chapters) for one in row if one):
        if seconds > 0:
            yield (samples := soundfile.read(path, dtype="float32")[0]), [word.lower() for word in words]
            seconds -= len(samples) / SAMPLE_RATE


def ours(options: argparse.Namespace) -> tuple[str, Recogniser]:
    from farfield.decode.ctc_greedy import greedy_words
    from farfield.neural.pretrained.checkpoint import locate
    from farfield.neural.pretrained.ctc import CtcModel

    model = CtcModel(locate(options.checkpoint), options.precision, "cpu")
    return model.precision, lambda audio: [
        [word.text for word in greedy_words(log_probs, model.units, model.frame_shift, 0, len(audio[index]))]
        for index, log_probs in model.log_probs(enumerate(audio))
    ]


def peer(options: argparse.Namespace) -> tuple[str, Recogniser]:
    import torch
    import transformers

    processor = transformers.AutoProcessor.from_pretrained(options.checkpoint)
    model = transformers.AutoModelForCTC.from_pretrained(options.checkpoint, dtype=torch.float32)

    @torch.inference_mode()
    def recognise(samples: np.ndarray) -> list[str]:
        logits = model(**processor(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt")).logits
        return processor.batch_decode(logits.argmax(-1))[0].lower().split()

    return "float32", lambda audio: list(map(recognise, audio))


def run_side(options: argparse.Namespace) -> None:
    audio, truth = zip(*utterances(options.data / "librispeech/dev-clean", SECONDS[options.size]), strict=True)
    precision, recognise = {"ours": ours, "peer": peer}[options.side](options)
    timing = harness.function(lambda: recognise(list(audio)))()
    errors = sum(sum(count_errors(*pair)) for pair in zip(truth, timing.result, strict=True))
    words = sum(map(len, truth))
    note = f"{sum(map(len, audio)) / SAMPLE_RATE:.0f} s of dev-clean, {words} words, {precision}"
    print(json.dumps({"times": [timing.wall_s, timing.cpu_s], "wer": 100 * errors / words, "note": note}))


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--checkpoint", default="nvidia/parakeet-ctc-0.6b")
    parser.add_argument("--precision", default="auto", choices=["auto", "float32", "bfloat16", "int8"])
    parser.add_argument("--side", help=argparse.SUPPRESS)
    options = harness.parse(parser)
    name, peer_name = "pretrained", "transformers, float32"
    if not options.data:
        return harness.report([harness.Row(name, peer_name, note="needs --data")], options)
    if options.side:
        return run_side(options)
    command = [sys.executable, *sys.argv, "--side"]
    jobs = harness.command([*command, "ours"]), harness.command([*command, "peer"], threads=options.threads)
    whole = harness.compare(*jobs, options.repeats)
    own, theirs = (json.loads(side.result) for side in whole)
    wers = {"wer": own["wer"], "peer_wer": theirs["wer"]}
    inner = (harness.Timing(*side["times"]) for side in (own, theirs))
    rows = [
        harness.Row(name, peer_name, *inner, wers, own["note"]),
        harness.Row(name, peer_name, *whole, wers, own["note"] + ", with start-up"),
    ]
    harness.report(rows, options)


if __name__ == "__main__":
    main()
