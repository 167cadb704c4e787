"""Reading Kaldi folders, STM files and Lhotse manifests."""

import json
import subprocess
import sys
import unicodedata
from dataclasses import replace
from itertools import chain

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from own_corpora import audio, headset_files, read, write
from small_ami import write_corpus

from farfield.corpus.manifests import PARTS, Segment, read_recordings, read_segments
from farfield.corpus.own.checks import read_corpus
from farfield.corpus.own.importer import ImportSettings, import_corpus
from farfield.corpus.own.split import partition
from farfield.corpus.own.survey import describe
from farfield.corpus.own.validate import validate_corpus
from farfield.corpus.sets import SetSettings, make_sets
from farfield.errors import InputError
from farfield.export.kaldi import write_kaldi
from farfield.export.lhotse import write_lhotse
from farfield.export.material import export
from farfield.frontend.rttm import read_rttm
from farfield.settings import RECIPE_DIR

KALDI = {
    "wav.scp": "m1 a take.wav\nm2 b.wav",
    "segments": "u1 m1 0.5 2\nu2 m1 1.5 3.5\nu3 m2 1 -1",
    "text": "u1 Größe, bitte.\nu2 да\nu3",
    "utt2spk": "u1 ann\nu2 bob\nu3 ann",
    "utt2class": "u1 près",
}


@pytest.fixture
def kaldi(tmp_path):
    audio(tmp_path / "a take.wav", 4)
    audio(tmp_path / "b.wav", 2, rate=8000)
    return write(tmp_path, KALDI)


def test_a_kaldi_folder(kaldi):
    corpus = read(kaldi)
    assert corpus.segments == [
        Segment("u1", "m1", "ann", 8000, 32000, "Größe, bitte.", 0, "près", True, 0.3333, pooled=True),
        Segment("u2", "m1", "bob", 24000, 56000, "да", overlap=True, overlap_share=0.25, pooled=True),
        Segment("u3", "m2", "ann", 16000, 64000, "", pooled=True),
    ]
    assert [one.channels for one in corpus.arrays.values()] == [[0, 1, 2, 3], [0, 1]]
    assert not describe(corpus).has_headsets


@pytest.mark.parametrize("write_export", [write_kaldi, write_lhotse])
@pytest.mark.parametrize(("speakers", "pooled"), [("auto", True), ("corpus", True), ("recording", False)])
def test_the_scope_of_speakers_is_chosen_and_travels_with_an_export(kaldi, write_export, speakers, pooled):
    import_corpus(kaldi, ImportSettings(speakers=speakers), prepared := kaldi / "work/prepared")
    assert {one.pooled for one in read_segments(prepared / "supervisions.jsonl.gz")} == {pooled}
    export(write_export, prepared, kaldi / "work/out")
    assert {one.pooled for one in read(kaldi / "work/out").segments} == {pooled}


def test_whole_recordings_in_parts_with_a_file_a_channel_and_headsets(tmp_path):
    for part, name in (("train", "a"), ("Eval", "b")):
        for stem, channels in (("1", 1), ("2", 2), ("h", 1)):
            audio(tmp_path / f"audio/{name}{stem}.wav", channels)
        files = {
            "wav.scp": f"{name} sox -M x y -t wav - |",
            "array.scp": f"{name} 2 audio/{name}2.wav\n{name} 1 audio/{name}1.wav",
            "headset.scp": f"{name} ann audio/{name}h.wav",
            "text": f"{name} yes",
            "utt2spk": f"{name} ann",
        }
        write(tmp_path / "data" / part, files)
    corpus = read(tmp_path / "data")
    assert corpus.parts == {"a": "train", "b": "test"} and describe(corpus).has_headsets
    assert [(one.path.name, one.channels) for one in corpus.arrays["b"].sources] == [("b1.wav", (0,)), ("b2.wav", (1,))]
    assert [(one.start, one.end) for one in corpus.segments] == [(0, 64000)] * 2


def test_the_validator_lists_every_problem_and_runs_no_command(kaldi):
    (kaldi / "noise.wav").write_text("not audio")
    write(
        kaldi,
        {
            "wav.scp": f"m1 a take.wav\nm2 touch {kaldi}/ran |\nm3 gone.wav\nm4 noise.wav\n../m5 b.wav",
            "segments": "u1 m1 2 1\nu2 m1 1s5 3\nu3 m9 0 1\nu4 m1 3 9\nu5 m1 1\nu6 ../m5 0 1\nu7 m1 0 1",
            "text": "u1 a\nu2 b\nu3 c\nu4 d\nu5 e\nu6 f\nu1 again\nu8 h",
            "utt2spk": "u1 a\nu2 a\nu3 a\nu4 a\nu5 a\nu8 a",
            "utt2class": "u4 all",
            "array.yaml": "positions: [[0, 0, 0]]",
        },
    )
    expected = {
        "wav.scp:2": "is a command",
        "wav.scp:3": "no such file 'gone.wav'",
        "wav.scp:4": "not readable as audio",
        "segments:1": "a later end",
        "segments:2": "the start is '1s5'",
        "segments:3": "m9 is not in",
        "segments:4": "m1 lasts 4.00 s",
        "segments:5": "expected 'utterance recording start end [channel]'",
        "segments:6": "fit to name a folder",
        "segments:7": "u7 is not in",
        "text:6": "u6 is not in",
        "text:7": "u1 is listed twice",
        "text:8": "u8 is not in",
        "utt2class:1": "'all' is kept for the total",
        "array.yaml": "has 1 positions",
    }
    done = subprocess.run(
        [sys.executable, RECIPE_DIR / "utils/validate_corpus.py", kaldi], text=True, capture_output=True
    )
    found = dict(line.removeprefix(f"{kaldi}/").split(": ", 1) for line in done.stdout.splitlines() if line[0] == "/")
    assert done.returncode == 1 and found.keys() == expected.keys()
    assert all(cause in found[place] for place, cause in expected.items()), found
    with pytest.raises(InputError, match=r"and 4 more problems; utils/validate_corpus\.py"):
        import_corpus(kaldi, ImportSettings(), kaldi / "out")
    assert not (kaldi / "ran").exists()


def test_the_validator_reads_audio_through_and_knows_amis_layout(kaldi, tmp_path_factory):
    soundfile.write(kaldi / "b.wav", np.r_[np.zeros(60_000), np.nan], 16_000, "FLOAT")
    assert validate_corpus(kaldi)[0] == []
    assert "b.wav: channel 1 holds nan" in validate_corpus(kaldi, read_audio=True)[0][0]
    ami = write_corpus(tmp_path_factory.mktemp("ami"))
    (ami / "IS1000a/audio/IS1000a.Array1-03.wav").unlink()
    assert validate_corpus(ami)[0] == [f"{ami}/IS1000a: lacks Array1-03"]
    with pytest.raises(InputError, match="no corpus found"):
        validate_corpus(ami / "IS1000a")


def test_stm_files_and_the_names_of_their_audio(tmp_path):
    for name in ("m_1.wav", "m_1_2.flac", "m2/ch0.wav", "m2/ch1.wav", "m3.CH2.wav", "m3.CH10.wav", "m3.headset-b.wav"):
        audio(tmp_path / "audio" / name)
    lines = [
        ';; LABEL "far" "Far" "Far from the array"',
        "m_1 A a 0 1 <unk> one (uh) { two / to }",
        "m_1 A a 1 2 <far> { @ / a } three",
        "m_1 A a 2 3 <o,f0,male> IGNORE_TIME_SEGMENT_IN_SCORING",
        "m_1_2 A a 0 1 four",
        "m2 A a 0 1 five",
        "m2 A inter_segment_gap 1 2",
    ]
    corpus = read(write(tmp_path, {"a.stm": "\n".join(lines), "test.STM": "m3 1 b 0 1 <o,f0> six"}))
    assert [(one.text, one.movement) for one in corpus.segments] == [
        ("five", "unlabelled"),
        ("six", "o,f0"),
        ("<unk> one uh two", "unlabelled"),
        ("three", "far"),
        ("four", "unlabelled"),
    ]
    assert {name: one.channels for name, one in corpus.arrays.items()} == {
        "m2": [0, 1],
        "m3": [1, 9],
        "m_1": [0],
        "m_1_2": [0],
    }
    assert list(corpus.parts.values()) == ["test"] and list(corpus.headsets) == ["m3"]
    audio(tmp_path / "m2.wav")
    write(tmp_path, {"b.stm": "m4 1 a 0 1 x\a\nm4 1 a"})
    causes = [
        "b.stm:2: expected 'recording",
        "could be the audio of m2",
        "b.stm:1: there is no m4.wav",
        "control character",
    ]
    assert all(cause in problem for cause, problem in zip(causes, read_corpus(tmp_path).problems, strict=True))


@pytest.fixture
def manifests(tmp_path):
    """Has Lhotse write a pair of manifests. `recordings` gives each id's files by their numbers of channels."""
    from lhotse import AudioSource, Recording, RecordingSet, SupervisionSegment, SupervisionSet

    def save(name, part, recordings, spoken, **fields):
        made = []
        for meeting, widths in recordings.items():
            starts = np.cumsum([0, *widths]).tolist()
            paths = [
                audio(tmp_path / f"wav/{name}-{meeting}-{i}.wav", width, rate=48_000) for i, width in enumerate(widths)
            ]
            sources = [AudioSource("file", list(range(*starts[i : i + 2])), str(path)) for i, path in enumerate(paths)]
            made.append(Recording(meeting, sources, 48_000, 192_000, 4.0, **fields))
        segments = [
            SupervisionSegment(f"{meeting}-{speaker}", meeting, i + 0.5, 1.5, channel, "你好", speaker=speaker)
            for i, (meeting, speaker, channel) in enumerate(spoken)
        ]
        pair = RecordingSet.from_recordings(made), SupervisionSet.from_segments(segments)
        for manifest, content in zip(pair, ("recordings", "supervisions"), strict=True):
            manifest.to_file(tmp_path / f"{name}_{content}_{part}.jsonl.gz")
        return pair

    return save


def test_manifests_as_for_libricss_and_as_cuts(manifests, tmp_path):
    from lhotse import CutSet

    manifests("libricss-ihm", "all", {"0L": [8]}, [("0L", "a", 5), ("0L", "b", 2)])
    assert not read(tmp_path).arrays and headset_files(read(tmp_path)) == [
        ("libricss-ihm-0L-0", 5),
        ("libricss-ihm-0L-0", 2),
    ]
    manifests("libricss-sdm", "all", {"0L": [7]}, [("0L", "a", 0), ("0L", "b", 0)], channel_ids=[0])
    assert read(tmp_path).arrays["0L"].channels == [0]
    pair = manifests("libricss-mdm", "all", {"0L": [7]}, [("0L", "a", list(range(7))), ("0L", "b", list(range(7)))])
    cuts = CutSet.from_manifests(*pair).trim_to_supervisions(keep_all_channels=True)
    cuts.to_file(write(tmp_path / "cuts", {}) / "cuts.jsonl.gz")
    assert read(tmp_path / "cuts").segments == [replace(one, headset=0) for one in read(tmp_path).segments]
    assert len(read(tmp_path / "cuts").arrays["0L"].channels) == 7


def test_faulty_manifests_are_named_by_line(tmp_path):
    size = {"sampling_rate": 16_000, "num_samples": 16_000, "duration": 1}
    recordings = [{"id": "m", "sources": [{"type": "command", "channels": [0], "source": "true"}], **size}, {"id": "n"}]
    good = {"id": "u", "recording_id": "other", "start": 0, "duration": 1, "text": "a"}
    changed = [good | change for change in ({"text": None}, {"start": "x"}, {"id": "v", "recording_id": "m"})]
    lines = [json.dumps(good), "{", "[]", *map(json.dumps, changed)]
    write(
        tmp_path, {"recordings.jsonl": "\n".join(map(json.dumps, recordings)), "supervisions.jsonl": "\n".join(lines)}
    )
    causes = [
        "supervisions.jsonl:2: not JSON",
        "supervisions.jsonl:3: not one of Lhotse's supervisions",
        "supervisions.jsonl:4: text",
        "supervisions.jsonl:5: start",
        "recordings.jsonl:2: not one of Lhotse's recordings; it lacks 'sources'",
        "recordings.jsonl:1: is a command",
        "supervisions.jsonl:1: recording other is in no",
    ]
    assert all(cause in problem for cause, problem in zip(causes, read_corpus(tmp_path).problems, strict=True))


@pytest.mark.parametrize(
    ("meetings", "speaker_of", "way", "apart"),
    [
        (12, lambda meeting, turn: f"{meeting // 2}-{turn % 3}", "meeting and speaker", "speaker"),
        (12, lambda meeting, turn: str(turn % 3), "meeting", "meeting"),
        (1, lambda meeting, turn: str(turn % 5), "speaker", "speaker"),
        (2, lambda meeting, turn: "one", "segment", "id"),
    ],
)
def test_a_corpus_without_parts_is_split_as_strictly_as_it_allows(meetings, speaker_of, way, apart):
    segments = [
        Segment(f"{m}-{t}", f"m{m}", speaker_of(m, t), 9 * t, 9 * t + 8, "a")
        for m in range(meetings)
        for t in range(30)
    ]
    parts, (note,) = partition(segments, {}, "auto")
    assert note.endswith(f"by {way}") and sorted(chain(*parts.values())) == sorted(one.id for one in segments)
    assert all(0.05 <= len(parts[part]) / len(segments) <= 0.35 for part in ("dev", "test"))
    groups = [{getattr(one, apart) for one in segments if one.id in parts[part]} for part in PARTS]
    assert sum(map(len, groups)) == len(set().union(*groups))
    assert partition(segments, dict.fromkeys(parts["test"], "test"), "auto")[0]["test"] == parts["test"]
    assert len(partition(segments, {}, "test")[0]["test"]) == len(segments)


def test_sets_of_own_classes_and_an_export_that_kaldi_can_sort(tmp_path):
    audio(tmp_path / "in/m.wav", seconds=62)
    speakers = ("a", "a-b", "a+")
    files = {
        "wav.scp": "m m.wav",
        "segments": "\n".join(f"u{i} m {i} {i + 1.25}" for i in range(60)),
        "text": "\n".join(f"u{i} word" for i in range(60)),
        "utt2spk": "\n".join(f"u{i} {speakers[i % 3]}" for i in range(60)),
        "utt2class": "\n".join(f"u{i} {'near' if i % 4 else 'far'}" for i in range(60)),
    }
    import_corpus(write(tmp_path / "in", files), ImportSettings(split="segment"), prepared := tmp_path / "prepared")
    sets = make_sets(prepared, SetSettings(names=("OE", "OR", "official"), words_per_class=4), tmp_path / "sets")[
        "sets"
    ]
    assert [sets[name]["test"]["words_by_class"] for name in ("OE", "OR")] == [
        {"far": 4, "near": 4},
        {"far": 2, "near": 6},
    ]
    train, *held_out = (read_segments(tmp_path / f"sets/official/{part}.jsonl.gz") for part in PARTS)
    assert train and not any(a.start < b.end and b.start < a.end for a in train for b in chain(*held_out))

    export(write_kaldi, prepared, tmp_path / "out")
    pairs = [line.split() for line in (tmp_path / "out/utt2spk").read_text().splitlines()]
    assert pairs == sorted(pairs) == sorted(pairs, key=lambda pair: pair[::-1])
    assert not (tmp_path / "out/array.yaml").exists(), "AMI's circle is not assumed"
    assert read(tmp_path / "out").arrays == read_recordings(prepared / "array.jsonl.gz")


NAMES = st.text("abZé€中_-.+=", min_size=1, max_size=4)
WORDS = st.lists(
    st.sampled_from(["yes", "größe", "да", "中文", "=1+1", "<script>", "#", "a/b", "|", "e\u0301"]), max_size=4
)
# Speaker, start and length in hundredths of a second, class and words.
TURNS = st.lists(
    st.tuples(NAMES, st.integers(0, 200), st.integers(1, 200), NAMES.map("c{}".format), WORDS),
    min_size=1,
    max_size=6,
    unique_by=lambda t: t[:3],
)


def saved(draw, rows):
    """Rows of fields as an editor or a script might leave them."""
    gap, end = draw(st.sampled_from([" ", "\t", "  \t"])), draw(st.sampled_from(["\n", "\r\n", " \r\n\r\n", "\r"]))
    lines = [gap.join(map(str, row)) for row in draw(st.permutations(rows))]
    return draw(st.sampled_from(["", "\ufeff", "\n\t"])) + end.join(lines) + draw(st.sampled_from(["", end]))


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("properties")
    return {kind: audio(root / kind / name).parent for kind, name in (("kaldi", "é  1.wav"), ("stm", "m.wav"))}


@given(TURNS, st.data())
def test_however_files_are_saved_they_give_the_turns_that_were_written(folders, turns, data):
    spans = [(start / 100, (start + length) / 100) for _, start, length, _, _ in turns]
    rows = list(zip(range(len(turns)), turns, spans, strict=True))
    tables = {
        "wav.scp": [("m", "é  1.wav")],
        "segments": [(f"u{i}", "m", *span) for i, _, span in rows],
        "text": [(f"u{i}", *turn[4]) for i, turn, _ in rows],
        "utt2spk": [(f"u{i}", turn[0]) for i, turn, _ in rows],
        "utt2class": [(f"u{i}", turn[3]) for i, turn, _ in rows],
    }
    stm = [("m", 1, turn[0], *span, f"<{turn[3]}>", *turn[4]) for _, turn, span in rows]
    rttm = [
        ("SPEAKER", "m", 1, start / 100, length / 100, "<NA>", "<NA>", who, "<NA>") for who, start, length, *_ in turns
    ]
    write(folders["kaldi"], {name: saved(data.draw, table) for name, table in tables.items()})
    write(folders["stm"], {"m.stm": saved(data.draw, stm), "m.rttm": saved(data.draw, rttm)})

    def overlapped(who, start, length):
        return any(other != who and at < start + length and start < at + span for other, at, span, *_ in turns)

    expected = sorted(
        (
            who,
            160 * start,
            160 * (start + length),
            label,
            unicodedata.normalize("NFC", " ".join(words)),
            overlapped(who, start, length),
        )
        for who, start, length, label, words in turns
    )
    for folder in folders.values():
        assert (
            sorted((s.speaker, s.start, s.end, s.movement, s.text, s.overlap) for s in read(folder).segments)
            == expected
        )
    assert sorted((s.speaker, s.start, s.end) for s in read_rttm(folders["stm"] / "m.rttm")["m"]) == [
        e[:3] for e in expected
    ]


FIELDS = st.sampled_from(
    ["m", "u1", "SPEAKER", "1", "-1", "0", "2.5", "nan", "1e999", "<NA>", "<a>", "|", "\0", "/", "all", "x" * 300]
)
JUNK = st.lists(st.lists(FIELDS | st.text(max_size=3), max_size=9).map(" ".join), max_size=4).map("\n".join)


@pytest.mark.parametrize("name", [*KALDI, "array.scp", "headset.scp", "utt2overlap", "m.stm", "m.rttm"])
@given(junk=JUNK)
def test_any_text_is_read_or_refused_by_name(folders, name, junk):
    base = {"wav.scp": "m é  1.wav", "segments": "u1 m 0 1", "text": "u1 a", "utt2spk": "u1 a"}
    folder = folders["stm"] if name[0] == "m" else write(folders["kaldi"], base | {"utt2class": ""})
    write(folder, {name: junk})
    try:
        problems = read_rttm(folder / name) and [] if name == "m.rttm" else read_corpus(folder).problems
    except InputError as error:
        problems = [str(error)]
    finally:
        (folder / name).unlink()
    assert all(problem.startswith(str(folder)) for problem in problems)
