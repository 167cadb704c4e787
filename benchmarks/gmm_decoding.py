"""steps/decode.py against gmm-decode-faster and gmm-latgen-faster, with one model: farfield's `tri`, converted.

Both have the same features, lexicon, language model, LM weight, beam and `max_active`, and no insertion penalty. The
beam is the narrowest whole one that costs at most 0.2 of WER against a wide search. Graphs are built untimed.
"""

import harness  # isort: skip
import argparse
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import material
from kaldi_formats import final_features, write_archive, write_model
from kaldi_gmm import MISSING, Kaldi, digest, utterances
from our_gmm import Steps, accuracies

from farfield.decode.hypotheses import read_summary
from farfield.decode.settings import DecodeSettings
from farfield.features.store import FeatureSet
from farfield.files import read_fields
from farfield.gmm.model import Model
from farfield.lang.folder import Lang

WIDE = {"beam": 14, "max_active": 7000}  # more than steps/decode.sh has
LEAST_BEAM, TOLERANCE = 10, 0.2
MAX_ACTIVE = DecodeSettings().max_active
# Each peer's arguments around its inputs, with which it prints its words and keeps as little else as it can.
PEERS = {"gmm-decode-faster": "{} ark,t:-", "gmm-latgen-faster": "--lattice-beam=1 {} ark:/dev/null ark,t:-"}


def convert(ours: Steps, kaldi: Kaldi, lm_weight: float) -> None:
    """Give Kaldi our model and features, and let it build its graph. The LM weight divides transition costs too."""
    model, features = Model.load(ours.folder / "tri", Lang.load(ours.task.lang)), FeatureSet(ours.folder / "test")
    names = {segment: name for name, segment in utterances(ours.task.segments("test")).items()}

    def write(folder: Path) -> None:
        symbols = {phone: int(number) for _, (phone, number) in read_fields(kaldi.folder / "data/lang/phones.txt")}
        write_model(model, symbols, folder)
        write_archive(folder / "test.ark", ((names[s], x) for s, x in final_features(features, model.pipeline)))

    kaldi.lang()
    origin, scale = digest(model.tree.tobytes(), model.mixtures.means.tobytes()), 1 / lm_weight
    command = (
        "gmm-copy exp/same/final.txt exp/same/final.mdl; "
        f"utils/mkgraph.sh --transition-scale {scale} --self-loop-scale {scale} data/lang_test exp/same exp/same/graph"
    )
    kaldi.step("exp/same", f"{command}  # {origin}", prepare=write)


def rows(options: argparse.Namespace) -> Iterator[harness.Row]:
    task, folder = material.headsets(options), options.work_dir / options.size
    ours = Steps(task, folder / "decode/farfield", options.threads)
    kaldi = Kaldi(task, folder / "decode/kaldi", options) if Kaldi.is_found(options) else None
    segments, note = task.segments("test"), f"{task.amount('test')} of headsets, simulated"
    if not (options.reuse_kaldi and (ours.folder / "tri").exists()):  # another model would need new decodes of Kaldi's
        for part in ("train", "dev", "test"):
            ours.features(part)
        ours.train("mono"), ours.train("tri")
    (ours.folder / "tri/usage.json").unlink(missing_ok=True)  # Kaldi's graph has no such probabilities
    ours.graph("tri")
    ours.decode("tri", "--dev", "dev", insertion_penalty=0, **WIDE)
    lm_weight = read_summary(ours.folder / "tri.decode")["lm_weight"]
    wide_wer = accuracies(segments, ours.heard("tri"))["wer"]

    def our_decode(beam: int) -> harness.Timing:
        return ours.decode("tri", lm_weight=lm_weight, insertion_penalty=0, beam=beam, max_active=MAX_ACTIVE)

    def is_enough(beam: int) -> bool:
        our_decode(beam)
        return accuracies(segments, ours.heard("tri"))["wer"] <= wide_wer + TOLERANCE

    def peer_decode(kaldi: Kaldi, program: str) -> harness.Timing:
        output = f"exp/same/{program.replace('-', '_')}_{beam}"
        search = f"--acoustic-scale={1 / lm_weight} --beam={beam} --max-active={MAX_ACTIVE} --allow-partial=true"
        inputs = "$d/final.mdl $d/graph/HCLG.fst ark:$d/test.ark"
        timing = kaldi.step(
            output, f"d=exp/same; {program} {search} {PEERS[program].format(inputs)} > {output}/words", True
        )
        return replace(timing, result=kaldi.words("test", (kaldi.folder / output / "words").read_text()))

    beam = next(filter(is_enough, range(LEAST_BEAM, WIDE["beam"])), WIDE["beam"])
    if kaldi:
        convert(ours, kaldi, lm_weight)
    for peer in PEERS:
        jobs = partial(our_decode, beam), kaldi and partial(peer_decode, kaldi, peer)
        timing, theirs = harness.compare(*jobs, options.repeats)
        figures = accuracies(segments, ours.heard("tri"), theirs and theirs.result)
        figures |= {"wide_wer": wide_wer, "lm_weight": lm_weight, "beam": beam}
        yield harness.Row("decode", peer, timing, theirs, figures, note + ("" if kaldi else f"; {MISSING}"))


if __name__ == "__main__":
    options = harness.parse(harness.parser(__doc__))
    harness.report(rows(options), options)
