"""`run.sh` on Kaldi folders, Lhotse manifests and STM files, and our exports in their own tools. Tests run in order."""

import csv
import gzip
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from own_corpora import ENGLISH, write, write_ami, write_stm

from farfield.corpus.manifests import PARTS, read_segments
from farfield.decode.hypotheses import read_hypotheses
from farfield.errors import InputError
from farfield.experiment.source import default_experiment
from farfield.experiment.state import Sources
from farfield.export.kaldi import write_kaldi
from farfield.export.lhotse import write_lhotse
from farfield.export.material import export
from farfield.features.store import StoredFeatures
from farfield.frontend.enhanced import EnhancedAudio
from farfield.settings import RECIPE_DIR

CONF = """
corpus: {name: chords}
sets: {names: [OE], words_per_class: 6, dev_words: 9}
systems: [{frontend: ds8, model: mono}]
"""
DECODE = "exp/ds8/plp/OE.cmvn/mono.decode.OE.none"
WRITERS = {"kaldi": write_kaldi, "lhotse": write_lhotse}


def stamps(work):
    return {(str(path.parent.relative_to(work)), path.stat().st_mtime_ns) for path in work.rglob(".stamp.json")}


def run(work, *options, succeeds=True):
    """The outputs that were made, or the message of a run that fails."""
    before = stamps(work)
    command = [RECIPE_DIR / "run.sh", "--default-conf", "chords.yaml", "--work-dir", work, "--nj", "1", *options]
    done = subprocess.run(command, text=True, capture_output=True, cwd=work.parent)
    assert (done.returncode == 0) == succeeds and "Traceback" not in done.stderr, done.stdout + done.stderr
    return {name for name, _ in stamps(work) - before} if succeeds else done.stderr


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in [folder, *folder.rglob("*")]}


def halve(path):
    samples, rate = soundfile.read(path, dtype="int16")
    soundfile.write(path, samples // 2, rate)


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    root = tmp_path_factory.mktemp("own données")
    (root / "chords.yaml").write_text(CONF)
    run(root / "ami", "--corpus", write_ami(root / "corpus"))
    return root / "ami"


def export_all(work, form, out):
    """The set with original audio, features and hypotheses, and its test part with enhanced audio."""
    write, prepared, sets = WRITERS[form], work / "data/corpus", work / "data/sets/OE"
    export(write, prepared, out / "set", sets, None, work / "exp/ds8/plp", work / DECODE)
    export(write, prepared, out / "ds8", sets / "test.jsonl.gz", work / "exp/ds8/audio", None, work / DECODE)
    return [*(out / "set" / part for part in PARTS), out / "ds8"]


def test_kaldi_validates_the_export(work, tmp_path):
    if not os.environ.get("KALDI_EGS"):
        pytest.skip("KALDI_EGS does not name Kaldi's egs/wsj/s5")
    for folder in export_all(work, "kaldi", tmp_path):
        options = [] if (folder / "feats.scp").exists() else ["--no-feats"]
        subprocess.run(["utils/validate_data_dir.sh", *options, folder], cwd=os.environ["KALDI_EGS"], check=True)


def test_kaldis_programs_read_the_same_features_audio_and_errors(work, tmp_path, peer_program):
    def printed(name, *arguments):
        return subprocess.run([peer_program(name), *arguments], capture_output=True, text=True, check=True).stdout

    *_, test, enhanced = export_all(work, "kaldi", tmp_path / "an export")
    segments, stored = read_segments(work / "data/sets/OE/test.jsonl.gz"), StoredFeatures(work / "exp/ds8/plp/OE.test")
    matrices = dict(
        re.findall(r"(\S+) +\[(.*?)\]", printed("copy-feats", f"scp:{test}/feats.scp", "ark,t:-"), re.DOTALL)
    )
    assert len(matrices) == len(segments)
    for one in segments:
        np.testing.assert_allclose(np.loadtxt(matrices[one.id].splitlines()), stored.read([one]), rtol=1e-5, atol=1e-5)
    lengths = dict(map(str.split, printed("wav-to-duration", f"scp:{enhanced}/wav.scp", "ark,t:-").splitlines()))
    assert {name: float(seconds) for name, seconds in lengths.items()} == {one.id: one.seconds for one in segments}
    with (work / "results/wer.csv").open() as file:
        (ours,) = (row["wer"] for row in csv.DictReader(file) if row["class"] == "all")
    assert f"%WER {ours} " in printed("compute-wer", "--text", f"ark:{test}/text", f"ark:{test}/hyp.txt")


def test_lhotse_validates_the_export_and_reads_the_same_audio(work, tmp_path):
    from click.testing import CliRunner
    from lhotse import load_manifest
    from lhotse.bin.modes import cli

    *_, test, enhanced = folders = export_all(work, "lhotse", tmp_path)
    commands = [["validate", path] for folder in folders for path in folder.glob("*.jsonl.gz")]
    commands += [["validate-pair", one / "recordings.jsonl.gz", one / "supervisions.jsonl.gz"] for one in folders]
    assert len(commands) == 23
    for command in commands:
        result = CliRunner().invoke(cli, [*map(str, command), "--read-data"], catch_exceptions=False)
        assert (result.exit_code, result.output) == (0, ""), "a fault is printed, and the status is 0 all the same"
    first = read_segments(work / "data/sets/OE/test.jsonl.gz")[0]
    third = soundfile.read(work.parent / f"corpus/{first.meeting}/audio/{first.meeting}.Array1-03.wav")[0][:, 0]
    np.testing.assert_array_equal(
        load_manifest(test / "recordings.jsonl.gz")[first.meeting].load_audio()[2], np.pad(third, (0, 12_000))
    )
    ours = EnhancedAudio(work / "exp/ds8/audio" / first.meeting).read(first)
    np.testing.assert_allclose(load_manifest(enhanced / "recordings.jsonl.gz")[first.id].load_audio(), ours, atol=1e-4)
    features = load_manifest(test / "cuts.jsonl.gz")[first.id].load_features()
    np.testing.assert_array_equal(features[1:-1], StoredFeatures(work / "exp/ds8/plp/OE.test").read([first]))
    heard = load_manifest(test / "hypotheses.jsonl.gz")[first.id].alignment["word"]
    assert [one.symbol for one in heard] == [one.text for one in read_hypotheses(work / DECODE)[first.id]]


def test_an_export_never_replaces_its_input(work):
    for out in (work / "data/corpus", work.parent / "corpus/ES9001a"):
        with pytest.raises(InputError, match="would destroy the input"):
            export(write_kaldi, work / "data/corpus", out)


@pytest.mark.parametrize("form", WRITERS)
def test_one_corpus_gives_one_result_in_every_form(work, form):
    export(WRITERS[form], work / "data/corpus", folder := work.with_name(f"as {form}"))
    assert (folder / "array.yaml").read_text() == (RECIPE_DIR / "conf/array/ami.yaml").read_text()
    before = snapshot(folder) | snapshot(work.with_name("corpus"))
    run(work.with_name(form), "--corpus", folder)
    assert (work.with_name(form) / "results/wer.csv").read_bytes() == (work / "results/wer.csv").read_bytes()
    assert read_hypotheses(work.with_name(form) / DECODE) == read_hypotheses(work / DECODE)
    assert snapshot(folder) | snapshot(work.with_name("corpus")) == before


def test_an_edited_test_transcript_redoes_no_audio_and_no_model(work):
    path, first = work.with_name("as kaldi") / "text", read_segments(work / "data/sets/OE/test.jsonl.gz")[0]
    path.write_text(path.read_text().replace(f"{first.id} {first.words[0]}", f"{first.id} corrected"))
    made = run(work.with_name("kaldi"), "--stop-stage", "8")
    assert made == {"data/corpus", "data/sets", "exp/ds8/plp/OE.test", DECODE}


def test_an_edited_training_transcript_and_audio_file_redo_their_own(work):
    path, first = (
        work.with_name("as lhotse") / "supervisions.jsonl.gz",
        read_segments(work / "data/sets/OE/train.jsonl.gz")[0],
    )
    items = list(map(json.loads, gzip.decompress(path.read_bytes()).splitlines()))
    edited = (json.dumps(one | {"text": "cheap cheap cheap"} if one["id"] == first.id else one) for one in items)
    path.write_bytes(gzip.compress("\n".join(edited).encode()))
    halve(work.with_name("corpus") / "IS9002a/audio/IS9002a.Array1-05.wav")
    made = run(work.with_name("lhotse"), "--stop-stage", "4")
    gathered = {f"exp/ds8/plp/OE.{part}" for part in PARTS}
    meeting = {"exp/ds8/audio/IS9002a", "exp/ds8/plp/meetings/IS9002a"}
    assert made - gathered == {"data/corpus", "data/sets", "data/lang/OE", *meeting}


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """The folder in which the commands of docs/own_data.md have run, on a corpus that is not English."""
    root = tmp_path_factory.mktemp("page")
    words = ["<кот", "<été", "naïve", "<вода", "größe", "<мяч", "<script", "=1+1"]
    write_stm(root / "recordings", words, ["<b>ann</b>", "=2+2", "Zoë"], ["=3+3", "&lt;"])
    commands = "".join(re.findall(r"```bash\n(.*?)```", (RECIPE_DIR / "docs/own_data.md").read_text(), re.DOTALL))
    commands = re.sub(r"^(\./run\.sh|utils/)", r'"$RECIPE"/\1', commands, flags=re.MULTILINE)
    environment = os.environ | {
        "RECIPE": str(RECIPE_DIR),
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }
    done = subprocess.run(["bash", "-ec", commands], cwd=root, env=environment, text=True, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr
    (root / "printed").write_text(done.stdout)
    return root


def test_the_pages_commands_recognise_another_language(page):
    with (page / "work/own/results/wer.csv").open(encoding="utf-8") as file:
        totals = {
            row["frontend"]: row for row in csv.DictReader(file) if (row["class"], row["model"]) == ("all", "tri")
        }
    assert totals.keys() == {"sdm", "ds8", "second"}
    assert float(totals["ds8"]["wer"]) < 40
    printed = (page / "printed").read_text()
    assert "No problems." in printed and "held out by meeting" in printed and "letters are the units" in printed
    assert re.search(rf"^all .* {totals['ds8']['wer']} *$", printed, re.MULTILINE), "the export scores alike"
    assert {"größe", "<script", "=1+1"} <= set((page / "exported/text").read_text().split())


def test_users_words_and_names_stay_text(page):
    results = page / "work/own/results"
    report = (results / "report.html").read_text()
    assert report.count("<script") == 2 and re.search(r"data-alignment='[^']*\\u003c", report)
    assert "<b>ann" not in report + (results / "RESULTS.md").read_text() and "&lt;b&gt;ann" in report
    assert "&amp;lt;" in report
    cells = {
        cell for path in results.glob("*.csv") for row in csv.reader(path.read_text().splitlines()) for cell in row
    }
    assert {"'=2+2", "'=3+3"} <= cells
    assert not any(cell.startswith(("=", "+", "@")) for cell in cells)


def test_an_edited_front_end_and_audio_file_redo_their_own(page):
    (page / "second.yaml").write_text("channels: [1]")
    halve(page / "recordings/tuesday.ch2.wav")
    made = run(page / "work/own", "--stop-stage", "3", "--conf", "own")
    assert made - {name for name in made if name.startswith("exp/second/")} == {"exp/ds8/audio/tuesday"}
    assert len(made) == 5


def test_a_channel_that_a_recording_lacks_is_refused_before_any_work(page):
    (page / "work/chords.yaml").write_text("corpus: {name: x}\nsystems: [{frontend: ds2}]")
    message = run(page / "work/new", "--corpus", page / "recordings", succeeds=False)
    assert "monday: front-end ds2 needs channel 5, but there is only 1, 2, 3, 4" in message
    assert not list(page.glob("work/new/[!.]*"))


def test_rows_that_a_plain_corpus_cannot_give_are_left_out(tmp_path):
    soundfile.write(tmp_path / "one.wav", np.zeros(160_000), 16_000)
    (tmp_path / "one.stm").write_text("".join(f"one 1 ann {n} {n + 1} yes\n" for n in range(10)))
    (conf := tmp_path / "wide.yaml").write_text("include: own\nsystems: [{frontend: [ihm, all], model: mono}]")
    assert (
        default_experiment(Sources(corpus=tmp_path)) == default_experiment(Sources(corpus=tmp_path), ["tri"]) == "own"
    )
    command = [RECIPE_DIR / "run.sh", "--conf", conf, "--corpus", tmp_path, "--work-dir", tmp_path.with_name("dry")]
    done = subprocess.run([*command, "--dry-run"], text=True, capture_output=True, check=True)
    assert set(re.findall(r"exp/(\w+)/", done.stdout)) == {"sdm", "wpe"}
    assert "ihm needs headsets, and ann has none in one, so its rows are left out" in done.stderr
    assert "ds8 needs two or more channels" in done.stderr


def test_test_parts_get_tables_of_their_own_from_one_model_and_commands_run_once(tmp_path):
    write_stm(tmp_path / "audio", ENGLISH, ["ann", "bob", "cy"], ["a", "b"])
    parts = {"train": "monday", "test_clean": "friday", "eval": "réunion"}
    for part, meeting in parts.items():
        rows = list(enumerate(map(str.split, (tmp_path / f"audio/{meeting}.stm").read_text().splitlines())))
        tables = {
            "wav.scp": f"{meeting} echo >>$PWD/ran; cat audio/{meeting}.wav |",
            "segments": "\n".join(f"{part}{n} {meeting} {row[3]} {row[4]}" for n, row in rows),
            "text": "\n".join(f"{part}{n} [noise] {' '.join(row[6:])}" for n, row in rows),
            "utt2spk": "\n".join(f"{part}{n} {row[2]}" for n, row in rows),
        }
        write(tmp_path / "data" / part, tables)
    (tmp_path / "chords.yaml").write_text(
        "corpus: {name: x, run_commands: true}\nsets: {names: [official]}\nsystems: [{frontend: sdm, model: mono}]"
    )
    made = run(work := tmp_path / "work", "--corpus", tmp_path / "data")
    assert [name for name in made if name.endswith("/mono")] == ["exp/sdm/plp/official.cmvn/mono"]
    with (work / "results/wer.csv").open() as file:
        words = {row["set"]: row["words"] for row in csv.DictReader(file) if row["class"] == "all"}
    assert words == {"eval": "54", "test_clean": "54"}
    write(tmp_path / "data/eval", {"utt2class": "eval0 near"})
    assert "data/corpus" in run(work, "--stop-stage", "1") and (tmp_path / "ran").read_text() == "\n" * 3
