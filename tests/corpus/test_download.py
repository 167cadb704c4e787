import hashlib
import logging
import shutil

import pytest
from ami_mirror import ami_mirror
from small_ami import write_corpus

from farfield.corpus import ami, transfer
from farfield.corpus.download import download_ami, plan_download
from farfield.corpus.prepare import PrepareSettings, prepare_corpus
from farfield.errors import InputError

NAME = "ES2002a.Array1-01.wav"
FILE = f"ES2002a/audio/{NAME}"


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(transfer, "FIRST_WAIT_SECONDS", 0)


@pytest.fixture
def source(tmp_path):
    return write_corpus(tmp_path / "source")


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out/ES2002a/audio").mkdir(parents=True)
    return tmp_path / "out"


def fetch_one(mirror, out):
    download_ami(out, ["ES2002a"], [0], False, mirror.url)


def offsets(mirror):
    return [start for name, start in mirror.requests if name == NAME]


def test_only_what_is_asked_is_fetched_and_the_size_comes_first(source, out, caplog):
    caplog.set_level(logging.INFO)
    with ami_mirror(source) as mirror:
        download_ami(out, ["ES2002a", "TS3005a"], [0, 4], True, mirror.url)
    channels = ("Array1-01", "Array1-05", "Headset-0", "Headset-1")
    expected = {f"{meeting}.{channel}.wav" for meeting in ("ES2002a", "TS3005a") for channel in channels}
    assert {name for name, _ in mirror.requests} == {*expected, ami.ANNOTATIONS_ZIP}
    assert {path.name for path in out.glob("*/audio/*")} == expected
    for path in out.glob("*/audio/*"):
        assert path.read_bytes() == (source / path.relative_to(out)).read_bytes()
    assert "about" in caplog.messages[0] and "8 audio files" in caplog.messages[1] and "3 MB" in caplog.messages[1]


def test_only_the_meetings_of_the_wanted_parts_are_fetched(tmp_path, out):
    source = write_corpus(tmp_path / "source", ("ES2002a", "ES2004a", "ES2011a"))
    assert plan_download(None, [0], False, out, parts=["test"]).size < plan_download(None, [0], False, out).size / 8
    with ami_mirror(source) as mirror:
        download_ami(out, None, [0], False, mirror.url, parts=["test"])
    assert {name for name, _ in mirror.requests} == {"ES2004a.Array1-01.wav", ami.ANNOTATIONS_ZIP}


@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.parametrize("lengths", [True, False])
def test_dropped_connections_are_resumed(source, out, ranges, lengths):
    with ami_mirror(source, drops=3, ranges=ranges, lengths=lengths) as mirror:
        fetch_one(mirror, out)
    assert (out / FILE).read_bytes() == (source / FILE).read_bytes()
    assert len(offsets(mirror)) == 4 and min(offsets(mirror)[1:]) > 100_000


@pytest.mark.parametrize("suffix", ["", ".part"])
@pytest.mark.parametrize("size", [0, 44, 1000])
def test_an_empty_or_short_file_is_not_taken_as_done(source, out, suffix, size):
    (out / f"{FILE}{suffix}").write_bytes((source / FILE).read_bytes()[:size])
    with ami_mirror(source, drops=0) as mirror:
        fetch_one(mirror, out)
    assert offsets(mirror) == [size]
    assert (out / FILE).read_bytes() == (source / FILE).read_bytes()


@pytest.mark.parametrize("extra", [b"", b"too long"])
def test_a_part_with_nothing_left_to_add(source, out, extra):
    (out / f"{FILE}.part").write_bytes((source / FILE).read_bytes() + extra)
    with ami_mirror(source, drops=0) as mirror:
        fetch_one(mirror, out)
    assert (out / FILE).read_bytes() == (source / FILE).read_bytes()


@pytest.mark.parametrize("answer", [(200, b""), (200, b"<html>sign in</html>" * 9), (503, b"busy")])
def test_a_bad_answer_is_tried_again_and_never_kept(source, out, answer):
    with ami_mirror(source) as mirror:
        mirror.scripted[NAME] = [answer] * (transfer.ATTEMPTS + 1)
        with pytest.raises(InputError, match=f"{NAME}: gave up"):
            fetch_one(mirror, out)
        assert not (out / FILE).exists()
        fetch_one(mirror, out)
    assert (out / FILE).read_bytes() == (source / FILE).read_bytes()


def test_a_second_run_asks_for_nothing(source, out):
    """Not for a file that answered 404, nor for one whose header has an absurd length."""
    (source / FILE).unlink()
    with (source / "IS1000a/audio/IS1000a.Array1-01.wav").open("r+b") as file:
        file.write(b"RIFF\xff\xff\xff\xff")
    with ami_mirror(source) as mirror:
        assert download_ami(out, None, [0], False, mirror.url).unavailable == (NAME,)
        mirror.requests.clear()
        assert download_ami(out, None, [0], False, mirror.url).unavailable == (NAME,)
        assert mirror.requests == []


def test_a_wrong_address_is_not_remembered_as_missing_files(source, out):
    with ami_mirror(source) as mirror:
        with pytest.raises(InputError, match="404 for all 3 audio files"):
            download_ami(out, None, [0], False, f"{mirror.url}/typo", source / "annotations")
        assert download_ami(out, None, [0], False, mirror.url, source / "annotations").unavailable == ()
    assert ami.ANNOTATIONS_ZIP not in dict(mirror.requests)


def test_the_annotations_from_amis_own_address_must_have_their_checksum(source, out, monkeypatch):
    with ami_mirror(source, drops=0) as mirror:
        monkeypatch.setattr(ami, "BASE_URL", mirror.url)
        with pytest.raises(InputError, match="MD5"):
            fetch_one(mirror, out)
        assert not (out / ami.ANNOTATIONS_ZIP).exists()
        monkeypatch.setattr(ami, "ANNOTATIONS_MD5", hashlib.md5(mirror.zip).hexdigest())
        fetch_one(mirror, out)
    assert (out / ami.ANNOTATIONS_ZIP).read_bytes() == mirror.zip


def test_a_downloaded_simulation_is_still_called_simulated(source, out, tmp_path):
    (source / "simulation.json").write_text('{"version": 1, "official": {"test": ["ES2002a"]}}')
    with ami_mirror(source) as mirror:
        fetch_one(mirror, out)
    summary = prepare_corpus(out, None, PrepareSettings(array_channels=(0,), headsets=False), tmp_path)
    assert summary["simulated"] and summary["official"]["test"] == ["ES2002a"]


def test_files_in_lhotses_layout_are_not_fetched_again(source, out):
    shutil.copytree(source / "ES2002a", out / "wav_db/ES2002a")
    plan = plan_download(["ES2002a", "IS1000a"], [0], False, out, source / "annotations")
    assert ([file.path.name for file in plan.files], plan.size) == (["IS1000a.Array1-01.wav"], 12 * 32000)


def test_unknown_meetings_and_channels_are_refused(source, out):
    with pytest.raises(InputError, match="no meeting 'es2002a'; did you mean 'ES2002a'"):
        plan_download(["es2002a"], [0], False, out, source / "annotations")
    with pytest.raises(InputError, match="array channel 8"):
        plan_download(None, [8], False, out, source / "annotations")


def test_the_plan_for_all_of_ami_has_the_published_counts(real_data, out):
    annotations = real_data / ami.ANNOTATIONS_ZIP
    array, headsets = (
        plan_download(None, range(8), False, out, annotations),
        plan_download(None, [], True, out, annotations),
    )
    assert (len(array.files), len(array.unavailable), len(headsets.files)) == (1352, 16, 171 * 4 + 3 - 5)
    assert (array.size, headsets.size) == pytest.approx((91e9, 46e9), rel=0.02)
    assert plan_download(None, range(8), True, out).size == pytest.approx(137e9, rel=0.02)
