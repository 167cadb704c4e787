"""What Lhotse's own recipes and operations write, from miniature corpora in the real ones' layouts."""

import json

import numpy as np
import pytest
from lhotse import CutSet, Recording, SupervisionSegment, recipes
from lhotse.recipes import chime6, dipco
from own_corpora import audio, headset_files, noise, read

from farfield.audio.reader import open_columns
from farfield.corpus.manifests import read_recordings, read_segments, write_manifest
from farfield.corpus.own.checks import read_corpus
from farfield.corpus.own.importer import ImportSettings, import_corpus
from farfield.corpus.own.validate import validate_corpus
from farfield.errors import InputError


def dump(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


def imported(folder, **settings):
    import_corpus(folder, ImportSettings(**settings), out := folder.with_name("out"))
    return read_segments(out / "supervisions.jsonl.gz"), read_recordings(out / "array.jsonl.gz")


def write_textgrid(path, tiers):
    from textgrid import IntervalTier, TextGrid

    grid = TextGrid(maxTime=4)
    for name, (start, end, text) in tiers.items():
        grid.append(tier := IntervalTier(name, 0, 4))
        tier.add(start, end, text)
    path.parent.mkdir(parents=True, exist_ok=True)
    grid.write(str(path))


def test_chime6_beside_musan_as_icefall_keeps_them(tmp_path, monkeypatch):
    sessions = {"train": ["S03"], "dev": ["S02"], "eval": ["S01"]}
    monkeypatch.setattr(chime6, "DATASET_PARTS", sessions)
    said = [("P01", 0.5, 2, "Yes, [laughs] go on."), ("P02", 1.5, 3, "[noise]"), ("P02", 3, 3.5, "No")]
    for part, (session,) in sessions.items():
        for name in (f"U0{array}.CH{channel}" for array in (1, 2) for channel in (1, 2)):
            audio(tmp_path / f"chime6/audio/{part}/{session}_{name}.wav")
        for speaker in ("P01", "P02"):
            audio(tmp_path / f"chime6/audio/{part}/{session}_{speaker}.wav", 2)
        turns = [
            {"speaker": who, "start_time": f"0:00:{start:05.2f}", "end_time": f"0:00:{end:05.2f}", "words": words}
            for who, start, end, words in said
        ]
        dump(tmp_path / f"chime6/transcriptions/{part}/{session}.json", [one | {"ref": "U02"} for one in turns])
    out = tmp_path / "data/manifests"
    for mic, reference in (("mdm", False), ("mdm", True), ("ihm", False)):
        recipes.prepare_chime6(tmp_path / "chime6", out, mic=mic, use_reference_array=reference)
    for kind in ("music", "noise", "speech"):
        audio(tmp_path / f"musan/{kind}/free/{kind}-0.wav")
    (tmp_path / "musan/music/free/ANNOTATIONS").write_text("music-0 pop N someone\n")
    recipes.prepare_musan(tmp_path / "musan", out)

    segments, arrays = imported(out)
    assert [(one.text, one.overlap) for one in segments] == [("yes go on", False), ("no", False)] * 3
    assert [len(one.channels) for one in arrays.values()] == [4] * 3
    corpus = read(out)
    assert [corpus.parts[f"S0{number}-0"] for number in (1, 2, 3)] == ["test", "dev", "train"]
    assert headset_files(corpus)[:2] == [("S01_P01", 0), ("S01_P02", 0)]
    assert str(findings := validate_corpus(out)).endswith("No problems.")
    assert all(any(path.name in line for line in findings.ignored) for path in out.glob("musan*"))


def test_dipco(tmp_path, monkeypatch):
    monkeypatch.setattr(dipco, "DATASET_PARTS", sessions := {"dev": ["S02"], "eval": ["S01"]})
    for part, (session,) in sessions.items():
        for name in ("P01", *(f"U0{array}.CH{channel}" for array in range(1, 6) for channel in range(1, 8))):
            audio(tmp_path / f"dipco/audio/{part}/{session}_{name}.wav", seconds=1)
        turn = {"speaker_id": "P01", "words": "[laugh] Well [unintelligible]", "gender": "f", "mother_tongue": ""}
        times = {"start_time": {"close-talk": "00:00:00.10"}, "end_time": {"close-talk": "00:00:00.90"}}
        dump(tmp_path / f"dipco/transcriptions/{part}/{session}.json", [turn | times | {"nativeness": "native"}])
    for mic in ("mdm", "ihm"):
        recipes.prepare_dipco(tmp_path / "dipco", tmp_path / "manifests", mic)
    segments, arrays = imported(tmp_path / "manifests", headsets=True)
    assert [one.text for one in segments] == ["well"] * 2 and arrays["S01"].channels == list(range(35))


def test_alimeeting_and_aishell4(tmp_path):
    pytest.importorskip("textgrid")
    turn = (0.5, 2, "<sil>你好<%>\uff0c开会")
    for part, meeting in (("Train", "R1_M1"), ("Eval", "R1_M11"), ("Test", "R2_M3")):
        for mic, name, channels, start in (("far", meeting, 8, 0.5), ("near", f"{meeting}_F_SPK0093", 1, 0.6)):
            audio(tmp_path / f"ali/{part}_Ali_{mic}/audio_dir/{name}.wav", channels)
            write_textgrid(
                tmp_path / f"ali/{part}_Ali_{mic}/textgrid_dir/{name}.TextGrid", {"F_SPK0093": (start, *turn[1:])}
            )
    for mic in ("far", "near", "sdm"):
        recipes.prepare_ali_meeting(tmp_path / "ali", tmp_path / "alimeeting", mic)
    corpus = read(tmp_path / "alimeeting")
    assert list(corpus.parts.values()) == ["train", "dev", "test"] and not corpus.left_out
    assert headset_files(corpus)[1] == ("R1_M11_F_SPK0093", 0)
    for part in ("train_L", "train_M", "train_S", "test"):
        audio(tmp_path / f"corpus/{part}/wav/{part}1.flac", 8)
        write_textgrid(tmp_path / f"corpus/{part}/TextGrid/{part}1.TextGrid", {"001-M": turn})
    recipes.prepare_aishell4(tmp_path / "corpus", tmp_path / "aishell4")
    assert sorted(read(tmp_path / "aishell4").parts.values()) == ["test", "train", "train", "train"]
    for name in ("alimeeting", "aishell4"):
        assert {one.text for one in imported(tmp_path / name, text="characters")[0]} == {"你 好 开 会"}


def test_notsofar_has_headsets_for_each_of_its_arrays(tmp_path):
    prepare_notsofar1 = pytest.importorskip("lhotse.recipes.notsofar1").prepare_notsofar1
    turns = [
        {
            "speaker_id": who,
            "start_time": start,
            "end_time": start + 1,
            "text": "Hi <PName>Bo</PName> <ST/>",
            "word_timing": [],
        }
        for who, start in (("Ann", 0.5), ("Bob", 2))
    ]
    for name, devices in (("MTG_1", ("CT_21", "CT_22")), ("MTG_12", ("CT_22", "CT_20"))):
        meeting = tmp_path / f"benchmark-datasets/eval_set/240629.1_eval_small_with_GT/MTG/{name}"
        dump(meeting / "gt_transcription.json", turns)
        dump(
            meeting / "gt_meeting_metadata.json", {"ParticipantAliasToCtDevice": {"Ann": devices[0], "Bob": devices[1]}}
        )
        for file in (
            *(f"mc_{array}/ch{n}" for array in ("plaza_0", "rockfall_1") for n in range(3)),
            "sc_meetup_0/ch0",
        ):
            audio(meeting / f"{file}.wav")
        for device in devices:
            audio(meeting / f"close_talk/{device}.wav")
    try:
        for mic in ("mdm", "sdm", "ihm"):
            prepare_notsofar1(tmp_path, tmp_path / "manifests", mic=mic)
    except TypeError:
        pytest.skip("this Lhotse's recipe has no headsets")
    corpus = read(tmp_path / "manifests")
    assert len(corpus.arrays) == 4 and set(corpus.parts.values()) == {"test"} and not corpus.left_out
    assert [name for name, _ in headset_files(corpus)] == ["CT_22", "CT_20"] * 2 + ["CT_21", "CT_22"] * 2
    assert {one.text for one in imported(tmp_path / "manifests")[0]} == {"hi bo"}


def spoken(path, channels=1):
    cut = Recording.from_file(noise(path, channels)).to_cut()
    cut.supervisions = [SupervisionSegment(f"{cut.id}-0", cut.id, 0.5, 1, cut.channel, "yes", speaker="ann")]
    return cut


@pytest.mark.parametrize(
    ("change", "ending"),
    [
        (lambda cut, other: cut.perturb_speed(0.9).perturb_volume(2), "jsonl.gz"),
        (lambda cut, other: cut.reverb_rir(other.recording), "json"),
        (lambda cut, other: cut.mix(other.drop_supervisions(), offset_other_by=0.25, snr=10).pad(3), "json.gz"),
        (lambda cut, other: other.append(cut), "yaml"),
        (lambda cut, other: cut.truncate(offset=0.25), "jsonl"),
    ],
)
def test_cuts_sound_as_lhotse_loads_them(tmp_path, change, ending):
    cut = change(spoken(tmp_path / "a.wav"), spoken(tmp_path / "b.wav"))
    (folder := tmp_path / "manifests").mkdir()
    CutSet.from_cuts([cut]).to_file(folder / f"cuts_test.{ending}")
    segments, arrays = imported(folder)
    for one, given in zip(segments, cut.supervisions, strict=True):
        ours = open_columns(arrays[one.meeting].locations).read(one.start, one.end)
        first = round(given.start * 16_000)
        assert abs(one.seconds - given.duration) < 1e-4
        np.testing.assert_allclose(ours, cut.load_audio()[:, first : first + ours.shape[1]], atol=1e-4)


def test_chosen_channels_are_kept_apart_by_both_readers(tmp_path):
    cut = spoken(tmp_path / "a.wav", 4)
    write_manifest(tmp_path / "in/recordings.jsonl.gz", [cut.recording.to_dict() | {"channel_ids": [1, 3]}])
    write_manifest(tmp_path / "in/supervisions.jsonl.gz", [cut.supervisions[0].to_dict() | {"note": "added"}])
    write_manifest(tmp_path / "cuts/cuts.jsonl.gz", [cut.to_dict() | {"channel": [1, 3]}])
    found = (
        imported(tmp_path / "in")[1],
        read(tmp_path / "cuts").arrays,
        read_recordings(tmp_path / "in/recordings.jsonl.gz"),
    )
    for (recording,) in (one.values() for one in found):
        np.testing.assert_array_equal(open_columns(recording.locations).read(), cut.load_audio()[[1, 3]])
    write_manifest(tmp_path / "fast.jsonl.gz", [cut.recording.perturb_speed(1.1).to_dict()])
    with pytest.raises(InputError, match=r"fast\.jsonl\.gz:1: .* is not plain files"):
        read_recordings(tmp_path / "fast.jsonl.gz")


@pytest.mark.parametrize(("kind", "cause"), [("command", "is a command"), ("url", "nothing is fetched")])
def test_a_source_inside_a_transform_is_not_run(tmp_path, kind, cause):
    cut = spoken(tmp_path / "a.wav").reverb_rir(spoken(tmp_path / "b.wav").recording).to_dict()
    cut["recording"]["transforms"][0]["kwargs"]["rir"]["sources"][0] |= {
        "type": kind,
        "source": f"touch {tmp_path}/ran",
    }
    write_manifest(tmp_path / "cuts.jsonl.gz", [cut])
    (problem,) = read_corpus(tmp_path).problems
    assert "cuts.jsonl.gz:1: " in problem and cause in problem and not (tmp_path / "ran").exists()
