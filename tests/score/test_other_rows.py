"""Results of models that have no features or LM, of estimated classes, and in characters."""

import csv

from synthetic_study import make_study

from farfield.score.report.results import write_results
from farfield.score.statistics import layout
from farfield.score.statistics.loading import load_sets
from farfield.score.study import ScoringSettings

GMM = {("ds8", "cmvn", "tri", "none"): 0.4}


def test_neural_rows_have_short_labels_and_leave_the_papers_tables_alone(tmp_path):
    study = make_study(tmp_path, ("NE",), GMM, count=40)
    (tri,) = study.systems
    bare = {"lm": "none", "oov_rate": None, "perplexity": None}
    changes = [
        {"model": "conformer", **bare},
        {"model": "conformer", "settings": {"decoding": {"oracle_wer": 12.5}}},
        {"model": "parakeet", "features": "", "norm": "none", **bare},
        {"model": "tdnn"},
        {},
    ]
    study = study.model_copy(update={"systems": [tri.model_copy(update=one) for one in changes]})
    (scored,) = load_sets(study)
    labels = ["ds8 cmvn conformer", "ds8 cmvn conformer trigram", "ds8 parakeet", "ds8 cmvn tdnn", "ds8 cmvn tri"]
    assert [row.label for row in scored.rows] == labels
    assert layout.find(scored, layout.Recipe("ds8")) == 4
    write_results(study, tmp_path / "results")
    assert "oracle_wer" in (tmp_path / "results/report.html").read_text()
    assert "raw" not in (tmp_path / "results/RESULTS.md").read_text().split()


def test_estimated_classes_and_characters_say_so_everywhere(tmp_path):
    scoring = ScoringSettings(conventions=("cer",))
    classes = ("still", "moving", "unlabelled")
    study = make_study(tmp_path, ("official",), {("ihm", "cmvn", "tri", "none"): 0.4}, 40, classes=classes)
    write_results(study.model_copy(update={"estimated_classes": True, "scoring": scoring}), results := tmp_path / "out")
    with (results / "wer.csv").open() as file:
        shown = [row["class"] for row in csv.DictReader(file)]
    assert shown == ["moving (estimated)", "still (estimated)", "unlabelled", "all"]
    for name in ("RESULTS.md", "report.html", "summary.json"):
        text = (results / name).read_text().replace("moving-estimated", "")  # in the names of files
        assert text.count("moving") == text.count("moving (estimated)") > 0
        assert "CER (%)" in text and "WER (%)" not in text
