"""Many short recordings share a few jobs and files, and give what each would give alone."""

import subprocess
from zipfile import ZipFile

import numpy as np
import pytest
import soundfile

from farfield.corpus.manifests import Recording, Segment, Source, read_segments
from farfield.errors import InputError
from farfield.features.extract import extract
from farfield.features.settings import load_features
from farfield.features.store import FeatureSet
from farfield.frontend.chain import load_frontend
from farfield.frontend.enhance import enhance_meeting, enhance_shard
from farfield.frontend.enhanced import CorpusAudio, EnhancedAudio, meeting_folders
from farfield.frontend.features import make_features
from farfield.frontend.shard_writer import SIDE_OUTPUTS
from farfield.frontend.shards import FEW_RECORDINGS, SHARD_SECONDS, group_recordings, is_shard
from farfield.settings import RECIPE_DIR

RATE = 16_000


def grouped(seconds):
    return group_recordings(Recording(name, (), RATE, round(length * RATE)) for name, length in seconds.items())


@pytest.mark.parametrize("seed", range(3))
def test_shards_follow_the_hours_and_a_change_touches_few(seed):
    rng = np.random.default_rng(seed)
    seconds = {f"utterance{rng.integers(10**9)}": rng.uniform(1, 15) for _ in range(5000)} | {"meeting": 1800}
    groups = grouped(seconds)
    assert sorted(name for members in groups.values() for name in members) == sorted(seconds)
    assert [name for name in groups if not is_shard(name)] == groups["meeting"] == ["meeting"]
    assert max(sum(map(seconds.get, own)) for name, own in groups.items() if is_shard(name)) <= SHARD_SECONDS
    assert len(groups) < 3 * sum(seconds.values()) / SHARD_SECONDS
    assert grouped(dict(reversed(seconds.items()))) == groups
    for _ in range(10):
        after = grouped(seconds | {f"utterance{rng.integers(10**9)}": 10})
        assert 1 <= sum(groups.get(name) != members for name, members in after.items()) <= 4


def test_a_few_short_recordings_keep_their_own_folders():
    names = [f"take{number}" for number in range(FEW_RECORDINGS)]
    assert grouped(dict.fromkeys(names, 5)) == {name: [name] for name in names}


@pytest.mark.parametrize("name", ["sdm", "ds8", "gss"])
def test_a_shard_holds_what_each_recording_gives_alone(name, tmp_path):
    rng, frontend = np.random.default_rng(0), load_frontend(name)
    recordings, segments = [], []
    for meeting, length, level in (("a/b", 20_000, 0.1), ("c", 17_000, 0.003)):
        source = rng.standard_normal(length) * np.repeat(rng.uniform(0, 1, length // 500) ** 2, 500)
        channels = [np.roll(source, delay) + 0.01 * rng.standard_normal(length) for delay in (0, 1, 3)]
        soundfile.write(path := tmp_path / f"{length}.wav", level * np.transpose(channels), RATE)
        recordings.append(Recording(meeting, (Source(path, (0, 1, 2)),), RATE, length))
        spans = [(-100, 9000), (8000, length + 300), (length, length + 500)]
        segments += [Segment(f"{meeting}{start}", meeting, "ann", start, end, "") for start, end in spans]
    (shard := tmp_path / "shard").mkdir()
    enhance_shard(frontend, recordings, segments, segments, None, "cpu", shard)
    together = EnhancedAudio(shard)
    for recording, own in zip(recordings, (segments[:3], segments[3:]), strict=True):
        (alone := tmp_path / str(recording.num_samples)).mkdir()
        enhance_meeting(frontend, recording, own, own, None, "cpu", alone)
        for segment in own[:2]:
            expected = EnhancedAudio(alone).read(segment)
            np.testing.assert_allclose(together.read(segment), expected, atol=1e-4 * np.abs(expected).max())
        assert together.read(own[2]) is None
    assert len(list(shard.iterdir())) <= 3
    if name == "ds8":
        assert ZipFile(shard / SIDE_OUTPUTS).namelist() == ["a/b/delays.npz", "c/delays.npz"]
    with pytest.raises(InputError, match="meeting d is not among"):
        together.read(Segment("d0", "d", "ann", 0, 100, ""))


def write_corpus(folder, names):
    folder.mkdir(exist_ok=True)
    for name in names:
        if not (path := folder / f"{name}.wav").exists():
            soundfile.write(path, np.random.default_rng(int(name[1:])).uniform(-0.1, 0.1, RATE // 2), RATE)
    for file, line in (("wav.scp", f"{folder}/{{0}}.wav"), ("text", "yes"), ("utt2spk", "speaker{0[2]}")):
        (folder / file).write_text("".join(f"{name} {line.format(name)}\n" for name in names))


def test_the_recipe_regroups_a_growing_corpus_and_leaves_nothing_stale(tmp_path):
    corpus, work = tmp_path / "corpus", tmp_path / "work"
    audio, features = work / "exp/sdm/audio", work / "exp/sdm/plp"
    names = [f"u{number:02d}" for number in range(FEW_RECORDINGS + 8)]
    for count, folders in ((10, 10), (len(names), 1)):
        write_corpus(corpus, names[:count])
        options = ["--corpus", corpus, "--work-dir", work, "--stop-stage", "4", "--nj", "1"]
        subprocess.run([RECIPE_DIR / "run.sh", *options], check=True, capture_output=True)
        assert len(list(audio.iterdir())) == len(list((features / "meetings").iterdir())) == folders

    stored, heard = FeatureSet(features / "official.train"), CorpusAudio(meeting_folders(audio))
    assert stored.usable == stored.segments
    for segment in stored.segments:
        samples = soundfile.read(corpus / f"{segment.meeting}.wav", dtype="float32")[0]
        np.testing.assert_array_equal(heard.read(segment)[0], samples)
        np.testing.assert_array_equal(stored.read([segment]), extract(samples, load_features("plp")))
    first = read_segments(stored.manifest)[0]
    np.testing.assert_array_equal(EnhancedAudio(audio / first.meeting).read(first), heard.read(first))

    (script := tmp_path / "script").mkdir()
    make_features(stored.manifest, audio, load_features("plp"), script)
    for name in ("features.f32", "cmvn.npy"):
        assert (script / name).read_bytes() == (stored.directory / name).read_bytes()
