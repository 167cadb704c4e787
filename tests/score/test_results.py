import csv
import subprocess
import sys
from dataclasses import replace

import pytest
from scoring_peers import compare_with_peers
from synthetic_study import PAPER, make_segments, make_study, make_system, spread

from farfield.corpus.manifests import Segment, read_segments, write_segments
from farfield.decode.hypotheses import Word, read_hypotheses
from farfield.errors import InputError
from farfield.files import write_record
from farfield.score import signal
from farfield.score.report.results import write_results
from farfield.score.report.terminal import print_summary
from farfield.score.study import ScoringSettings, Study

COLUMNS = (
    "corpus,simulated,set,frontend,features,norm,model,adaptation,lm,convention,oracle,class,speakers,words,"
    "failed_segments,sub,del,ins,wer,ci_low,ci_high"
)
TWO = {("sdm", "cmvn", "tri", "none"): 0.5, ("ihm", "cmvn", "tri", "none"): 0.2}


def read_csv(path, **where):
    with path.open(encoding="utf-8", newline="") as file:
        return [row for row in csv.DictReader(file) if where.items() <= row.items()]


def table(results, title):
    """The cells of a table in RESULTS.md, without its header."""
    block = (results / "RESULTS.md").read_text().split(f"### {title}")[1].split("\n\n")[1]
    return [line[2:-2].split(" | ") for line in block.split("\n")[2:]]


def score(study, folder):
    write_results(study, folder / "results")
    return folder / "results"


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    study = make_study(folder, ("NE", "NR"), count=600)
    return study, score(study, folder)


def awkward_study(folder, **fields):
    """Empty references and hypotheses, failures, a speaker overlapping themself and words outside their segment."""
    segments = [
        Segment("a", "M", "S1", 0, 32_000, "Um the cat sat", movement="sit_H-"),
        Segment("b", "M", "S1", 16_000, 48_000, "it's twenty five", movement="sit_H-"),
        Segment("c", "M", "S2", 0, 16_000, "", movement="sit_H+"),
        Segment("d", "M", "S2", 16_000, 32_000, "nothing heard", movement="stand_H-"),
        Segment("e", "M", "S3", 0, 16_000, "this one failed", movement="stand_H-"),
        Segment("f", "m2", "s 4", 0, 16_000, "missing", movement="stand_H-"),
        Segment("g", "M", "S1", 48_000, 48_800, "<unk> { and/or } @ (caf\u00e9) a*", movement="sit_H-"),
        Segment("h", "N", "S1", 0, 800, "", movement="sit_H+"),
    ]
    hypotheses = {
        "a": spread(segments[0], ["the", "hat", "sat", "down"]),
        "b": [Word("it", 0, 0), Word("is", 20_000, 30_000), Word("25", 60_000, 70_000)],
        "c": spread(segments[2], ["uh", "oh"]),
        "d": [],
        "e": None,
        "g": spread(segments[6], segments[6].words),
        "h": [],
    }
    return Study(corpus="tiny", simulated=False, systems=[make_system(folder, segments, hypotheses)], **fields)


def test_counts_worked_out_by_hand(tmp_path, capsys):
    results = score(awkward_study(tmp_path, scoring=ScoringSettings(conventions=("verbatim", "kaldi"))), tmp_path)
    rows = read_csv(results / "wer.csv")
    assert set(COLUMNS.split(",")) <= rows[0].keys()
    keys = ("words", "failed_segments", "wer")
    assert {row["class"]: [row[key] for key in keys] for row in rows if row["convention"] == "verbatim"} == {
        "sit_H-": ["14", "0", "42.86"],
        "sit_H+": ["0", "0", ""],
        "stand_H-": ["6", "2", "100.00"],
        "all": ["20", "2", "70.00"],
    }
    assert [rows[-1][key] for key in ("convention", "words", "sub", "del", "ins")] == ["kaldi", "18", "4", "6", "2"]
    assert "e [failed]: (this->*) (one->*) (failed->*)" in (results / "systems/NE-sdm-cmvn-tri/errors.txt").read_text()
    print_summary(results)
    shown = capsys.readouterr().out
    assert "2 of 8 segments failed" in shown
    assert "simulated" not in shown + (results / "RESULTS.md").read_text() + (results / "report.html").read_text()


@pytest.mark.parametrize("convention", ["verbatim", "kaldi", "whisper"])
def test_peers_agree_on_awkward_segments(tmp_path, peer_program, convention):
    programs = peer_program("compute-wer"), peer_program("sclite")
    results = score(awkward_study(tmp_path, scoring=ScoringSettings(conventions=(convention,))), tmp_path)
    (comparison,) = compare_with_peers(results, *programs)
    assert comparison.agrees, comparison


def test_peers_agree_on_a_whole_study(paper, peer_program):
    comparisons = compare_with_peers(paper[1], peer_program("compute-wer"), peer_program("sclite"))
    assert len(comparisons) == len(paper[0].systems)
    assert [item for item in comparisons if not item.agrees] == []


def test_ctm_keeps_the_decoders_times(paper):
    study, results = paper
    starts = [word.start / 16_000 for words in read_hypotheses(study.systems[0].decode).values() for word in words]
    lines = (results / "systems/NE-ihm-raw-tri/hyp.ctm").read_text().splitlines()
    assert sorted(float(line.split()[2]) for line in lines) == pytest.approx(sorted(starts), abs=0.001)


def test_paper_tables_hold_the_right_systems(paper):
    results = paper[1]

    def wer(system, name="all"):
        (row,) = read_csv(results / "wer.csv", system=f"NE-{system}", **{"class": name})
        return pytest.approx(100 * sum(int(row[key]) for key in ("sub", "del", "ins")) / int(row["words"]), abs=0.051)

    def figures(cells):
        return [float(cell.split()[0]) for cell in cells]

    assert figures(table(results, "Table 3")[0][2:4]) == [wer("ihm-cmvn-tri", name) for name in ("sit_H+", "stand_H-")]
    (row,) = table(results, "Table 4")
    assert figures(row[1:]) == [wer(f"{name}-raw-tri") for name in ("ihm", "sdm", "ds2", "ds4", "ds8")]
    adapted = ("raw-tri", "cmvn-tri", "cmvn-tri-cmllr_supervised", "cmvn-tri-cmllr", "cmvn-sat-cmllr")
    assert figures(row[-1] for row in table(results, "Table 5")) == [wer(f"ds8-{name}") for name in adapted]
    joined = ["sdm-cmvn-tri"]
    for count in (2, 4):
        joined += [f"ds{count}-cmvn-tri", f"concat{count}-cmvn-spr", f"concat{count}-cmvn-2m"]
    assert figures(row[-1] for row in table(results, "Table 6")) == list(map(wer, joined))
    standing = sum(s.seconds for s in read_segments(paper[0].supervisions) if s.movement == "stand_H+") / 3600
    assert table(results, "Table 1")[0][:2] == ["Head movement (H+)", f"{standing:.2f}"]
    assert "left out: it needs" not in (results / "RESULTS.md").read_text()
    assert "simulated" in (results / "figure1.svg").read_text()


def test_claims_follow_the_true_error_rates(paper):
    verdicts = {row["system_a"]: row["verdict"] for row in read_csv(paper[1] / "claims.csv")[3:]}
    assert [row["verdict"] for row in read_csv(paper[1] / "claims.csv")[:2]] == ["holds", "holds"]
    assert verdicts["NE-concat2-cmvn-2m"] == "holds"
    assert verdicts["NE-concat4-cmvn-spr"] == "does not hold"


def test_best_system_uses_no_oracle_and_summary_is_light(paper):
    code = (
        "import sys, pathlib; from farfield.score.report.terminal import print_summary; "
        "print_summary(pathlib.Path(sys.argv[1])); assert not {'numpy', 'matplotlib', 'pydantic'} & set(sys.modules)"
    )
    shown = subprocess.run([sys.executable, "-c", code, paper[1]], capture_output=True, text=True, check=True).stdout
    (line,) = [line for line in shown.splitlines() if line.startswith("Best distant")]
    assert "Headset: ihm" in shown
    assert "supervised" not in line
    assert "NE, made-up (simulated)" in shown


def test_same_bytes_wherever_and_whatever_else_is_scored(tmp_path):
    recipes = {recipe: PAPER[recipe] for recipe in list(PAPER)[2:6]}
    first, second = (score(make_study(tmp_path / n, ("NE",), recipes, 100), tmp_path / n) for n in "ab")
    for path in first.rglob("*.*"):
        assert path.read_bytes() == (second / path.relative_to(first)).read_bytes(), path
    study = make_study(tmp_path, ("NE",), recipes, 100)
    fewer = score(study.model_copy(update={"systems": study.systems[1:2]}), tmp_path)
    assert read_csv(fewer / "wer.csv") == read_csv(first / "wer.csv", frontend="sdm", norm="cmvn")


@pytest.mark.parametrize("real_ami", [True, False])
def test_papers_figures_stand_beside_real_ami_alone(tmp_path, real_ami):
    results = score(make_study(tmp_path, ("NE",), TWO, 40, simulated=False, real_ami=real_ami), tmp_path)
    for name in ("RESULTS.md", "report.html"):
        page = (results / name).read_text()
        assert [f"paper {figure}" in page for figure in (56.0, 6333, 29.8)] == [real_ami] * 3
        assert "Table 6 is left out" in page


def test_missing_cell_is_a_dash_and_borrowed_model_is_marked(tmp_path):
    recipes = {("sdm", "none", "tri", "none"): 0.5, ("ds8", "none", "tri", "none"): 0.4}
    study = make_study(tmp_path, ("NE",), recipes, 80)
    study.systems[1] = study.systems[1].model_copy(update={"trained_on": "sdm"})
    (row,) = table(score(study, tmp_path), "Table 4")
    assert [cell == "\N{EN DASH}" for cell in row[1:]] == [True, False, True, True, False]
    assert "\N{DAGGER}" in row[5]


@pytest.mark.parametrize(
    ("classes", "speakers", "columns"),
    [
        (("unlabelled",), 1, "all"),
        (("sit_H+",), 2, "sit_H- | sit_H+ | stand_H- | stand_H+ | all"),
        (("walking", "unlabelled", "lying"), 3, "lying | walking | unlabelled | all"),
    ],
)
def test_any_classes_and_few_speakers(tmp_path, classes, speakers, columns):
    page = (score(make_study(tmp_path, ("NE",), TWO, 30, speakers, classes), tmp_path) / "RESULTS.md").read_text()
    assert f"| System | {columns} | Behind best |" in page
    assert "nan" not in page.split()
    assert ("no gap can be tested" in page) == (speakers == 1)


def test_users_text_stays_text(tmp_path, capsys):
    attack = "=1+1</script><b>|[red]$\\frac$"
    segments = [replace(segment, movement=attack, text=attack, speaker=attack) for segment in make_segments("x", 3)]
    fields = {"set": attack, "settings": {attack: attack}, "lm": "@a", "microphones": 2}
    systems = [
        make_system(tmp_path, segments, {}, frontend=name, **fields) for name in ("../" + attack, attack, attack)
    ]
    systems.append(systems[0].model_copy(update={"frontend": "sdm", "microphones": 1}))
    results = score(Study(corpus=attack, simulated=True, notes=[attack], systems=systems), tmp_path)
    for path in results.glob("*.csv"):
        assert not [cell for row in read_csv(path) for cell in row.values() if cell.startswith(("=", "@"))]
    assert read_csv(results / "wer.csv")[0]["class"] == "'" + attack
    assert "</script><b>" not in (results / "report.html").read_text() + (results / "RESULTS.md").read_text()
    assert len(list((results / "systems").iterdir())) == 4
    print_summary(results)
    assert attack in capsys.readouterr().out


def test_signal_measures_are_averaged_over_the_segments_that_have_them(tmp_path):
    study = awkward_study(tmp_path)
    measures = {"a": [10.0, 0.9], "b": [4.0, 0.6], "elsewhere": [60.0, 1.0]}
    write_record(tmp_path / signal.FILE_NAME, signal.FORMAT_VERSION, {"measures": measures})
    study.systems[0].signal.append(tmp_path)
    assert table(score(study, tmp_path), "Means over segments") == [["NE", "sdm", "7.0", "0.750", "2 of 8"]]


def test_refuses_what_would_give_a_wrong_table(tmp_path):
    study = awkward_study(tmp_path)
    system, other = study.systems[0], tmp_path / "other.jsonl.gz"
    segments = read_segments(system.test)
    moved = system.model_copy(update={"test": other})
    for written, systems, message in [
        (segments[1:], [system, moved], "needs the same reference"),
        (segments[1:], [moved], "segment 'a' is not in"),
        (segments + segments[:1], [moved], "'a' is listed 2 times"),
        ([replace(segments[0], movement="all")], [moved], "kept for the total"),
        ([], [moved], "no segments"),
    ]:
        write_segments(other, written)
        with pytest.raises(InputError, match=message):
            score(study.model_copy(update={"systems": systems}), tmp_path)
