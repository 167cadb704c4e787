import re
import subprocess
import sys
import tracemalloc
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest
import soundfile
from array_scenes import DELAYS, RATE, delayed, snr, talker, with_noise, write_channels

from farfield import Enhancer
from farfield.audio.geometry import load_array
from farfield.audio.signal import Signal
from farfield.corpus.manifests import Recording, Segment, Source, write_recordings, write_segments
from farfield.errors import InputError
from farfield.frontend.block import Block, SegmentBlock
from farfield.frontend.chain import Frontend, load_frontend
from farfield.frontend.enhance import enhance_meeting, enhance_samples, enhance_segments
from farfield.frontend.enhanced import EnhancedAudio, read_delays
from farfield.frontend.rttm import read_rttm, read_turns
from farfield.frontend.run import FrontendRun
from farfield.jobs import threads
from farfield.settings import RECIPE_DIR

CLEAN = delayed(talker(1.5), DELAYS)
SAMPLES = with_noise(CLEAN, 15)
TURNS = [Segment(name, "m", name, 4000 * k, 4000 * k + 6000, "", headset=k) for k, name in enumerate("abcd")]
LINE = "SPEAKER {} 1 {} 0.5 <NA> <NA> {} <NA> <NA>\n"


class Double(Block):
    gives = "streams"
    calls: ClassVar[list] = []

    def process(self, audio, context):
        self.calls.append(context.positions)
        for chunk in audio.chunks(5000):
            yield 2 * chunk


class Broken(Block):
    fault: str

    def process(self, audio, context):
        yield {"samples for": audio.read()[0, 1:], "not finite": audio.read()[0] * np.nan, "shape": audio.read()}[
            self.fault
        ]


class Unreliable(SegmentBlock):
    def process_segment(self, audio, segment, context):
        samples = audio.read(segment.start, segment.end)[0]
        if segment.id == "a":
            raise RuntimeError("singular matrix")
        return {"b": samples * np.nan, "c": samples[1:], "d": samples * 50}[segment.id]


def chain(*blocks, **fields):
    return Frontend(name="test", blocks=blocks, **fields)


@pytest.fixture
def recording(tmp_path):
    paths = write_channels(tmp_path, SAMPLES, subtype="FLOAT")
    return Recording("m", tuple(Source(path, (row,)) for row, path in enumerate(paths)), RATE, SAMPLES.shape[1])


def stored(frontend, recording, folder, wanted=TURNS):
    (folder / "temporary").mkdir()
    enhance_meeting(frontend, recording, TURNS, wanted, None, "cpu", folder / "temporary")
    return (folder / "temporary").rename(folder / "out")


def command(*arguments, cwd):
    return subprocess.run([sys.executable, *map(str, arguments)], cwd=cwd, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("name", "declared"),
    [
        ("ihm", (1, [], 1, False, False)),
        ("sdm", (1, [0], 1, False, False)),
        ("concat4", (4, [0, 2, 4, 6], 4, False, False)),
        ("ds2", (2, [0, 4], 1, True, False)),
        ("ds8", (None, None, 1, True, False)),
        ("gss", (None, None, 1, True, True)),
    ],
)
def test_a_front_end_declares_itself_and_its_dump_loads_again(name, declared):
    found = load_frontend(name)
    assert (found.microphones, found.array_channels, found.streams, found.copies_audio, found.per_segment) == declared
    assert Frontend.model_validate_json(found.model_dump_json()) == found
    assert found.input_files() == []


def test_the_dump_holds_every_setting():
    assert chain("mvdr").model_dump_json() == chain({"mvdr": {"n_best": 4}}).model_dump_json()
    assert chain("mvdr").model_dump_json() != chain({"mvdr": {"n_best": 3}}).model_dump_json()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("blocks: [delay_and_summ]", "did you mean 'delay_and_sum'"),
        ("blocks: [{mvdr: {nbest: 2}}]", "mvdr: unknown key 'nbest'; did you mean 'n_best'"),
        ("blocks: [{mvdr: {n_best: 0}}]", "mvdr: n_best: .* 1"),
        ("blocks:\n- mvdr:\n  n_best: 2", "indented under the name"),
        ("blocks: mvdr", "expected a list"),
        ("blocks: [gss, mvdr]", "must be the last"),
        ("blocks: [wpe]", "number of output channels is open"),
        ("blocks: ['nowhere:Block']", "cannot load block"),
        ("blocks: ['pathlib:Path']", "not a subclass"),
        ("channels: [0, 4]", "counted from 1"),
        ("channels: [1, 1]", "given twice"),
        ("source: headsets\nblocks: [mvdr]", "used as they are"),
    ],
)
def test_a_wrong_file_is_refused_with_its_name(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=rf"mine\.yaml: .*{message}"):
        load_frontend(tmp_path / "mine.yaml")


def test_each_block_runs_once_feeds_the_next_and_sees_its_own_geometry():
    Double.calls.clear()
    array = load_array("ami")
    blocks = Double(), {"pick": {"channels": [3, 1]}}, Double(), "delay_and_sum"
    output = enhance_samples(chain(*blocks, channels=[2, 4, 7]), SAMPLES, array)
    np.testing.assert_allclose(output, 4 * enhance_samples(chain("delay_and_sum"), SAMPLES[[6, 1]]), atol=1e-6)
    assert [call.tolist() for call in Double.calls] == [
        [list(array.positions[row]) for row in rows] for rows in ([1, 3, 6], [6, 1])
    ]


@pytest.mark.parametrize("fault", ["samples for", "not finite", "shape"])
def test_a_block_that_breaks_its_word_is_named(fault):
    with pytest.raises(InputError, match=f"Broken gave .*{fault}"):
        enhance_samples(chain(Broken(fault=fault)), SAMPLES)


def test_a_fault_costs_only_its_segment_and_is_recorded(recording, tmp_path):
    audio = EnhancedAudio(stored(chain(Unreliable()), recording, tmp_path))
    assert [audio.read(turn) is None for turn in TURNS] == [True, True, True, False]
    assert snr(audio.read(TURNS[3]), 50 * SAMPLES[:1, 12_000:18_000]) > 70
    assert audio.failures["a"] == "singular matrix"
    assert "not finite" in audio.failures["b"]
    assert "shape" in audio.failures["c"]
    with pytest.raises(InputError, match="not among"):
        audio.read(Segment("other", "m", "a", 0, 10, ""))


def test_a_meeting_whose_segments_all_fail_is_still_readable(recording, tmp_path):
    assert EnhancedAudio(stored(chain(Unreliable()), recording, tmp_path, TURNS[:1])).read(TURNS[0]) is None


@pytest.mark.parametrize(
    ("frontend", "rows"),
    [("ihm", [2]), ("concat2", [0, 4]), (chain({"pick": {"channels": [2, 1]}}, channels=[3, 8]), [7, 2])],
)
def test_picked_channels_are_exact_and_not_copied(recording, tmp_path, frontend, rows):
    out = stored(load_frontend(frontend) if isinstance(frontend, str) else frontend, recording, tmp_path)
    assert [path.name for path in out.iterdir()] == ["index.json"]
    np.testing.assert_array_equal(EnhancedAudio(out).read(TURNS[2]), SAMPLES[rows, 8000:14_000])
    assert read_delays(out) is None


def test_the_step_stores_audio_at_its_level_and_the_delays(recording, tmp_path):
    write_recordings(tmp_path / "array.jsonl.gz", [recording])
    write_segments(tmp_path / "supervisions.jsonl.gz", TURNS)
    done = command(RECIPE_DIR / "steps/enhance.py", "ds4", ".", "out", "--array", "ami", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert snr(EnhancedAudio(tmp_path / "out/m").read(TURNS[1]), enhance_samples("ds4", SAMPLES)[:, 4000:10_000]) > 30
    times, delays = read_delays(tmp_path / "out/m")
    np.testing.assert_allclose(times, 0.128 + 0.256 * np.arange(6))
    assert np.ptp(delays - DELAYS[::2], axis=1).max() < 1


def test_what_a_front_end_lacks_is_said_before_any_work():
    for frontend, samples, array, message in [
        ("ds2", SAMPLES[:4], None, "needs channel 5"),
        ("ds8", SAMPLES[:1], None, "two or more channels"),
        ("ds8", SAMPLES[:4], load_array("ami"), "8 positions"),
        ("ds8", SAMPLES[None], None, r"\[channels, samples\]"),
        ("ds8", SAMPLES * np.nan, None, "finite"),
        ("gss", SAMPLES, None, "--rttm"),
        ("ihm", SAMPLES, None, "whose headset"),
        (chain({"mvdr": {"noise": "diffuse"}}), SAMPLES, None, "positions"),
    ]:
        with pytest.raises(InputError, match=message):
            enhance_samples(frontend, samples, array)


def test_segments_are_cut_from_the_whole_output():
    np.testing.assert_array_equal(
        enhance_segments("ds2", SAMPLES, TURNS)["b"], enhance_samples("ds2", SAMPLES)[:, 4000:10_000]
    )


def test_no_input_is_overwritten(tmp_path):
    paths = write_channels(tmp_path, SAMPLES)
    (tmp_path / "link.wav").symlink_to(paths[2])
    (tmp_path / "rttm").write_text(LINE.format("m", 0, "A"))
    (tmp_path / ".stamp.json").touch()
    before = [path.read_bytes() for path in paths]
    for inputs, out, rttm in [
        (paths, paths[3], None),
        (paths, tmp_path / "link.wav", None),
        (paths, tmp_path, tmp_path / "rttm"),
    ]:
        with pytest.raises(InputError, match="name another output"):
            Enhancer("sdm", rttm=rttm).write(inputs, out=out)
    assert [path.read_bytes() for path in paths] == before


def test_an_rttm_gives_a_file_a_turn_and_lists_the_failures(tmp_path):
    (tmp_path / "rttm").write_text(
        LINE.format("m", 0, "../Zoë") + LINE.format("m", 1.25, "B") + LINE.format("m", 9, "B")
    )
    Enhancer("ds2").write(write_channels(tmp_path, SAMPLES), out=tmp_path / "out", turns=tmp_path / "rttm")
    lengths = {path.name: soundfile.info(path).frames for path in (tmp_path / "out").glob("*.wav")}
    assert lengths == {"___Zoë-00000000-00000500.wav": 8000, "B-00001250-00001750.wav": 4000}
    assert (tmp_path / "out/failed.txt").read_text() == "B-00009000-00009500 it starts after the audio ends\n"


def test_an_untidy_rttm_equals_a_clean_one(tmp_path):
    lines = [LINE.format("m1", 0.25, "A"), LINE.format("m1", 1, "B"), LINE.format("m10", 2, "C")]
    (tmp_path / "clean").write_text("".join(lines))
    untidy = "\ufeff;; note\n\nSPKR-INFO m1 1 <NA> <NA> <NA> unknown A <NA>\n" + "".join(lines[::-1] + lines[:1])
    (tmp_path / "untidy").write_text(untidy.replace(" ", "\t").replace("SPEAKER", "speaker"), newline="\r\n")
    assert read_rttm(tmp_path / "untidy") == read_rttm(tmp_path / "clean")
    turns = read_turns(tmp_path / "clean", [Path("m1.Array1-01.wav")])
    assert [(turn.speaker, turn.start, turn.end) for turn in turns] == [("A", 4000, 12_000), ("B", 16_000, 24_000)]
    with pytest.raises(InputError, match="named after none"):
        read_turns(tmp_path / "clean", [Path("m100.wav")])


@pytest.mark.parametrize(
    "line",
    [*(LINE.format("m", start, "A") for start in ("1s5", "-1", "nan")), LINE.format("m", 1, "<NA>"), "m 0 1 A"],
)
def test_a_wrong_rttm_line_is_named(tmp_path, line):
    (tmp_path / "rttm").write_text("\n" + line)
    with pytest.raises(InputError, match="rttm:2: "):
        read_rttm(tmp_path / "rttm")


class Endless(Signal):
    def _fill(self, out, start, rows):
        out[:] = SAMPLES[rows].take(np.arange(start, start + out.shape[1]), axis=1, mode="wrap")


def test_memory_does_not_grow_with_the_recording(tmp_path, monkeypatch):
    monkeypatch.setattr(threads, "_threads", 1)
    peaks = []
    for seconds in (60, 240):
        tracemalloc.start()
        run = FrontendRun(
            chain(Double(), "delay_and_sum"), Endless(range(2), seconds * RATE), "long", scratch_dir=tmp_path
        )
        assert sum(chunk.shape[1] for chunk in run.chunks()) == seconds * RATE
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 2e6  # one channel of the added audio is 11.5 MB


def test_the_documented_block_works_from_the_command_line(tmp_path, monkeypatch):
    section = (RECIPE_DIR / "docs/frontends.md").read_text().split("## Your own block")[1]
    code, conf, shell = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)
    (tmp_path / "my_blocks.py").write_text(code)
    (tmp_path / "loudest.yaml").write_text(conf)
    steady = np.random.default_rng(0).uniform(-0.5, 0.5, RATE)
    early = np.arange(RATE) < 4000
    soundfile.write(tmp_path / "meeting.wav", np.where([early, ~early], steady, steady / 3).T, RATE)
    program, *arguments = shell.split()
    done = command(Path(sys.executable).with_name(program), *arguments, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    np.testing.assert_allclose(soundfile.read(tmp_path / "loudest.wav")[0], steady, atol=1e-4)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    assert load_frontend("loudest.yaml").input_files() == [tmp_path / "my_blocks.py"]


def test_a_block_rests_on_the_modules_that_it_imports_and_the_files_that_it_names(tmp_path, monkeypatch):
    code = "from pathlib import Path\nimport weighted_helper\nfrom farfield.frontend.block import Block\n"
    files = {
        "weighted_block.py": code + "class Own(Block):\n    weights: Path\n",
        "weighted_helper.py": "",
        "weights/a.npy": "",
    }
    (tmp_path / "weights").mkdir()
    for name, text in {**files, "own.yaml": "blocks:\n  - weighted_block:Own: {weights: weights}\n"}.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    assert load_frontend("own.yaml").input_files() == [tmp_path / name for name in files]
