"""Training on headsets against Kaldi's scripts, which are asked for the same numbers of states and Gaussians.

train  `mono` and `tri`, against train_mono.sh, align_si.sh and train_deltas.sh
sat    `lda` and `lda_sat`, against train_lda_mllt.sh and train_sat.sh, each after align_si.sh

Only training is timed. Each side then decodes the test part with its own decoder and defaults.
"""

import harness  # isort: skip
import argparse
from collections.abc import Iterator

import material
from kaldi_gmm import MISSING, Kaldi, enhanced
from our_gmm import Steps, accuracies, size_asked

from farfield.corpus.manifests import PARTS
from farfield.gmm.model import read_training_summary


def rows(options: argparse.Namespace) -> Iterator[harness.Row]:
    task, folder = material.headsets(options), options.work_dir / options.size
    ours = Steps(task, folder / "farfield", options.threads)
    kaldi = Kaldi(task, folder / "kaldi", options) if Kaldi.is_found(options) else None
    note = f"{task.amount('train')} of headsets, simulated" + ("" if kaldi else f"; {MISSING}")
    for part in PARTS:
        ours.features(part)
        if kaldi:
            kaldi.features(part, enhanced(task))
    if kaldi:
        kaldi.lang()

    def training(*models: str) -> harness.Job:
        return lambda: harness.total(map(ours.train, models))

    def size(model: str) -> tuple[int, int]:
        return size_asked(model, ours.folder / model)

    def recognise(model: str, *more: str) -> None:
        ours.graph(model)
        ours.decode(model, "--dev", "dev", *more)

    def figures(model: str, peer_model: str, peer_script: str) -> dict[str, float]:
        summary = read_training_summary(ours.folder / model)
        reached = {name: summary[name] for name in ("states", "gaussians")}
        if kaldi:
            kaldi.decode(peer_model, peer_script)
            reached |= kaldi.size(peer_model)
        return accuracies(task.segments("test"), ours.heard(model), kaldi and kaldi.heard(peer_model)) | reached

    triphones = training("mono", "tri")
    if "train" in options.names:
        timings = harness.compare(triphones, kaldi and (lambda: kaldi.train_triphones(size("tri"))), options.repeats)
        recognise("tri")
        peer = "train_mono.sh, train_deltas.sh"
        yield harness.Row("train", peer, *timings, figures("tri", "exp/tri", "decode.sh"), note)
    else:
        triphones()
        if kaldi:
            kaldi.train_triphones(size("tri"), timed=False)
    if "sat" in options.names:
        theirs = kaldi and (lambda: kaldi.train_sat(size("lda"), size("lda_sat")))
        timings = harness.compare(training("lda", "lda_sat"), theirs, options.repeats)
        recognise("lda")
        recognise("lda_sat", "--adaptation", "cmllr", "--first-pass", "lda.decode")
        peer = "train_lda_mllt.sh, train_sat.sh"
        yield harness.Row("sat", peer, *timings, figures("lda_sat", "exp/sat", "decode_fmllr.sh"), note)


if __name__ == "__main__":
    parser = harness.parser(__doc__)
    parser.add_argument("names", nargs="+", choices=["train", "sat"])
    options = harness.parse(parser)
    harness.report(rows(options), options)
