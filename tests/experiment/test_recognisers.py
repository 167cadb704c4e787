"""Users' own recognisers, as docs/recognisers.md shows them, and models that leave their work folder."""

import csv
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import soundfile
from own_corpora import ENGLISH, write_stm

from farfield.corpus.manifests import Segment, read_segments
from farfield.decode.hypotheses import read_hypotheses
from farfield.errors import InputError
from farfield.frontend.enhanced import CorpusAudio, meeting_folders
from farfield.jobs.outputs import STAMP
from farfield.recognisers.finding import find_model
from farfield.recognisers.recogniser import Utterances, one_by_one
from farfield.settings import RECIPE_DIR

WRAPPER, LEARNER = re.findall(r"```python\n(.*?)```", (RECIPE_DIR / "docs/recognisers.md").read_text(), re.DOTALL)
CONF = """
corpus: {name: chords}
sets: {names: [official]}
systems: [{frontend: [sdm, pair.yaml], model: mono}]
"""
MONO = "exp/pair/plp/official.cmvn/mono"


def run(work, *options, succeeds=True):
    """The outputs that were made, or the message of a run that fails."""

    def stamps():
        return {(str(path.parent.relative_to(work)), path.stat().st_mtime_ns) for path in work.rglob(STAMP)}

    before = stamps()
    command = [RECIPE_DIR / "run.sh", "--conf", "chords.yaml", "--work-dir", work, "--nj", "1", *options]
    done = subprocess.run(command, text=True, capture_output=True, cwd=work.parent)
    assert (done.returncode == 0) == succeeds and "Traceback" not in done.stderr, done.stdout + done.stderr
    return {name for name, _ in stamps() - before} if succeeds else done.stderr


def totals(work):
    with (work / "results/wer.csv").open(newline="", encoding="utf-8-sig") as file:
        return {(row["frontend"], row["model"]): row for row in csv.DictReader(file) if row["class"] == "all"}


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    root = tmp_path_factory.mktemp("recognisers")
    (root / "chords.yaml").write_text(CONF)
    (root / "pair.yaml").write_text("channels: [1, 2]")
    (root / "learner.py").write_text(LEARNER)
    corpus = write_stm(root / "corpus", ENGLISH, "ABC", ("sit", "stand"))
    run(root / "work", "--corpus", corpus, "--model", "learner:Nearest")
    return root


@pytest.fixture
def work(first_run, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(first_run, tmp_path / "copy"))
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.delitem(sys.modules, "learner", raising=False)
    return Path("work").resolve()


def test_own_and_stored_models_add_rows_and_an_edit_redoes_only_its_jobs(work):
    before = totals(work)
    assert set(before) == {("sdm", "mono"), ("pair", "mono"), ("sdm", "Nearest")}
    assert before["sdm", "Nearest"]["words"] == before["sdm", "mono"]["words"]
    assert float(before["sdm", "Nearest"]["wer"]) < 70

    run(work)  # the copy has moved the module
    Path("learner.py").write_text(LEARNER.replace("str(texts[", "'no ' + str(texts["))
    shutil.copytree(work / MONO, "kept")
    made = run(work, "--model", "kept", "--model", "learner:Nearest")
    assert {re.sub(r".*/(Nearest|kept).*", r"\1", name) for name in made} == {"Nearest", "kept", "results"}
    after = totals(work)
    assert float(after["sdm", "Nearest"]["wer"]) > float(before["sdm", "Nearest"]["wer"]) + 20
    assert after["pair", "kept+stored"]["wer"] == before["pair", "mono"]["wer"]
    assert ("sdm", "kept+stored") not in after


@pytest.mark.parametrize("model", [MONO, "exp/sdm/pretrained/official/Nearest"])
def test_a_model_copied_alone_gives_the_recipes_words(work, model):
    frontend, segments = model.split("/")[1], read_segments(work / "data/sets/official/test.jsonl.gz")
    expected = read_hypotheses(*work.glob(f"{model}.decode.*"))
    audio = CorpusAudio(meeting_folders(shutil.copytree(work / "exp" / frontend / "audio", Path("audio"))))
    shutil.copytree(work / model, "alone")
    shutil.rmtree(work)
    found = find_model("alone")
    assert (found.streams, found.frontend() and found.frontend().name) == ((2, "pair") if model == MONO else (1, None))
    Path("pair.yaml").unlink()
    recognise = found.load("cpu")
    shutil.rmtree("alone")  # it is loaded once
    for _ in range(2):
        assert recognise(Utterances(segments, audio.read)) == expected
    assert not any(recognise(Utterances(segments, lambda _: None)).values())


def test_the_runtime_takes_no_disk_is_checked_and_goes_with_its_model(first_run, work):
    assert (first_run / "work" / MONO / "runtime/graph.npz").samefile(first_run / "work" / f"{MONO}.graph/graph.npz")
    (work / MONO / "runtime/lexicon.txt").write_text("edited")
    with pytest.raises(InputError, match=r"lexicon\.txt: has changed"):
        find_model(str(work / MONO))
    (work / MONO / "model.npz").unlink()
    assert {name for name in run(work) if name.startswith("exp/pair")} == {MONO, f"{MONO}/runtime"}
    assert [path.read_text() for path in work.glob(f"{MONO}.kept-*/**/*.*") if path.is_file()] == ["edited"]


def test_a_folder_cannot_bring_the_class_that_it_names(work):
    record = shutil.copytree(work / MONO, Path("gift")) / "runtime/recogniser.json"
    record.write_text(record.read_text().replace('"monophones"', '"gift.inside:Model"'))
    record.with_name(STAMP).unlink()
    Path("gift/inside.py").write_text("open('ran', 'w')")
    with pytest.raises(InputError, match="may hold no code"):
        find_model("gift")
    assert not Path("ran").exists()


def test_the_wrapper_in_the_docs_transcribes(real_data, tmp_path):
    assert len(WRAPPER.splitlines()) < 40
    (tmp_path / "my_models.py").write_text(WRAPPER)
    audio = min((real_data / "librispeech/dev-clean").rglob("*.opus"))
    said = next(audio.parent.glob("*.trans.txt")).read_text().splitlines()[0].split()[1:]
    command = [Path(sys.executable).with_name("farfield"), "transcribe", "--model", "my_models:Wav2Vec"]
    subprocess.run([*command, "-o", "out.ctm", audio], cwd=tmp_path, check=True)
    words = [line.split() for line in (tmp_path / "out.ctm").read_text().splitlines()]
    assert [word[4].upper() for word in words] == said
    assert float(words[-1][2]) < soundfile.info(audio).duration


def test_timed_words_keep_their_times_and_are_scored_plainly():
    utterances = Utterances([Segment("s", "m", "a", 16_000, 48_000, "")], lambda _: [[0.0] * 32_000])
    words = one_by_one(lambda _: [("Hello,", 0.5, 1), ("12", 1.5, 9)], english=True)(utterances)["s"]
    assert words == [("hello", 24_000, 32_000, "Hello,"), ("twelve", 40_000, 48_000, "12")]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent:Model", "cannot load kind of model 'absent:Model'"),
        ("pathlib:Path", "not a subclass of farfield.recognisers.recogniser.Recogniser"),
        ("learner:Nearest", "has to be trained"),
        ("typo.yaml", "did you mean 'hybrid'"),
        ("wrong.yaml", "unknown key 'size'"),
    ],
)
def test_a_wrong_name_is_refused(tmp_path, monkeypatch, name, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("learner.py").write_text(LEARNER)
    Path("typo.yaml").write_text("method: hibrid")
    Path("wrong.yaml").write_text("{method: 'learner:Nearest', size: 3}")
    with pytest.raises(InputError, match=message):
        find_model(name)
