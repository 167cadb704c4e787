"""Word errors on real speech: ./run.sh with its defaults against Kaldi's scripts, from a Kaldi folder to `lda_sat`.

an4          CMU's AN4, with its own lexicon and language model
dry          LibriSpeech's read speech; see read_speech.py
reverberant  the same through measured responses

Both sides have the same parts, speakers, lexicon and language model, and tune their weights on dev. Kaldi has MFCC with
CMN, as in its recipes. Farfield is timed from an empty work folder to its report, with `mono` and `lda` decoded as
well. Kaldi is timed from its features to its last lattice, and decodes `tri` and `lda_sat` only.
"""

import harness  # isort: skip
import argparse
import shutil
from pathlib import Path

import material
import soundfile
from kaldi_gmm import MISSING, Kaldi
from our_gmm import accuracies, errors, read_words
from read_speech import make_corpus

from farfield.corpus.manifests import PARTS

# The states and Gaussians that Kaldi is asked for. AN4's are those of its recipe for that corpus.
KALDI_SIZES = {"an4": (1800, 9000), "dry": (1000, 8000), "reverberant": (1000, 8000)}
DECODES = {"tri": "none", "lda": "none", "lda_sat": "cmllr"}
KALDI_MODELS = {"tri": "exp/tri", "lda_sat": "exp/sat"}


def find_corpus(name: str, folder: Path, options: argparse.Namespace) -> Path:
    if name == "an4":
        return options.data / name
    if not (folder / "corpus/lm.arpa").exists():
        make_corpus(options.data, folder / "corpus", name == "reverberant", 0.02 if options.size == "tiny" else 1)
    return folder / "corpus"


def run_peer(kaldi: Kaldi, corpus: Path, size: tuple[int, int]) -> harness.Timing:
    def reader(recording: str):
        return lambda segment: soundfile.read(corpus / "audio" / f"{recording}.flac")[0][None]

    parts = [kaldi.features(part, reader, timed=True) for part in PARTS]
    parts += [kaldi.lang(timed=True), kaldi.train_triphones(size), kaldi.train_sat(size, size)]
    parts += [kaldi.decode("exp/tri", "decode.sh", timed=True), kaldi.decode("exp/sat", "decode_fmllr.sh", timed=True)]
    return harness.total(parts)


def row(name: str, options: argparse.Namespace) -> harness.Row:
    if not options.data:
        return harness.Row(name, "Kaldi", note="needs --data")
    folder = options.work_dir / options.size / name
    corpus, work, has_peer = find_corpus(name, folder, options), folder / "farfield", Kaldi.is_found(options)
    conf = material.experiment(
        folder / "recipe.yaml",
        {"frontend": "sdm", "model": "lda_sat", "adaptation": "cmllr"},
        lang={"lexicon": str(corpus / "lexicon.txt"), "arpa": str(corpus / "lm.arpa")},
        score_earlier_models=True,
    )
    task, models = material.Task.of_recipe(work, "sdm"), work / "exp/sdm/plp/official.cmvn"
    command = [material.ROOT / "run.sh", "--conf", conf, "--work-dir", work, "--corpus", corpus / "data"]

    def ours() -> harness.Timing:
        shutil.rmtree(work, ignore_errors=True)
        return harness.command([*command, "--nj", str(options.threads)], threads=options.threads)()

    def kaldi() -> Kaldi:
        return Kaldi(task, folder / "kaldi", options, "mfcc", "cmn")

    theirs = (lambda: run_peer(kaldi(), corpus, KALDI_SIZES[name])) if has_peer else None
    timings, figures, tested = harness.compare(ours, theirs, options.repeats), {}, task.segments("test")
    for model, adaptation in DECODES.items():
        heard = read_words(models / f"{model}.decode.official.{adaptation}")
        peer_heard = kaldi().heard(KALDI_MODELS[model]) if has_peer and model in KALDI_MODELS else None
        found = accuracies(tested, heard, peer_heard) | {"errors": errors(tested, heard).sum()}
        figures |= {"words": found.pop("words")} | {f"{key}_{model}": value for key, value in found.items()}
    note = f"{task.amount('train')} to train and {task.amount('test')} to test" + ("" if has_peer else f"; {MISSING}")
    return harness.Row(name, "Kaldi", *timings, figures, note)


if __name__ == "__main__":
    parser = harness.parser(__doc__)
    parser.add_argument("names", nargs="+", choices=KALDI_SIZES)
    options = harness.parse(parser)
    harness.report((row(name, options) for name in options.names), options)
