#!/usr/bin/env python3
"""Train and decode with Kaldi's own scripts on farfield's audio, lexicon and language model, and print the WER.

Kaldi's programs must be on PATH. A second run skips each step whose inputs and options are unchanged.
"""

import argparse
import hashlib
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import harness
import numpy as np
import soundfile

from farfield.audio import SAMPLE_RATE
from farfield.corpus.manifests import PARTS, by_meeting, read_segments
from farfield.errors import InputError
from farfield.features.mel import frame_count
from farfield.files import read_record, write_record
from farfield.frontend.enhanced import EnhancedAudio
from farfield.lang.folder import ARPA, LEXICON, Lang
from farfield.lang.phone_graph import SPECIAL_PHONES

LM_WEIGHTS = range(7, 21)
PENALTIES = (0.0, 0.5, 1.0)
CMVN = "--cmvn-opts --norm-vars=true"
# Under another name than <unk>, arpa2fst leaves that word out, and Kaldi can no more decode it than farfield can.
OOV = "<oov>"
LEDGER = "steps.json"


class Recipe:
    """Runs steps in Kaldi's folder layout. A step's key covers its command and every step before it."""

    def __init__(self, folder: Path, egs: Path, inputs: list[Path], jobs: int) -> None:
        self.folder, self.jobs, self.ledger = folder, jobs, folder / LEDGER
        if not self.ledger.exists():
            if folder.exists() and any(folder.iterdir()):
                raise InputError(f"{folder}: exists and was not made by this benchmark; name a new or empty folder")
            write_record(self.ledger, 1, {})
        self.done = read_record(self.ledger, 1)
        self.key = repr([(path.resolve(), path.stat().st_size, path.stat().st_mtime_ns) for path in inputs])
        for name in ("steps", "utils"):
            (folder / name).unlink(missing_ok=True)
            (folder / name).symlink_to((egs / name).resolve(strict=True))
        (folder / "log").mkdir(exist_ok=True)
        (folder / "path.sh").write_text('export PATH="$PWD/utils:$PATH" LC_ALL=C\n')

    def shell(self, command: str, log: str) -> str:
        """Run a pipeline, in which `$(nj DATA)` is as many jobs as that data folder's speakers allow."""
        prelude = f'. ./path.sh; nj() {{ head -n {self.jobs} "$1/spk2utt" | wc -l; }}; '
        path = self.folder / "log" / f"{log.replace('/', '_')}.log"
        with path.open("w") as file:
            arguments = ["bash", "-e", "-o", "pipefail", "-c", prelude + command]
            failed = subprocess.run(arguments, cwd=self.folder, stdout=file, stderr=file).returncode
        if failed:
            raise InputError(f"{log} failed; see {path}")
        return path.read_text(errors="replace")

    def step(self, output: str, command: str, call: Callable[[], object] | None = None) -> object:
        """Make the folder `output` by a shell command, or by `call` if given, whose result is kept and returned."""
        self.key = hashlib.sha256(f"{self.key} {output} {command}".encode()).hexdigest()
        fresh = self.done.get(output, {}).get("key") != self.key or not (self.folder / output).exists()
        if fresh:
            self.done.pop(output, None)
            write_record(self.ledger, 1, self.done)
            shutil.rmtree(self.folder / output, ignore_errors=True)
            (self.folder / output).mkdir(parents=True)
            timing = harness.function(call or partial(self.shell, command, output))()
            self.done[output] = {"key": self.key, "cpu_s": timing.cpu_s, "result": call and timing.result}
            write_record(self.ledger, 1, self.done)
        print(f"{output:<28} {self.done[output]['cpu_s']:9.1f} CPU s{'' if fresh else '  (done before)'}", flush=True)
        return self.done[output]["result"]


def write_lines(path: Path, lines) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def export_data(recipe: Recipe, part: str, manifest: Path, enhanced: Path) -> int:
    """Write a Kaldi data folder, and count the segments without audio. `reference` has those too."""
    data = recipe.folder / "data" / part
    (data / "wav").mkdir()
    segments = [segment for segment in read_segments(manifest) if segment.words or part != "train"]
    speakers = {speaker: i for i, speaker in enumerate(sorted({(s.meeting, s.speaker) for s in segments}))}
    # Numbers of one width sort alike by speaker and by utterance, as Kaldi requires.
    names = {s.id: f"s{speakers[s.meeting, s.speaker]:05d}-{i:07d}" for i, s in enumerate(segments)}
    texts, heard = {names[s.id]: s.text for s in segments}, []
    for meeting, group in by_meeting(segments).items():
        audio = EnhancedAudio(enhanced / meeting)
        pieces = {names[s.id]: x for s in group if (x := audio.read(s)) is not None and frame_count(x.shape[1])}
        scale = 32767 / max([1.0, *(np.abs(samples).max() for samples in pieces.values())])
        for name, samples in pieces.items():
            if len(samples) != 1:
                raise InputError(f"{enhanced}: has {len(samples)} streams; this comparison takes one")
            soundfile.write(data / "wav" / f"{name}.wav", np.round(samples[0] * scale).astype(np.int16), SAMPLE_RATE)
        heard += pieces
    heard.sort()
    write_lines(data / "reference", (f"{name} {texts[name]}" for name in sorted(texts)))
    write_lines(data / "text", (f"{name} {texts[name]}" for name in heard))
    write_lines(data / "wav.scp", (f"{name} data/{part}/wav/{name}.wav" for name in heard))
    write_lines(data / "utt2spk", (f"{name} {name.partition('-')[0]}" for name in heard))
    recipe.shell(f"utils/utt2spk_to_spk2utt.pl data/{part}/utt2spk > data/{part}/spk2utt", f"data/{part}")
    return len(texts) - len(heard)


def export_dictionary(lang: Path, folder: Path) -> None:
    silence, noise = SPECIAL_PHONES
    write_lines(folder / "lexicon.txt", [f"{OOV} {noise}", *(lang / LEXICON).read_text(encoding="utf-8").splitlines()])
    write_lines(folder / "silence_phones.txt", SPECIAL_PHONES)
    write_lines(folder / "optional_silence.txt", [silence])
    write_lines(folder / "nonsilence_phones.txt", Lang.load(lang).phones[len(SPECIAL_PHONES) :])
    write_lines(folder / "extra_questions.txt", [" ".join(SPECIAL_PHONES)])
    shutil.copy(lang / ARPA, folder)


def score(recipe: Recipe, model: str) -> dict[str, float]:
    """The test errors at the LM weight and penalty that are best on dev. A missing hypothesis counts as deleted."""

    def errors(part: str, weight: int, penalty: float) -> tuple[int, int]:
        printed = recipe.shell(
            f"gunzip -c {model}/decode_{part}/lat.*.gz | lattice-scale --inv-acoustic-scale={weight} ark:- ark:- | "
            f"lattice-add-penalty --word-ins-penalty={penalty} ark:- ark:- | lattice-best-path ark:- ark,t:- | "
            f"utils/int2sym.pl -f 2- data/lang/words.txt > {model}/score/{part}.txt; "
            f"compute-wer --text --mode=all ark:data/{part}/reference ark:{model}/score/{part}.txt",
            f"{model}/score",
        )
        wrong, words = re.search(r"%WER \S+ \[ (\d+) / (\d+),", printed).groups()
        return int(wrong), int(words)

    dev = {choice: errors("dev", *choice) for choice in itertools.product(LM_WEIGHTS, PENALTIES)}
    best = min(dev, key=dev.__getitem__)
    errors("dev", *best)  # leaves the chosen hypotheses on disk
    wrong, words = errors("test", *best)
    rates = {"wer": round(100 * wrong / words, 2), "dev_wer": round(100 * dev[best][0] / dev[best][1], 2)}
    return rates | {"errors": wrong, "words": words, "lm_weight": best[0], "penalty": best[1]}


def decode(recipe: Recipe, model: str, script: str) -> object:
    recipe.step(f"{model}/graph", f"utils/mkgraph.sh data/lang_test {model} {model}/graph")
    for part in ("dev", "test"):
        data, output = f"plp/{part}", f"{model}/decode_{part}"
        recipe.step(output, f"steps/{script} --skip-scoring true --nj $(nj {data}) {model}/graph {data} {output}")
    return recipe.step(f"{model}/score", repr((LM_WEIGHTS, PENALTIES)), partial(score, recipe, model))


def train(recipe: Recipe, script: str, previous: str, model: str) -> None:
    data = "plp/train data/lang"
    recipe.step(f"{previous}_ali", f"steps/align_si.sh --nj $(nj plp/train) {data} {previous} {previous}_ali")
    recipe.step(model, f"steps/{script} {data} {previous}_ali {model}")


def run(options: argparse.Namespace) -> None:
    if not shutil.which("gmm-est"):
        raise InputError("Kaldi's programs are not on PATH")
    manifests = {part: options.set / f"{part}.jsonl.gz" for part in PARTS}
    inputs = [options.lang / LEXICON, options.lang / ARPA, *manifests.values(), *sorted(options.enhanced.glob("*/*"))]
    recipe = Recipe(options.out, options.kaldi_egs, inputs, options.nj)
    failed = {}
    for part, manifest in manifests.items():
        failed[part] = recipe.step(f"data/{part}", "", partial(export_data, recipe, part, manifest, options.enhanced))
        recipe.step(
            f"plp/{part}",
            f"cp data/{part}/{{text,wav.scp,utt2spk,spk2utt}} plp/{part}; echo --use-energy=false > plp/plp.conf; "
            f"steps/make_plp.sh --plp-config plp/plp.conf --nj $(nj plp/{part}) plp/{part}; "
            f"steps/compute_cmvn_stats.sh plp/{part}",
        )
    recipe.step("data/dict", "", partial(export_dictionary, options.lang, options.out / "data/dict"))
    recipe.step("data/lang", f"utils/prepare_lang.sh data/dict '{OOV}' data/lang_tmp data/lang")
    recipe.step("data/lang_test", f"utils/format_lm.sh data/lang data/dict/{ARPA} data/dict/{LEXICON} data/lang_test")
    recipe.step(
        "exp/mono",
        f"utils/subset_data_dir.sh plp/train $(head -n {options.mono_segments} plp/train/text | wc -l) exp/mono/data; "
        f"steps/train_mono.sh {CMVN} --nj $(nj exp/mono/data) exp/mono/data data/lang exp/mono",
    )
    size = f"{options.states} {options.gaussians}"
    train(recipe, f"train_deltas.sh {CMVN} {size}", "exp/mono", "exp/tri")
    results = {"train_deltas.sh": decode(recipe, "exp/tri", "decode.sh")}
    if options.sat:
        train(recipe, f"train_lda_mllt.sh {CMVN} {size}", "exp/tri", "exp/lda_mllt")
        train(recipe, f"train_sat.sh {size}", "exp/lda_mllt", "exp/sat")
        results["train_sat.sh"] = decode(recipe, "exp/sat", "decode_fmllr.sh")
    print(f"segments without audio: {json.dumps(failed)}")
    for name, result in results.items():
        print(f"{name}: verbatim test {json.dumps(result)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lang", type=Path, help="a folder from steps/make_lang.py")
    parser.add_argument("set", type=Path, help="a folder with train, dev and test manifests")
    parser.add_argument("enhanced", type=Path, help="a front-end's folder, which has one folder a meeting")
    parser.add_argument("out", type=Path)
    parser.add_argument("--kaldi-egs", type=Path, required=True, metavar="DIR", help="Kaldi's egs/wsj/s5")
    parser.add_argument("--states", type=int, required=True, help="tied triphone states")
    parser.add_argument("--gaussians", type=int, required=True, help="Gaussians in all")
    parser.add_argument("--mono-segments", type=int, default=1000, help="how many segments train the monophones")
    parser.add_argument("--sat", action="store_true", help="go on to LDA+MLLT and speaker-adaptive training")
    parser.add_argument("--nj", type=int, default=os.cpu_count())
    try:
        run(parser.parse_args())
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
