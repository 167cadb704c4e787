"""steps/decode.py against gmm-decode-faster and gmm-latgen-faster, with one model: farfield's `tri`, converted.

Both have the same features, lexicon, language model, LM weight and `max_active`, and no insertion penalty. Each builds
its own graph, untimed, and gets the narrowest whole beam that costs it no more than 0.2 of WER against a wide search.
"""

import harness  # isort: skip
import argparse
from collections.abc import Callable, Iterator
from pathlib import Path

import material
from kaldi_formats import final_features, write_archive, write_model
from kaldi_gmm import MISSING, Kaldi, digest, utterances
from our_gmm import Heard, Steps, accuracies

from farfield.decode.hypotheses import read_summary
from farfield.decode.settings import DecodeSettings
from farfield.features.store import FeatureSet
from farfield.files import read_fields
from farfield.gmm.model import Model
from farfield.lang.folder import Lang

WIDE = {"beam": 16, "max_active": 20_000}
TOLERANCE = 0.2
MAX_ACTIVE = DecodeSettings().max_active
# Each peer's arguments after its inputs, which make it print its words.
PEERS = {"gmm-decode-faster": "ark,t:-", "gmm-latgen-faster": "ark:/dev/null ark,t:-"}


def narrowest(good_enough: Callable[[int], bool], beam: int) -> int:
    """Walk from `beam`, as Kaldi's decodes are too dear to try every width."""
    if good_enough(beam):
        return next((wider for wider in range(beam, 1, -1) if not good_enough(wider - 1)), 1)
    return next((wider for wider in range(beam + 1, WIDE["beam"]) if good_enough(wider)), WIDE["beam"])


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
    ours.graph("tri")
    ours.decode("tri", "--dev", "dev", insertion_penalty=0, **WIDE)
    lm_weight, wide = read_summary(ours.folder / "tri.decode")["lm_weight"], accuracies(segments, ours.heard("tri"))

    def good(heard: Heard) -> bool:
        return accuracies(segments, heard)["wer"] <= wide["wer"] + TOLERANCE

    def our_decode(beam: int) -> harness.Timing:
        return ours.decode("tri", lm_weight=lm_weight, insertion_penalty=0, beam=beam, max_active=MAX_ACTIVE)

    def peer_decode(program: str, beam: int, timed: bool) -> tuple[harness.Timing, Heard]:
        output = f"exp/same/{program.replace('-', '_')}_{beam}"
        search = f"--acoustic-scale={1 / lm_weight} --beam={beam} --max-active={MAX_ACTIVE} --allow-partial=true"
        search += " --lattice-beam=1" if "latgen" in program else ""
        command = f"d=exp/same; {program} {search} $d/final.mdl $d/graph/HCLG.fst ark:$d/test.ark {PEERS[program]}"
        timing = kaldi.step(output, f"{command} > {output}/words", timed)
        return timing, kaldi.words("test", (kaldi.folder / output / "words").read_text())

    beam = narrowest(lambda beam: our_decode(beam) and good(ours.heard("tri")), 10)
    figures = {"wide_wer": wide["wer"], "lm_weight": lm_weight, "beam": beam}
    if not kaldi:
        timing = harness.measure(lambda: our_decode(beam), options.repeats)
        figures = accuracies(segments, ours.heard("tri")) | figures
        yield from (harness.Row("decode", peer, timing, None, figures, f"{note}; {MISSING}") for peer in PEERS)
        return
    convert(ours, kaldi, lm_weight)
    figures["peer_beam"] = peer_beam = narrowest(
        lambda beam: good(peer_decode(next(iter(PEERS)), beam, False)[1]), beam
    )
    for peer in PEERS:
        jobs = lambda: our_decode(beam), lambda peer=peer: peer_decode(peer, peer_beam, True)[0]
        timings = harness.compare(*jobs, options.repeats)
        scores = accuracies(segments, ours.heard("tri"), peer_decode(peer, peer_beam, False)[1])
        yield harness.Row("decode", peer, *timings, scores | figures, note)


if __name__ == "__main__":
    options = harness.parse(harness.parser(__doc__))
    harness.report(rows(options), options)
