"""What docs/experiments.md shows, through `run.sh`. The tests run in order, and share the work folders."""

import csv
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import soundfile
from own_corpora import write_room

from farfield.corpus.manifests import read_segments
from farfield.jobs.outputs import STAMP
from farfield.settings import RECIPE_DIR

PAGE = (RECIPE_DIR / "docs/experiments.md").read_text()
ROOM, SWEEP = (one.replace("parakeet", "chord_model:Chords").split() for one in re.findall(r"```bash\n(.*)\n", PAGE))
TAPS = re.findall(r"```yaml\n(.*?)```", PAGE.split("## Sweeps")[1], re.DOTALL)[0]
GMM = "corpus: {name: chords}\nsets: {names: [official]}\nsystems:\n  - {frontend: [sdm, mic.yaml], model: mono}\n"


def run(root, *options, succeeds=True):
    """What a run prints, and the outputs that it makes."""

    def stamps():
        return {(str(path.parent.relative_to(root)), path.stat().st_mtime_ns) for path in root.rglob(STAMP)}

    before = stamps()
    command = [RECIPE_DIR / "run.sh", *options, "--nj", "1"]
    done = subprocess.run(command, text=True, capture_output=True, cwd=root)
    assert (done.returncode == 0) == succeeds and "Traceback" not in done.stderr, done.stdout + done.stderr
    return done.stdout + done.stderr, {name.split("/", 2)[2] for name, _ in stamps() - before}


def table(path, **wanted):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return [row for row in csv.DictReader(file) if ({"class": "all"} | wanted).items() <= row.items()]


def totals(work, convention="whisper"):
    return {row["frontend"]: row for row in table(work / "results/wer.csv", convention=convention)}


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    root = tmp_path_factory.mktemp("room")
    for path in write_room(root / "recordings", turns_each=3).glob("*.stm"):
        path.write_text(path.read_text().replace("red", "ten"))
    for name in ("chord_model.py", "own_corpora.py", "small_ami.py"):
        shutil.copy(RECIPE_DIR / "tests" / name, root)
    return root


def test_one_command_compares_the_front_ends_on_all_recordings(room):
    printed, _ = run(room, *ROOM[1:])
    rows = totals(room / "work/room")
    assert rows.keys() >= {"sdm", "ds8", "mvdr8", "mask_mvdr8", "wpe", "wpe_ds8", "gss"}
    assert {row["words"] for row in rows.values()} == {"27"}
    assert float(rows["sdm"]["wer"]) == 0 < float(totals(room / "work/room", "verbatim")["sdm"]["wer"]), "10 is ten"
    assert re.search(r"Left out.*ihm, ds2, ds4, steered8", printed)


def test_a_fourth_value_computes_only_its_own_row(room):
    assert len(TAPS.splitlines()) == 3
    (room / "taps.yaml").write_text(TAPS)
    options = [*SWEEP[1:], "--work-dir", "work/room"]
    printed, _ = run(room, *options)
    assert "the 6 that both have" in printed, "the dev part has left the test set"
    (room / "taps.yaml").write_text(TAPS.replace("20]", "20, 0]"))
    printed, made = run(room, *options)
    assert {"/".join(name.split("/")[:2]) for name in made} == {"exp/wpe+delay_and_sum-taps=0", "results"}
    assert re.search(r"Since run 2 .*\n  official, wpe\+delay_and_sum-taps=0 Chords: new, [\d.]+\n(?!  )", printed)
    swept = [(row["setting"], row["value"]) for row in totals(room / "work/room").values() if row["setting"]]
    assert swept == [("wpe.taps", value) for value in ("5", "10", "20", "0")]


MIXED = """
corpus: {name: x, split: pretrained}
sets: {names: [official]}
default_model: chord_model:Chords
systems:
  - frontend: {blocks: [wpe, {delay_and_sum: {n_best: [4, 2]}}]}
  - {frontend: wpe_ds8}
  - {frontend: {channels: [[4], [1]]}}
  - {frontend: sdm, model: {method: "chord_model:Chords", vocabulary: [2, 8]}}
  - {audio: first}
  - {audio: cut}
  - {hypotheses: said.seglst.json, turns: [given, estimated]}
"""


@pytest.fixture(scope="module")
def mixed(tmp_path_factory, room):
    """In its dev part the first microphone is the noisy one, and in its test part the last."""
    root = Path(shutil.copytree(room, tmp_path_factory.mktemp("mixed") / "root", ignore=shutil.ignore_patterns("work")))
    dev, rate = soundfile.read(root / "recordings/dev.wav")
    soundfile.write(root / "recordings/dev.wav", dev[:, ::-1], rate)
    for folder in ("first/deep", "cut"):
        (root / folder).mkdir(parents=True)
    items = []
    for meeting in ("train", "test"):
        samples = soundfile.read(root / f"recordings/{meeting}.wav")[0][:, 0]
        soundfile.write(root / f"first/deep/{meeting.upper()}.flac", samples, rate)
        for _, _, speaker, start, end, _, *words in map(str.split, (root / f"recordings/{meeting}.stm").open()):
            text = f'"session_id": "{meeting}", "speaker": "x{speaker}", "start_time": {start}, "end_time": {end}'
            items.append(f'{{{text}, "words": "{" ".join(words[:2]).title()}, oops!"}}')
    (root / "said.seglst.json").write_text(f"[{', '.join(items)}]")
    (root / "mixed.yaml").write_text(MIXED)
    run(root, "--conf", "mixed.yaml", "--corpus", "recordings", "--stop-stage", "1")
    for one in read_segments(root / "work/mixed/data/sets/official/test.jsonl.gz")[1:]:
        samples = soundfile.read(root / f"recordings/{one.meeting}.wav")[0][one.start : one.end, 0]
        soundfile.write(root / f"cut/{one.id}.wav", samples, rate)
    run(root, "--conf", "mixed.yaml")
    return root / "work/mixed"


def test_shared_blocks_run_once_and_change_no_sample(mixed):
    assert len(list(mixed.glob(f"data/shared/*/*/{STAMP}"))) == 3, "one for each recording"
    for name in ("audio.wav", "delays.npz"):
        shared, alone = (mixed / f"exp/{one}/audio/test/{name}" for one in ("wpe+delay_and_sum-n_best=4", "wpe_ds8"))
        assert shared.read_bytes() == alone.read_bytes()


def test_the_best_of_a_sweep_is_picked_on_dev(mixed):
    rows = {(row["frontend"], row["model"]): row for row in table(mixed / "results/wer.csv", set="official")}
    first, last = rows["channels=1", "Chords"], rows["channels=4", "Chords"]
    assert float(first["wer"]) < float(last["wer"]) and float(first["dev_wer"]) > float(last["dev_wer"])
    assert (first["picked"], last["picked"]) == ("false", "true")
    assert float(rows["sdm", "Chords-vocabulary=2"]["wer"]) > float(rows["sdm", "Chords-vocabulary=8"]["wer"])


def test_others_audio_and_words_are_rows(mixed):
    rows = {row["frontend"]: row for row in table(mixed / "results/wer.csv", set="official")}
    assert rows["first"]["wer"] == rows["channels=1"]["wer"]
    assert (rows["cut"]["failed_segments"], rows["cut"]["del"]) == ("1", "3")
    assert (rows["said"]["sub"], rows["said"]["wer"], rows["said"]["oracle"]) == ("6", "33.33", "")
    with (mixed / "results/meetings.csv").open(encoding="utf-8-sig") as file:
        measures = {row["measure"]: row["value"] for row in csv.DictReader(file)}
    assert (measures["cpwer"], measures["der"]) == ("33.33", "0.00")


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{frontend: sdm, model: mono}", "needs the train part of official"),
        (
            "{hypotheses: bad.ctm}",
            "bad.ctm:1: the corpus has no",
        ),
        ("{audio: recordings, model: 'chord_model:Chords'}", "has 4 channels"),
    ],
)
def test_a_dry_run_refuses_what_the_run_would(room, entry, message):
    (room / "bad.ctm").write_text("sunday 1 0.5 0.2 yes\n")
    (room / "bad.yaml").write_text(
        f"corpus: {{name: x, split: test}}\nsets: {{names: [official]}}\nsystems:\n  - {entry}"
    )
    options = ["--conf", "bad.yaml", "--corpus", "recordings", "--work-dir", "work/bad"]
    shutil.rmtree(room / "work/bad", ignore_errors=True)
    assert message in run(room, *options, "--dry-run", succeeds=False)[0]
    assert not (room / "work/bad").exists()


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    """The folder in which 0.3.0 ran, with `mic.yaml` edited, and what the next run prints."""
    root = tmp_path_factory.mktemp("upgraded")
    write_room(root / "recordings")
    shutil.copytree(RECIPE_DIR / "tests/released/work_folder", root / "work/chords")
    (root / "chords.yaml").write_text(GMM)
    (root / "mic.yaml").write_text("channels: [4]")
    return root, run(root, "--conf", "chords.yaml", "--corpus", "recordings")[0]


def test_a_work_folder_of_the_last_release_counts_as_a_first_run(upgraded):
    root, printed = upgraded
    old = totals(RECIPE_DIR / "tests/released/work_folder", "verbatim")["mic"]["wer"]
    new = totals(root / "work/chords", "verbatim")["mic"]["wer"]
    assert re.search(r"Since run 1 .*: farfield 0\.3\.0 to ", printed)
    line = rf"mic cmvn mono, channels \[2\] to \[4\]: WER {float(old):.1f} to {float(new):.1f}, \+.*\), real\n"
    assert re.search(line, printed)
    assert "Since" not in run(root, "--conf", "chords.yaml")[0]
    assert sorted(path.name for path in root.glob("work/chords/runs/*")) == ["1.json", "2.json"]
    command = [
        Path(sys.executable).with_name("farfield"),
        "compare",
        RECIPE_DIR / "tests/released/work_folder",
        "work/chords",
    ]
    compared = subprocess.run(command, cwd=root, text=True, capture_output=True, check=True).stdout
    assert re.search(rf"channels \[2\] to \[4\] +{float(old):.1f} +{float(new):.1f} .* real", compared)


KALDI = """
export PATH="$PWD/utils:$PATH" LC_ALL=C
touch path.sh
mkdir dict
cut -d' ' -f2- data/train/text | tr ' ' '\\n' | sort -u >dict/nonsilence_phones.txt
sed 's/.*/& & &/' dict/nonsilence_phones.txt >dict/lexicon.txt
echo '<unk> sil' >>dict/lexicon.txt
echo sil | tee dict/silence_phones.txt >dict/optional_silence.txt
utils/prepare_lang.sh --position-dependent-phones false dict '<unk>' tmp lang
(sed 's/.*/0 0 & & 2/' dict/nonsilence_phones.txt; echo 0) |
  fstcompile --isymbols=lang/words.txt --osymbols=lang/words.txt | fstarcsort >lang/G.fst
for part in train test; do
  extract-segments scp:data/$part/wav.scp data/$part/segments ark:- | compute-mfcc-feats ark:- ark:$part.ark
done
gmm-init-mono --train-feats=ark:train.ark lang/topo 13 final.mdl tree
sym2int.pl -f 2- lang/words.txt data/train/text | compile-train-graphs tree final.mdl lang/L.fst ark:- ark:graphs
align-equal-compiled ark:graphs ark:train.ark ark:ali
for pass in 1 2 3; do
  gmm-acc-stats-ali final.mdl ark:train.ark ark:ali acc
  gmm-est --min-gaussian-occupancy=3 final.mdl acc final.mdl
  gmm-align-compiled --beam=100 --acoustic-scale=0.1 final.mdl ark:graphs ark:train.ark ark:ali
done
utils/mkgraph.sh lang . graph
gmm-latgen-faster final.mdl graph/HCLG.fst ark:test.ark ark:- | lattice-1best --acoustic-scale=0.1 ark:- ark:- |
  lattice-align-words-lexicon lang/phones/align_lexicon.int final.mdl ark:- ark:- |
  nbest-to-ctm ark:- - | int2sym.pl -f 5 lang/words.txt >kaldi.ctm
awk '{words[$1] = words[$1] " " $5} END {for (name in words) print name words[name]}' kaldi.ctm >hyp
compute-wer --text --mode=all ark:data/test/text ark:hyp >wer
"""


def test_kaldis_ctm_stands_in_the_table_with_a_paired_test(upgraded, peer_program):
    from farfield.export.kaldi import write_kaldi
    from farfield.export.material import export

    peer_program("nbest-to-ctm")
    if not os.environ.get("KALDI_EGS"):
        pytest.skip("KALDI_EGS does not name Kaldi's egs/wsj/s5")
    root, work = upgraded[0], upgraded[0] / "work/chords"
    export(write_kaldi, work / "data/corpus", root / "kaldi/data", work / "data/sets/official")
    (root / "kaldi/utils").symlink_to(Path(os.environ["KALDI_EGS"], "utils").resolve())
    done = subprocess.run(["bash", "-eo", "pipefail", "-c", KALDI], cwd=root / "kaldi", text=True, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr
    (root / "chords.yaml").write_text(GMM + "  - {hypotheses: kaldi/kaldi.ctm}\n")
    printed, made = run(root, "--conf", "chords.yaml")
    assert made == {"exp/kaldi/hypotheses.official", "results"} and "official, kaldi: new" in printed
    wer = totals(work, "verbatim")["kaldi"]["wer"]
    assert f"%WER {wer} " in (root / "kaldi/wer").read_text() and float(wer) < 50
    (test,) = table(work / "results/comparisons.csv", system_a="official-mic-cmvn-mono", system_b="official-kaldi")
    assert (test["wer_b"], test["verdict"]) == (wer, "real")
