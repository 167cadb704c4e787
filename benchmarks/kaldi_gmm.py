"""Kaldi's side of the GMM benchmarks: its own scripts, on farfield's audio, lexicon and language model."""

import argparse
import hashlib
import re
import shutil
from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path

import harness
import numpy as np
import soundfile
from material import Task
from our_gmm import Heard, errors

from farfield.audio import SAMPLE_RATE
from farfield.corpus.manifests import PARTS, Segment, by_meeting
from farfield.decode.search import Weights
from farfield.decode.settings import DecodeSettings
from farfield.decode.tuning import tune
from farfield.features.mel import frame_count
from farfield.features.store import speaker_of
from farfield.files import read_fields, read_record, write_record
from farfield.frontend.enhanced import CorpusAudio, meeting_folders
from farfield.lang.folder import ARPA, LEXICON, Lang
from farfield.lang.phone_graph import SPECIAL_PHONES

MISSING = "Kaldi needs its programs on PATH, and --kaldi-egs"
WITH_C0 = "--use-energy=false"
# Under another name than <unk>, arpa2fst leaves that word out, and Kaldi can no more decode it than farfield can.
OOV = "<oov>"
# Only the best path is wanted. It is as good from these lattices as from the default's, which take much longer.
LATTICES = "--lattice-beam 4 --skip-scoring true"
MONOPHONE_SECONDS = 2000  # of the shortest segments, as for farfield's
USUAL_LM_WEIGHT = 12
_LEDGER_VERSION = 2

Reader = Callable[[str], Callable[[Segment], np.ndarray | None]]  # a meeting's name to a reader of its segments


def digest(*things: object) -> str:
    return hashlib.sha256(repr(things).encode()).hexdigest()


def write_lines(path: Path, lines) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def utterances(segments: Sequence[Segment]) -> dict[str, Segment]:
    """Under names of one width, which sort alike by speaker and by utterance, as Kaldi requires."""
    speakers = {speaker: i for i, speaker in enumerate(sorted(set(map(speaker_of, segments))))}
    return dict(sorted((f"s{speakers[speaker_of(s)]:05d}-{i:07d}", s) for i, s in enumerate(segments)))


def write_data(segments: Sequence[Segment], reader: Reader, folder: Path) -> None:
    """A data folder with a file for each segment, which Kaldi reads faster than it cuts whole recordings."""
    (folder / "wav").mkdir(parents=True)
    names, heard = {segment: name for name, segment in utterances(segments).items()}, {}
    for meeting, group in by_meeting(segments).items():
        read = reader(meeting)
        for segment in group:
            if (samples := read(segment)) is not None and frame_count(samples.shape[1]):
                heard[name := names[segment]] = segment.text
                whole = np.round(samples[0] * 32768).clip(-32768, 32767).astype(np.int16)
                soundfile.write(folder / "wav" / f"{name}.wav", whole, SAMPLE_RATE)
    write_lines(folder / "text", (f"{name} {heard[name]}" for name in sorted(heard)))
    write_lines(folder / "wav.scp", (f"{name} {folder}/wav/{name}.wav" for name in sorted(heard)))
    speakers = {speaker: list(own) for speaker, own in groupby(sorted(heard), lambda name: name.partition("-")[0])}
    write_lines(folder / "utt2spk", (f"{name} {speaker}" for speaker, own in speakers.items() for name in own))
    write_lines(folder / "spk2utt", (" ".join([speaker, *own]) for speaker, own in speakers.items()))


def enhanced(task: Task) -> Reader:
    audio = CorpusAudio(meeting_folders(task.audio))
    return lambda _: audio.read


class Kaldi:
    """Runs steps in Kaldi's folder layout, and keeps their outputs and times.

    A step is known by the task, its command and the steps whose outputs that names. A known step is run again only
    to be timed, and with `--reuse-kaldi` not even then.
    """

    @staticmethod
    def is_found(options: argparse.Namespace) -> bool:
        return bool(options.kaldi_egs and shutil.which("gmm-est"))

    def __init__(
        self, task: Task, folder: Path, options: argparse.Namespace, kind: str = "plp", norm: str = "cmvn"
    ) -> None:
        self._kind, self._norm = kind, f"--cmvn-opts --norm-vars={str(norm == 'cmvn').lower()}"
        self.task, self.folder, self._options, self._ledger = task, folder, options, folder / "steps.json"
        self._done = read_record(self._ledger, _LEDGER_VERSION)["steps"] if self._ledger.exists() else {}
        said = [(one.id, one.start, one.end, one.text) for part in PARTS for one in task.segments(part)]
        self._origin = digest(said, (task.lang / LEXICON).read_bytes(), (task.lang / ARPA).read_bytes())
        folder.mkdir(parents=True, exist_ok=True)
        for name in ("steps", "utils"):
            (folder / name).unlink(missing_ok=True)
            (folder / name).symlink_to((options.kaldi_egs / name).resolve(strict=True))
        (folder / "path.sh").write_text('export PATH="$PWD/utils:$PATH" LC_ALL=C\n')

    def shell(self, command: str) -> harness.Timing:
        """Run a pipeline, in which `$(nj DATA)` is as many jobs as the threads and that folder's speakers allow."""
        prelude = f'. ./path.sh; nj() {{ head -n {self._options.threads} "$1/spk2utt" | wc -l; }}; '
        return harness.command(
            ["bash", "-eo", "pipefail", "-c", prelude + command], self.folder, self._options.threads
        )()

    def step(
        self, output: str, command: str, timed: bool = False, prepare: Callable[[Path], None] | None = None
    ) -> harness.Timing:
        """Make the folder `output`: first by `prepare`, which is not timed, and then by the command."""
        needs = [
            self._done[word]["key"] for word in re.findall(r"[\w/]+", command) if word in self._done.keys() - {output}
        ]
        key = digest(self._origin, self._options.threads, command, needs)
        known = self._done.get(output, {}).get("key") == key and (self.folder / output).exists()
        if not known or (timed and not self._options.reuse_kaldi):
            self._record(output, {"key": None})
            shutil.rmtree(self.folder / output, ignore_errors=True)
            (self.folder / output).mkdir(parents=True)
            if prepare:
                prepare(self.folder / output)
            self._record(output, {"key": key, "timing": self.shell(command).figures()})
        return harness.Timing(**self._done[output]["timing"])

    def _record(self, output: str, entry: dict) -> None:
        self._done[output] = entry
        write_record(self._ledger, _LEDGER_VERSION, {"steps": self._done})

    def features(self, part: str, reader: Reader, timed: bool = False) -> harness.Timing:
        data, segments, kind = f"data/{part}", self.task.segments(part), self._kind
        command = (
            f"echo {WITH_C0} > {kind}.conf; steps/make_{kind}.sh --{kind}-config {kind}.conf --nj $(nj {data}) {data}; "
            f"steps/compute_cmvn_stats.sh {data}; rm -r {data}/wav"
        )
        return self.step(data, command, timed, lambda folder: write_data(segments, reader, folder))

    def _write_dictionary(self, folder: Path) -> None:
        lang, (silence, noise), folder = self.task.lang, SPECIAL_PHONES, folder / "dict"
        folder.mkdir()
        write_lines(folder / LEXICON, [f"{OOV} {noise}", *(lang / LEXICON).read_text(encoding="utf-8").splitlines()])
        write_lines(folder / "silence_phones.txt", SPECIAL_PHONES)
        write_lines(folder / "optional_silence.txt", [silence])
        write_lines(folder / "nonsilence_phones.txt", Lang.load(lang).phones[len(SPECIAL_PHONES) :])
        write_lines(folder / "extra_questions.txt", [" ".join(SPECIAL_PHONES)])
        shutil.copy(lang / ARPA, folder)

    def lang(self, timed: bool = False) -> harness.Timing:
        prepare = f"utils/prepare_lang.sh data/lang/dict '{OOV}' data/lang/tmp data/lang"
        format_lm = f"utils/format_lm.sh data/lang data/lang/dict/{ARPA} data/lang/dict/{LEXICON} data/lang_test"
        made = self.step("data/lang", prepare, timed, self._write_dictionary)
        return harness.total([made, self.step("data/lang_test", format_lm, timed)])

    def _train(self, script: str, previous: str, model: str, timed: bool) -> harness.Timing:
        data = "data/train data/lang"
        align = f"steps/align_si.sh --nj $(nj data/train) {data} {previous} {previous}_ali"
        aligned = self.step(f"{previous}_ali", align, timed)
        return harness.total([aligned, self.step(model, f"steps/{script} {data} {previous}_ali {model}", timed)])

    def train_triphones(self, size: tuple[int, int], timed: bool = True) -> harness.Timing:
        seconds = np.cumsum(sorted(segment.seconds for segment in self.task.segments("train")))
        shortest = min(np.searchsorted(seconds, MONOPHONE_SECONDS) + 1, len(seconds))
        self.step("data/short", f"utils/subset_data_dir.sh --shortest data/train {shortest} data/short")
        command = f"steps/train_mono.sh {self._norm} --nj $(nj data/short) data/short data/lang exp/mono"
        monophones = self.step("exp/mono", command, timed)
        script = f"train_deltas.sh {self._norm} {size[0]} {size[1]}"
        return harness.total([monophones, self._train(script, "exp/mono", "exp/tri", timed)])

    def train_sat(self, lda_size: tuple[int, int], size: tuple[int, int]) -> harness.Timing:
        lda = self._train(f"train_lda_mllt.sh {self._norm} {lda_size[0]} {lda_size[1]}", "exp/tri", "exp/lda", True)
        return harness.total([lda, self._train(f"train_sat.sh {size[0]} {size[1]}", "exp/lda", "exp/sat", True)])

    def decode(self, model: str, script: str, timed: bool = False) -> harness.Timing:
        """Make the graph, and lattices of dev and test."""
        steps = [self.step(f"{model}/graph", f"utils/mkgraph.sh data/lang_test {model} {model}/graph", timed)]
        for part in ("dev", "test"):
            data, output = f"data/{part}", f"{model}/decode_{part}"
            command = f"steps/{script} {LATTICES} --nj $(nj {data}) {model}/graph {data} {output}"
            steps.append(self.step(output, command, timed))
        return harness.total(steps)

    def words(self, part: str, archive: str) -> Heard:
        """From a text archive of word numbers."""
        symbols = {number: word for _, (word, number) in read_fields(self.folder / "data/lang/words.txt")}
        segments, lines = utterances(self.task.segments(part)), map(str.split, archive.splitlines())
        return {segments[name].id: [symbols[number] for number in numbers] for name, *numbers in lines}

    def heard(self, model: str) -> Heard:
        """The best words in the test lattices, with weights tuned on dev's in the way that farfield tunes its own."""

        def best(part: str, weights: Weights) -> Heard:
            command = (
                f"gunzip -c {model}/decode_{part}/lat.*.gz | "
                f"lattice-scale --inv-acoustic-scale={weights.lm_weight} ark:- ark:- | "
                f"lattice-add-penalty --word-ins-penalty={weights.insertion_penalty} ark:- ark:- | "
                "lattice-best-path ark:- ark,t:-"
            )
            return self.words(part, self.shell(command).result)

        def dev_errors(trials: list[Weights]) -> list[int]:
            return [errors(self.task.segments("dev"), best("dev", trial)).sum() for trial in trials]

        return best("test", tune(dev_errors, DecodeSettings(), USUAL_LM_WEIGHT))

    def size(self, model: str) -> dict[str, int]:
        printed = self.shell(f"gmm-info {model}/final.mdl").result
        names = {"peer_states": "pdfs", "peer_gaussians": "gaussians"}
        return {ours: int(re.search(rf"number of {theirs} (\d+)", printed)[1]) for ours, theirs in names.items()}
