import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from farfield.corpus.manifests import CLASSES, PARTS, Segment, by_meeting, read_segments, write_segments
from farfield.corpus.sets import SetSettings, make_sets
from farfield.errors import InputError
from farfield.files import read_record, write_record

DRAWN = ("NE", "OE", "NR", "OR")
TABLE_2 = {"NE": [1.5] * 4, "OE": [1.5] * 4, "NR": [3.6, 1.0, 1.0, 0.4], "OR": [4.5, 0.9, 0.5, 0.1]}


def read_set(folder):
    return {part: read_segments(folder / f"{part}.jsonl.gz") for part in PARTS}


def sharing_time(some, others):
    """The ids in `some` that share time with any of `others`, by comparing all pairs of a meeting."""
    found, groups = set(), by_meeting(some)
    for meeting, group in by_meeting(others).items():
        starts, ends = np.array([(one.start, one.end) for one in group]).T
        own = groups.get(meeting, [])
        times = np.array([(one.start, one.end) for one in own]).reshape(-1, 2)
        hit = ((times[:, :1] < ends) & (starts < times[:, 1:])).any(axis=1)
        found.update(own[index].id for index in np.flatnonzero(hit))
    return found


def assert_parts_apart(parts):
    assert not sharing_time(parts["train"], parts["test"] + parts["dev"])
    assert not sharing_time(parts["dev"], parts["test"])


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """Eight meetings of long utterances, a quarter of which start before the one before has ended."""
    folder, random, segments = tmp_path_factory.mktemp("prepared"), np.random.default_rng(0), []
    for meeting in (f"SM{number}" for number in range(8)):
        early, end = [False, *(random.random(149) < 0.25), False], 0
        for index in range(150):
            start, words = end + (-8000 if early[index] else 8000), int(random.integers(8, 25))
            end = start + words * 6000
            label = str(random.choice(CLASSES, p=[0.4, 0.25, 0.2, 0.15]))
            overlap = bool(early[index] or early[index + 1])
            text = " ".join(["word"] * words)
            segments.append(
                Segment(f"{meeting}-{index}", meeting, f"s{index % 4}", start, end, text, 0, label, overlap)
            )
    write_segments(folder / "supervisions.jsonl.gz", segments)
    official = {"train": [f"SM{number}" for number in range(6)], "dev": ["SM6"], "test": ["SM7"]}
    outside = {"SM0": "more than four speakers"}
    write_record(folder / "summary.json", 1, {"simulated": True, "official": official, "outside_paper_sets": outside})
    return folder


def draw(prepared, out, **settings):
    return make_sets(prepared, SetSettings(**{"words_per_class": 400, **settings}), out)["sets"]


@pytest.mark.parametrize("share_training", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_drawn_sets_keep_their_rules(prepared, tmp_path, seed, share_training):
    summary = draw(prepared, tmp_path, seed=seed, share_training=share_training)
    pool = [one for one in read_segments(prepared / "supervisions.jsonl.gz") if "SM0" < one.meeting < "SM6"]
    for name in DRAWN:
        parts = read_set(tmp_path / name)
        assert_parts_apart(parts)
        assert {one for part in parts.values() for one in part} <= set(pool)
        assert any(one.overlap for one in parts["test"] + parts["dev"]) == name.startswith("O")
        assert 400 <= summary[name]["dev"]["words"] < 425
        for label, hours in zip(CLASSES, TABLE_2[name], strict=True):
            wanted, own = 1600 * hours / 6, [one for one in pool if one.movement == label]
            assert wanted <= sum(len(one.words) for one in parts["test"] if one.movement == label) < wanted + 25
            natural = sum(len(one.words) for one in own if one.overlap) / sum(len(one.words) for one in own)
            overlapped = sum(len(one.words) for one in parts["test"] if one.movement == label and one.overlap)
            assert overlapped == pytest.approx(wanted * natural * name.startswith("O"), abs=25)
        if not share_training:
            barred = sharing_time(pool, parts["test"] + parts["dev"])
            assert {one.id for one in parts["train"]} == {one.id for one in pool} - barred
    official = read_set(tmp_path / "official")
    assert [len(official[part]) for part in PARTS] == [900, 150, 150]


def test_shared_training_is_one_file_and_the_tests_reuse_pieces(prepared, tmp_path):
    draw(prepared, tmp_path, share_training=True)
    assert len({(tmp_path / name / "train.jsonl.gz").read_bytes() for name in DRAWN}) == 1
    clean = {one for one in read_set(tmp_path / "OE")["test"] if not one.overlap}
    assert clean and clean <= set(read_set(tmp_path / "NE")["test"])


def test_a_set_follows_its_seed_and_not_the_other_sets(prepared, tmp_path):
    def files(name, **settings):
        draw(prepared, tmp_path / name, **settings)
        return [(tmp_path / name / "OE" / f"{part}.jsonl.gz").read_bytes() for part in PARTS]

    assert files("alone", names=["OE"]) == files("all") != files("reseeded", seed=1)


def test_a_scarce_class_shrinks_every_class_and_says_so(prepared, tmp_path):
    drawn = draw(prepared, tmp_path, names=["NE"], words_per_class=5000, dev_words=100)["NE"]
    words = [drawn["test"]["words_by_class"][label] for label in CLASSES]
    assert max(words) - min(words) < 25 and drawn["train"]["overlap_share_by_class"]["stand_H+"] == 1
    assert drawn["notes"] == [
        f"stand_H+ has {words[3]:,} words of the 5,000 words wanted; took the same smaller amount from every class"
    ]


def test_impossible_sets_are_refused(prepared, tmp_path):
    with pytest.raises(InputError, match="too little for training"):
        draw(prepared, tmp_path, names=["OE"], dev_words=10**6)
    seated = [one for one in read_segments(prepared / "supervisions.jsonl.gz") if one.movement != "stand_H+"]
    write_segments(tmp_path / "supervisions.jsonl.gz", seated)
    summary = read_record(prepared / "summary.json", 1)
    summary["official"]["test"] = []
    write_record(tmp_path / "summary.json", 1, summary)
    with pytest.raises(InputError, match=r"no stand_H\+ speech"):
        draw(tmp_path, tmp_path / "out", names=["NE"])
    draw(tmp_path, tmp_path / "out", names=["official"])
    assert read_set(tmp_path / "out/official")["test"] == [], "an empty part is an error only when it is needed"


@pytest.mark.slow
def test_the_real_annotations_give_the_papers_sets(real_data, tmp_path):
    script = Path(__file__).parents[2] / "local/make_ami_sets.py"
    command = [sys.executable, script, real_data / "ami_public_manual_1.6.2.zip", tmp_path]
    assert "Edinburgh" in subprocess.run(command, capture_output=True, text=True, check=True).stdout

    # Counted from the same annotations by a separate program, before any meeting was dropped.
    corpus = read_record(tmp_path / "corpus.json", 1)
    for key, hours in (("hours_by_class", [34.4, 12.1, 7.8, 2.7]), ("hours_not_overlapped", [12.8, 5.0, 4.8, 1.53])):
        assert [corpus[key][label] for label in CLASSES] == pytest.approx(hours, rel=0.05)
    assert list(corpus["dropped_meetings"]) == ["IS1003b", "IS1007d"]
    assert corpus["faults"]["agent letter is not the headset number"]["meetings"] == ["EN2002c", "EN2003a"]
    assert corpus["faults"]["empty words file"]["meetings"] == ["EN2002c", "EN2003a", "EN2009b", "EN2009c", "IN1001"]

    five_speakers = {"EN2001a", "EN2001d", "EN2001e"}
    for name in DRAWN:
        parts = read_set(tmp_path / name)
        assert_parts_apart(parts)
        assert not five_speakers & {one.meeting for one in parts["train"]}
        assert any(one.overlap for one in parts["test"] + parts["dev"]) == name.startswith("O")
        for label, wanted in zip(CLASSES, TABLE_2[name], strict=True):
            own = [one for one in parts["test"] if one.movement == label]
            assert sum(one.seconds for one in own) / 3600 == pytest.approx(wanted, abs=0.01)
            natural = 1 - corpus["hours_not_overlapped"][label] / corpus["hours_by_class"][label]
            overlapped = sum(one.seconds for one in own if one.overlap) / 3600 / wanted
            assert overlapped == pytest.approx(natural * name.startswith("O"), abs=0.04)
    official = read_set(tmp_path / "official")
    assert [len(by_meeting(official[part])) for part in PARTS] == [134, 18, 16]
    assert five_speakers <= by_meeting(official["train"]).keys()
    assert {one.headset for one in official["test"] if one.meeting == "EN2002c"} == {1, 2, 3}
