"""`run.sh` as users call it, at the size of smoke.yaml. The tests share one run, and change only copies of it."""

import csv
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from ami_mirror import add_ami_faults, ami_mirror
from damage_runs import check_sample
from scoring_peers import compare_with_peers, least_sclite_cost
from step_versions import check_versions

from farfield.corpus.manifests import read_segments
from farfield.decode.hypotheses import read_hypotheses
from farfield.jobs.gpus import has_nvidia_driver
from farfield.jobs.outputs import locked
from farfield.settings import RECIPE_DIR

SMOKE = RECIPE_DIR / "conf/experiment/smoke.yaml"
COLUMNS = (
    "corpus,simulated,set,frontend,features,norm,model,adaptation,lm,convention,oracle,class,speakers,words,"
    "failed_segments,sub,del,ins,wer,ci_low,ci_high"
)


def run(work, *options, conf=SMOKE, succeeds=True):
    command = [RECIPE_DIR / "run.sh", "--conf", conf, "--work-dir", work, *options]
    done = subprocess.run(command, text=True, capture_output=True, cwd=work.parent)
    assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout + done.stderr


def redone(work, *options, **keywords):
    """The outputs that a run makes."""

    def stamps():
        return {(str(path.parent.relative_to(work)), path.stat().st_mtime_ns) for path in work.rglob(".stamp.json")}

    before = stamps()
    run(work, *options, **keywords)
    return {name for name, _ in stamps() - before}


def rows(work, **wanted):
    with (work / "results/wer.csv").open(newline="", encoding="utf-8-sig") as file:
        return [row for row in csv.DictReader(file) if wanted.items() <= row.items()]


def changed_smoke(path, **changes):
    path.write_text(yaml.safe_dump({"include": str(SMOKE), **changes}))
    return path


def smoke_with_only(path, *systems, **changes):
    """Fewer rows than `include`, which adds to them, can give."""
    path.write_text(yaml.safe_dump(yaml.safe_load(SMOKE.read_text()) | {"systems": list(systems)} | changes))
    return path


@pytest.fixture(scope="module")
def smoke(tmp_path_factory):
    """A finished run, for tests that only read it."""
    work = tmp_path_factory.mktemp("recipe") / "réunion one"
    assert "Would run" in run(work, "--dry-run")
    assert not work.exists()
    printed = run(work, "--stage", "9", "--nj", "2")
    assert "Stage 0, get or simulate the corpus: missing or out of date, so it is made first" in printed
    work.with_name("printed").write_text(printed)
    return work


@pytest.fixture
def work(smoke):
    """A copy of the run. It lies where the run did, since manifests name audio by its whole path."""
    original = smoke.rename(smoke.with_name("original"))
    yield Path(shutil.copytree(original, smoke, symlinks=True))
    shutil.rmtree(smoke)
    original.rename(smoke)


def test_every_system_is_scored_on_the_same_words(smoke):
    assert set(COLUMNS.split(",")) <= rows(smoke)[0].keys()
    for name, count in (("NE", 3), ("OE", 5)):
        totals = rows(smoke, set=name, **{"class": "all"})
        words = sum(len(one.words) for one in read_segments(smoke / f"data/sets/{name}/test.jsonl.gz"))
        assert [int(row["words"]) for row in totals] == [words] * count
    assert float(rows(smoke, frontend="ihm", **{"class": "all"})[0]["wer"]) < 85, "even five minutes teach something"
    assert "simulated, computed rooms" in (smoke / "results/RESULTS.md").read_text()


def test_the_rows_that_are_printed_during_the_run_are_the_final_ones(smoke):
    early = smoke.with_name("printed").read_text().partition("\nRan ")[0]
    assert "So far, smoke (simulated, computed rooms)" in early
    shown = re.findall(r"^ihm plp cmvn tri +([\d.]+) +([\d.]+)$", early, re.MULTILINE)[0]
    final = [float(row["wer"]) for row in rows(smoke, frontend="ihm", **{"class": "all"})]
    assert list(map(float, shown)) == pytest.approx(final, abs=0.06)


def test_counts_equal_kaldis_and_sclites(smoke, peer_program):
    """On a hundred words one error is a whole point, so sclite is held to the cost that it minimises, exactly."""
    comparisons = compare_with_peers(smoke / "results", peer_program("compute-wer"), peer_program("sclite"))
    assert len(comparisons) == 8
    for system, ours, kaldi, sclite in comparisons:
        assert ours == kaldi
        assert sclite.words == ours.words
        assert sclite.cost == least_sclite_cost(smoke / "results/systems" / system)


def test_a_second_run_does_nothing(work):
    assert redone(work) == set()
    assert "Nothing to do" in run(work, "--dry-run")


def test_no_step_gives_other_results_under_the_same_version(smoke):
    check_versions(smoke)


def test_whoever_can_read_the_table_can_read_the_models(smoke):
    modes = {path.stat().st_mode for path in smoke.glob("exp/**/model.*") if path.is_file()}
    assert any(smoke.glob("exp/**/model.safetensors"))
    assert modes == {(smoke / "results/wer.csv").stat().st_mode}


def test_damaged_files_are_made_again(work):
    check_sample(work, lambda: run(work))


@pytest.mark.slow
def test_one_job_at_a_time_gives_the_same_table(work):
    """The simulator's own tests hold its bytes for any number of threads."""
    table = (work / "results/wer.csv").read_bytes()
    for made in ("data", "exp", "results"):
        shutil.rmtree(work / made)
    run(work, "--nj", "1")
    assert (work / "results/wer.csv").read_bytes() == table


def test_an_added_front_end_adds_rows_and_redoes_nothing_else(work, tmp_path):
    before = rows(work)
    made = redone(work, "--stage", "3", "--frontend", "ds4")
    assert {name for name in made if not name.startswith("exp/ds4/")} == {"results"}
    assert [row for row in rows(work) if row["frontend"] != "ds4"] == before
    assert {(row["model"], row["adaptation"]) for row in rows(work, frontend="ds4")} == {
        ("tri", "none"),
        ("sat", "cmllr"),
        ("tdnn_tiny", "none"),
    }


def test_an_added_file_is_followed_until_it_is_gone(work, tmp_path):
    """With ds8 every channel is prepared already, whichever the file names."""
    conf = smoke_with_only(tmp_path / "one.yaml", {"frontend": "ds8", "set": "NE"}, measure_signals=False)
    own = tmp_path / "third.yaml"
    own.write_text("channels: [3]\n")
    run(work, "--stage", "3", "--frontend", own, conf=conf)
    assert {row["frontend"] for row in rows(work)} == {"ds8", "third"}
    own.write_text("channels: [4]\n")
    assert {name.split("/")[1] for name in redone(work, "--stop-stage", "4", conf=conf)} == {"third"}
    own.unlink()
    assert "is gone" in run(work, conf=conf)
    assert {row["frontend"] for row in rows(work)} == {"ds8"}


def test_the_tutorials_front_end_reaches_the_table(work, tmp_path):
    section = (RECIPE_DIR / "docs/tutorial.md").read_text().split("## 4.")[1]
    code, chain, _ = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)
    (work.parent / "average.py").write_text(code)
    (work.parent / "average.yaml").write_text(chain)
    conf = smoke_with_only(tmp_path / "one.yaml", {"frontend": "ds8", "set": "NE"})
    run(work, "--frontend", "average.yaml", conf=conf)
    [row] = rows(work, frontend="average", **{"class": "all"})
    assert (row["microphones"], row["failed_segments"]) == ("4", "0")


def test_force_redoes_only_the_chosen_stage_and_front_end(work):
    made = redone(work, "--stage", "5", "--stop-stage", "5", "--frontend", "sdm", "--force")
    assert made == {"exp/sdm/plp/NE.cmvn/mono", "exp/sdm/plp/NE.cmvn/tri"}


def test_a_busy_work_folder_is_refused(work):
    with locked(work / ".lock", "busy"):
        assert "another run is working here" in run(work, succeeds=False)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sistems": []}, "did you mean 'systems'"),
        ({"systems": [{"frontend": "ds88"}]}, "did you mean 'ds8'"),
        ({"systems": [{"frontend": "sdm", "set": "NR"}]}, "NR, which is not among sets.names"),
        ({"systems": [{"frontend": "sdm", "model": "tdnn", "adaptation": "cmllr"}]}, "cmllr is for GMMs"),
        ({"systems": [{"frontend": "sdm", "decoder": "hlg"}]}, "hlg is for CTC models"),
        ({"systems": [{"frontend": "concat2", "model": "parakeet"}]}, "hears one signal"),
        ({"decode": {"beam": -1}}, "decode.beam"),
        ({"device": "cpu", "gmm_device": "cuda"}, "drop either"),
        ({"corpus": {"simulate": None}}, "give --corpus DIR"),
    ],
)
def test_a_wrong_setting_is_refused_before_any_work(tmp_path, changes, message):
    assert message in run(tmp_path / "work", conf=changed_smoke(tmp_path / "bad.yaml", **changes), succeeds=False)
    assert not list(tmp_path.glob("work/[!.]*"))


@pytest.fixture
def step(tmp_path):
    def run_step(name, *arguments):
        subprocess.run([sys.executable, RECIPE_DIR / "steps" / name, *arguments], cwd=tmp_path, check=True)

    return run_step


def test_the_scripts_work_alone_and_give_the_recipes_result(smoke, tmp_path, step):
    train, dev, test = (smoke / f"data/sets/NE/{part}.jsonl.gz" for part in ("train", "dev", "test"))
    step("make_lang.py", train, dev, "lang")
    step("enhance.py", "sdm", smoke / "data/corpus", "audio")
    for manifest, name in ((train, "train"), (dev, "dev"), (test, "test")):
        step("make_features.py", manifest, "audio", name)
    step("train_gmm.py", "train", "lang", "mono")
    step("train_gmm.py", "--model", "tri", "--after", "mono", "train", "lang", "tri")
    step("align.py", "dev", "lang", "tri", "aligned")
    step("make_graph.py", "lang", "tri", "graph")
    step("decode.py", "--dev", "dev", "test", "lang", "tri", "graph", "decode")
    step("score.py", test, "decode", "scores")
    assert read_hypotheses(tmp_path / "decode") == read_hypotheses(smoke / "exp/sdm/plp/NE.cmvn/tri.decode.NE.none")


def test_a_faulty_corpus_from_a_faulty_server_reaches_the_table(smoke, tmp_path):
    served = Path(shutil.copytree(smoke / "corpus", tmp_path / "served"))
    lacking = min(path.parent.name for path in served.glob("*/audio"))
    add_ami_faults(served, lacking)
    with ami_mirror(served, drops=1) as mirror:
        systems = {"frontend": ["ihm", "sdm", "ds8"], "set": "OE", "model": "mono"}
        corpus = {"name": "ami", "download": {"url": mirror.url}}
        conf = smoke_with_only(tmp_path / "mirror.yaml", systems, corpus=corpus, measure_signals=False)
        assert "run with --stage 0 to download it" in run(tmp_path / "work", "--stage", "3", conf=conf, succeeds=False)
        assert "download into" in run(tmp_path / "work", "--dry-run", conf=conf)
        assert mirror.requests == []
        printed = run(tmp_path / "work", conf=conf)
        assert any(start > 0 for _, start in mirror.requests), "dropped connections are resumed"
        asked = len(mirror.requests)
        assert redone(tmp_path / "work", conf=conf) == set()
        assert len(mirror.requests) == asked
    assert "404" in printed
    assert f"dropped meeting {lacking}" in printed
    totals = rows(tmp_path / "work", set="OE", **{"class": "all"})
    assert len(totals) == 3
    assert len({row["words"] for row in totals}) == 1
    assert {row["simulated"] for row in totals} == {rows(smoke)[0]["simulated"]}


@pytest.mark.slow
def test_concatenation_borrowed_models_and_oracles_are_planned_and_marked(work, tmp_path):
    systems = [
        {"frontend": "concat2", "set": "NE", "model": ["spr", "2m", "lda"]},
        {"frontend": "sdm", "set": "NE", "model": "tri_ihm", "adaptation": "mllr_supervised"},
        {"frontend": "gss", "set": "OE", "trained_on": "ds8"},
    ]
    conf = changed_smoke(tmp_path / "wider.yaml", systems=systems, start_from={"concat2": "ds2"})
    made = redone(work, conf=conf)
    assert {name.rpartition("/")[2] for name in made if name.startswith("exp/ds2/plp/NE.cmvn")} == {
        "mono",
        "tri",
        "tri.graph",
    }
    assert not any(name.startswith("exp/gss/plp/NE.train") for name in made)
    found = {(row["frontend"], row["model"]): row["oracle"] for row in rows(work)}
    assert [found["concat2", model] for model in ("spr", "2m", "lda")] == [""] * 3
    assert found["sdm", "tri_ihm"] == "supervised adaptation"
    assert found["gss", "tri"] == "reference speaker activity"


@pytest.mark.slow
def test_networks_join_the_table_and_another_decoder_trains_nothing(work, tmp_path, step):
    whisper, attend = tmp_path / "small_whisper.yaml", tmp_path / "attend.yaml"
    whisper.write_text("method: pretrained\ncheckpoint: openai/whisper-tiny\n")
    attend.write_text((RECIPE_DIR / "conf/model/tdnn_tiny.yaml").read_text() + "channels: attend\n")
    conformer = {"frontend": "ds8", "set": "OE", "model": "conformer_tiny"}
    others = [
        {"frontend": "ihm", "set": "NE", "model": str(whisper)},
        {"frontend": ["concat2", "concat4"], "set": "OE", "model": str(attend), "trained_on": "concat2"},
    ]
    run(work, conf=changed_smoke(tmp_path / "networks.yaml", systems=[conformer, *others]))
    found = {(row["frontend"], row["model"]): row for row in rows(work, **{"class": "all"})}
    assert float(found["ihm", "small_whisper"]["wer"]) < 35
    assert (found["ihm", "small_whisper"]["lm"], found["ds8", "conformer_tiny"]["lm"]) == ("none", "3gram")
    assert found["concat4", "attend"]["words"] == found["ds8", "tri"]["words"]

    both = changed_smoke(tmp_path / "networks.yaml", systems=[conformer | {"decoder": ["hlg", "greedy"]}, *others])
    assert redone(work, conf=both) == {"exp/ds8/fbank/NE.cmvn/conformer_tiny.decode.OE.greedy", "results"}
    assert rows(work, model="conformer_tiny+greedy", lm="none")

    models, features = work / "exp/ds8/fbank/NE.cmvn", work / "exp/ds8/fbank/OE"
    step("run_conformer.py", f"{features}.test", models / "conformer_tiny", "emissions")
    step("decode_ctc.py", "emissions", "greedy")
    assert read_hypotheses(tmp_path / "greedy") == read_hypotheses(models / "conformer_tiny.decode.OE.greedy")
    inputs = (work / "data/lang/NE", models / "tdnn_tiny", work / "exp/ihm/plp/NE.cmvn/tri.graph")
    step("decode.py", "--dev", f"{features}.dev", f"{features}.test", *inputs, "hybrid")
    assert read_hypotheses(tmp_path / "hybrid") == read_hypotheses(models / "tdnn_tiny.decode.OE.none")
    step("run_pretrained.py", "--model", whisper, work / "data/sets/NE/test.jsonl.gz", work / "exp/ihm/audio", "said")
    recipes = work / "exp/ihm/pretrained/NE/small_whisper.decode.NE.greedy"
    assert read_hypotheses(tmp_path / "said") == read_hypotheses(recipes)


@pytest.mark.skipif(has_nvidia_driver(), reason="this machine has an NVIDIA driver")
def test_gmms_on_a_missing_gpu_are_refused_and_lose_nothing(work, tmp_path):
    conf = changed_smoke(tmp_path / "gpu.yaml", gmm_device="cuda")
    models = {path: path.stat().st_mtime_ns for path in work.glob("exp/**/model.npz")}
    assert "no NVIDIA driver" in run(work, conf=conf, succeeds=False)
    assert models and {path: path.stat().st_mtime_ns for path in work.glob("exp/**/model.npz")} == models


def test_a_missing_k2_is_refused_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setenv("K2_PYTHON", str(tmp_path / "no-python"))
    conf = changed_smoke(tmp_path / "k2.yaml", systems=[{"frontend": "sdm", "model": "conformer", "decoder": "k2"}])
    assert "K2_PYTHON" in run(tmp_path / "work", conf=conf, succeeds=False)
    assert not list(tmp_path.glob("work/[!.]*"))


def test_estimated_classes_divide_the_same_errors_and_are_marked(work, tmp_path):
    before = [row["wer"] for row in rows(work, **{"class": "all"})]
    made = redone(work, conf=changed_smoke(tmp_path / "estimated.yaml", classes="estimated"))
    assert {name for name in made if not name.startswith("data/movement/")} == {"results"}
    assert [row["wer"] for row in rows(work, **{"class": "all"})] == before
    assert {"still (estimated)", "moving (estimated)"} <= {row["class"] for row in rows(work)}
    assert "still (estimated)" in (work / "results/RESULTS.md").read_text()


def test_a_pretrained_model_needs_nothing_but_test_meetings(tmp_path):
    planned = run(tmp_path / "work", "--dry-run", conf=RECIPE_DIR / "egs/ami/conf/ami_pretrained.yaml")
    assert set(re.findall(r"^stage (\d)", planned, re.MULTILINE)) == set("01389")
    assert float(re.findall(r"([\d.]+) GB  download", planned)[0]) < 20


@pytest.fixture(scope="module")
def few_talkers(real_data, tmp_path_factory):
    """A plan opens every recording, which takes seconds for all of them."""
    folder = tmp_path_factory.mktemp("speech")
    for talker in sorted(real_data.glob("librispeech/dev-clean/*"))[:6]:
        shutil.copytree(min(talker.iterdir()), folder / talker.name / "chapter")
    return folder


@pytest.fixture
def responses(real_data):
    return real_data / "room_responses"


SHIPPED = [*RECIPE_DIR.glob("conf/experiment/*.yaml"), *RECIPE_DIR.glob("egs/ami/conf/*.yaml")]


@pytest.mark.parametrize("conf", [conf for conf in sorted(SHIPPED) if conf.stem not in ("own", "room")])
def test_every_shipped_experiment_can_be_planned(conf, tmp_path, request):
    fixtures = {"--speech": "few_talkers", "--responses": "responses"}
    needed = [option for option in fixtures if f"{option} DIR" in conf.read_text()]
    given = [f"{option}={request.getfixturevalue(fixtures[option])}" for option in needed]
    assert "stage 9" in run(tmp_path / "work", "--dry-run", *given, conf=conf)
