"""Parakeet's encoder in int8, as a share of the processor's peak, on 30 s of LibriSpeech's dev-clean.

python benchmarks/pretrained.py --data DIR [--checkpoint NAME]

The work counted is the products of the blocks' linear layers; the time is that of the whole encoder, features included.
Two peaks are measured in turn with it, with AVX2's instructions on registers alone: that of the three that
libraries use for a product, and that of the two which suffice while sums stay in 16 bits.
"""

import harness  # isort: skip
import argparse
import statistics
from typing import Any

import numpy as np
import soundfile
from llvmlite import binding, ir
from numba import njit, types
from numba.extending import intrinsic

from farfield.audio import SAMPLE_RATE
from farfield.jobs.processor import HAS_AVX2
from farfield.neural.pretrained.checkpoint import locate, read_config
from farfield.neural.pretrained.parakeet import Parakeet

SECONDS = {"tiny": 3, "small": 30, "large": 30}
SUMS, PRODUCTS, ROUNDS = 12, 32, 20_000_000  # registers; products of one instruction; turns of the loop
MULTIPLY = "vpmaddubsw %ymm13, %ymm14, %ymm12\n"
PEAKS = {
    "libraries_peak": MULTIPLY + "vpmaddwd %ymm12, %ymm15, %ymm12\nvpaddd %ymm12, %ymm{0}, %ymm{0}\n",
    "16_bit_peak": MULTIPLY + "vpaddw %ymm12, %ymm{0}, %ymm{0}\n",
}


def peak_job(instructions: str) -> harness.Job:
    binding.initialize_native_asmparser()

    @intrinsic
    def one_round(_: Any) -> Any:
        def generate(_: Any, builder: ir.IRBuilder, *__: Any) -> None:
            code, used = "".join(map(instructions.format, range(SUMS))), ",".join(f"~{{ymm{n}}}" for n in range(16))
            builder.asm(ir.FunctionType(ir.VoidType(), []), code, used, [], side_effect=True)

        return types.void(), generate

    @njit("void()")
    def spin() -> None:
        for _ in range(ROUNDS):
            one_round()

    return harness.function(spin)


def row(options: argparse.Namespace) -> harness.Row:
    folder, length = locate(options.checkpoint), SECONDS[options.size] * SAMPLE_RATE
    files = sorted((options.data / "librispeech/dev-clean").glob("*/*/*-000[0-4].*"))[:5]
    speech = np.concatenate([soundfile.read(file, dtype="float32")[0] for file in files])[:length]
    model, sizes = Parakeet(folder, "int8", "cpu"), read_config(folder)["encoder_config"]
    encode = harness.function(lambda: model(np.array_split(speech, 2)))
    frames, width = sum(map(len, encode().result)), sizes["hidden_size"]
    work = frames * sizes["num_hidden_layers"] * width * (4 * sizes["intermediate_size"] + 7 * width)
    jobs = {"encoder": encode} | {name: peak_job(code) for name, code in PEAKS.items()}
    runs = [{name: job() for name, job in jobs.items()} for _ in range(options.repeats)]
    seconds = {name: statistics.median(getattr(run[name], f"{options.clock}_s") for run in runs) for name in jobs}
    rates = {name: (ROUNDS * SUMS * PRODUCTS if name in PEAKS else work) / seconds[name] for name in jobs}
    figures = {f"{name}_gmac_s": rate / 1e9 for name, rate in rates.items()}
    figures |= {f"per_cent_of_{name}": 100 * rates["encoder"] / rates[name] for name in PEAKS}
    middle = sorted((run["encoder"] for run in runs), key=lambda timing: timing.cpu_s)[len(runs) // 2]
    return harness.Row("pretrained", "", middle, None, figures, f"{len(speech) / SAMPLE_RATE:.0f} s in two utterances")


if __name__ == "__main__":
    parser = harness.parser(__doc__)
    parser.add_argument("--checkpoint", default="nvidia/parakeet-tdt-0.6b-v3")
    options = harness.parse(parser)
    lacking = harness.Row("pretrained", "", note="needs --data, and a processor with AVX2")
    harness.report([row(options) if options.data and HAS_AVX2 else lacking], options)
