"""`turns: estimated` in the recipe, with a diariser that knows the timetable of `own_corpora.turns`."""

import csv
import subprocess

import pytest
from own_corpora import ENGLISH, write_stm

from farfield.corpus.manifests import read_segments
from farfield.jobs.outputs import STAMP
from farfield.settings import RECIPE_DIR

DIARISER = """
from farfield.diarize.method import DiarizationMethod

class Timetable(DiarizationMethod):
    def find_turns(self, audio, context, speakers):
        start = 0.5
        for number in range(18):
            # One microphone cannot tell its talkers apart.
            yield number % min(audio.num_channels, 3), round(start * 16_000), round((start + 1.5) * 16_000)
            start += 1.25 if number % 5 == 3 else 2.25
"""
CONF = """
corpus: {name: chords, split: SPLIT}
sets: {names: [OE], words_per_class: 6, dev_words: 9}
diarizer: timetable.yaml
systems: [SYSTEMS]
"""


def run(folder, systems, *options, split="meeting", succeeds=True):
    (folder / "timetable.py").write_text(DIARISER)
    (folder / "timetable.yaml").write_text("method: timetable:Timetable")
    (folder / "chords.yaml").write_text(CONF.replace("SYSTEMS", systems).replace("SPLIT", split))
    command = [RECIPE_DIR / "run.sh", "--conf", "chords.yaml", "--corpus", "corpus", "--nj", "1", *options]
    done = subprocess.run(command, text=True, capture_output=True, cwd=folder)
    assert (done.returncode == 0) == succeeds and "Traceback" not in done.stderr, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture
def folder(tmp_path):
    for meeting in write_stm(tmp_path / "corpus", ENGLISH, "ABC", ("sit", "stand")).glob("tuesday*"):
        meeting.unlink()  # its two microphones are too few for the diariser
    return tmp_path


def test_whole_meetings_are_decoded_without_reference_times(folder):
    systems = (
        "{frontend: gss, trained_on: sdm, model: mono, turns: [given, estimated]}, "
        "{frontend: sdm, model: mono, turns: estimated}, "
        "{frontend: sdm, model: mono, turns: estimated, trained_for: OE}"
    )
    assert "a test meeting of official, so some rows are left out" in run(folder, systems)
    work = folder / "work/chords"
    with (work / "results/wer.csv").open(newline="", encoding="utf-8-sig") as file:
        rows = {(row["frontend"], row["turns"]): row for row in csv.DictReader(file) if row["class"] == "all"}
    assert {key: bool(row["oracle"]) for key, row in rows.items()} == {
        ("gss", "given"): True,
        ("gss", "estimated"): False,
        ("sdm", "estimated"): False,
    }
    assert {row["words"] for row in rows.values()} == {"54"}
    assert float(rows["gss", "estimated"]["wer"]) < 40 and float(rows["sdm", "estimated"]["wer"]) > 90

    def made_from_turns():
        stamps = (*work.glob(f"data/turns/estimated*/**/{STAMP}"), *work.glob(f"exp/*.estimated/**/{STAMP}"))
        return {path: path.stat().st_mtime_ns for path in stamps}

    before, tested = made_from_turns(), read_segments(work / "data/sets/official/test.jsonl.gz")[0].meeting
    reference = folder / "corpus" / f"{tested}.stm"
    reference.write_text(reference.read_text().replace(" 0.5 2.0 ", " 0.4 2.1 "))
    run(folder, systems, "--stop-stage", "8")
    assert read_segments(work / "data/sets/official/test.jsonl.gz")[0].start == 6400
    assert len(before) > 10 and made_from_turns() == before


@pytest.mark.parametrize(
    ("system", "split", "message"),
    [
        ("set: OE", "meeting", "only the set 'official' has"),
        ("adaptation: cmllr_supervised", "meeting", "reads the reference"),
        ("model: mono", "segment", "needs whole meetings"),
    ],
)
def test_what_would_use_the_reference_is_refused(folder, system, split, message):
    assert message in run(folder, f"{{frontend: sdm, turns: estimated, {system}}}", split=split, succeeds=False)
    assert not list(folder.glob("work/chords/exp/sdm*"))
