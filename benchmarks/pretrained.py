"""A pretrained CTC model or transducer against a plain transformers loop in float32, on LibriSpeech's dev-clean.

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
from farfield.neural.pretrained.checkpoint import kind_of, locate
from farfield.neural.pretrained.spoken import spoken_words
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
    from farfield.corpus.manifests import Segment
    from farfield.neural.pretrained.linear import choose_precision
    from farfield.recognisers.pretrained import Pretrained
    from farfield.recognisers.recogniser import Utterances
    from farfield.training.devices import choose_device

    model = Pretrained(checkpoint=options.checkpoint, precision=options.precision).load(None, "cpu")

    def recognise(audio: list[np.ndarray]) -> list[list[str]]:
        segments = [Segment(str(index), "", "", 0, len(samples), "") for index, samples in enumerate(audio)]
        found = model(Utterances(segments, lambda segment: audio[int(segment.id)][None]))
        return [[word.text for word in found[segment.id]] for segment in segments]

    return choose_precision(options.precision, choose_device("cpu")), recognise


def peer(options: argparse.Namespace) -> tuple[str, Recogniser]:
    import torch
    import transformers

    processor = transformers.AutoProcessor.from_pretrained(options.checkpoint)
    is_ctc = kind_of(locate(options.checkpoint)) == "ctc"
    loader = transformers.AutoModelForCTC if is_ctc else transformers.AutoModelForTDT
    model = loader.from_pretrained(options.checkpoint, dtype=torch.float32)

    @torch.inference_mode()
    def recognise(samples: np.ndarray) -> list[str]:
        inputs = processor(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt")
        if is_ctc:
            return processor.batch_decode(model(**inputs).logits.argmax(-1))[0].lower().split()
        written = processor.decode(model.generate(**inputs).sequences, skip_special_tokens=True)[0]
        return [word for part in written.split() for word in spoken_words(part)]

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
