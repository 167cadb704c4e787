import hashlib
import json
import os
import shutil
import sys
from unittest import mock

import pytest
from damages import DAMAGES, zero
from hypothesis import given
from hypothesis import strategies as st

from farfield.errors import InputError
from farfield.jobs import threads
from farfield.jobs.backends import Local
from farfield.jobs.job import Job, Step
from farfield.jobs.outputs import atomic_dir
from farfield.jobs.scheduler import Scheduler
from farfield.jobs.spare_records import read_with_spare, write_with_spare


class Chain:
    """source -> first -> second"""

    def __init__(self, folder, backend):
        self.source, self.work, self.backend, self.ran = folder / "source.txt", folder / "work", backend, []
        self.source.write_text("abc")

    def planned(self, jobs):
        self.ran = []

    def started(self, job):
        pass

    def finished(self, job, outcome):
        self.ran += [job.output.name] if outcome else []

    def run(self, times=2, version=1, dry=False):
        scheduler = Scheduler(self.work, None if dry else self.backend, self)
        first = scheduler.add(Job(Step("toy_jobs:upper", version, "a"), self.work / "first", (self.source,)))
        scheduler.run(
            [scheduler.add(Job(Step("toy_jobs:repeat", 1, "b"), self.work / "second", (first.output, times)))]
        )
        return self.ran


@pytest.fixture(scope="module")
def backend():
    backend = Local(2)
    yield backend
    backend.close()


@pytest.fixture
def chain(tmp_path, backend):
    chain = Chain(tmp_path, backend)
    assert chain.run(dry=True) == ["first", "second"]
    assert not chain.work.exists()
    assert chain.run() == ["first", "second"]
    return chain


def test_a_change_redoes_what_depends_on_it_and_no_more(chain):
    assert (chain.work / "second/text").read_text() == "ABCABC"
    assert "shouting" in (chain.work / "exp/log/first.log").read_text()
    assert chain.run() == []
    chain.source.touch()
    assert chain.run() == []
    assert chain.run(times=3) == ["second"]
    assert chain.run(times=3, version=2) == ["first"]
    chain.source.write_text("ABC")
    assert chain.run(times=3, version=2) == ["first"], "its output is the same as before"
    before = chain.source.stat()
    chain.source.write_text("xyz")
    os.utime(chain.source, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert chain.run(times=3, version=2) == ["first", "second"]
    assert (chain.work / "second/text").read_text() == "XYZXYZXYZ"


def test_a_deleted_file_is_made_again_and_a_moved_work_folder_is_not(chain):
    (chain.work / "first/text").unlink()
    assert chain.run() == ["first"]
    chain.work = shutil.move(chain.work, chain.work.with_name("elsewhere"))
    assert chain.run() == []


@pytest.mark.parametrize(("text", "message"), [("refuse", "source.txt: refused"), ("die", "the job died")])
def test_a_failure_names_the_log_and_leaves_nothing_to_trust(chain, text, message):
    chain.source.write_text(text)
    with pytest.raises(InputError, match=rf"(?s){message}.*exp/log/first\.log"):
        chain.run()
    assert not (chain.work / "first").exists()
    chain.source.write_text("abc")
    assert chain.run() == ["first"]
    assert not list(chain.work.glob(".tmp-*"))


def test_files_of_the_user_survive(chain, tmp_path):
    (chain.work / "second/notes.txt").write_text("mine")
    chain.run(times=3)
    assert [path.read_text() for path in chain.work.glob("second.kept-*/*")] == ["mine"]
    with pytest.raises(InputError, match="not made by farfield"), atomic_dir(tmp_path):
        pass
    assert chain.source.exists()


@pytest.mark.parametrize("damage", ["", '{"version": 1, "fil', "[]", '{"version": 1, "files": 3}'])
def test_a_damaged_hash_store_or_stamp_costs_only_time(chain, damage):
    for name in (".hashes.json", "second/.stamp.json"):
        (chain.work / name).write_text(damage)
    assert chain.run() == ["second"]


def as_of_release_0_3(work):
    """Its stamps had no hashes, and its store had those of inputs alone."""
    for path in work.glob("*/.stamp.json"):
        stamp = json.loads(path.read_text())
        if path.parent.name == "first":
            store = {"version": 1, "files": {"first/text": stamp["contents"]["text"]}}
            (work / ".hashes.json").write_text(json.dumps(store))
        del stamp["contents"]
        path.write_text(json.dumps(stamp))


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("name", ["first/text", "second/text", "first/.stamp.json"])
@pytest.mark.parametrize("older", [False, True])
def test_a_damaged_file_is_made_again_and_nothing_else(chain, name, damage, older):
    if older:
        as_of_release_0_3(chain.work)
        assert chain.run() == []
    damage(chain.work / name)
    assert chain.run(dry=True)[0] == name.split("/")[0]
    assert chain.run() == [name.split("/")[0]]
    assert [(chain.work / one / "text").read_text() for one in ("first", "second")] == ["ABC", "ABCABC"]
    assert [path.name for path in chain.work.glob("*.kept-*/*")] in ([], ["text.changed"] * name.endswith("text"))
    assert chain.run() == []


def test_damage_to_a_folder_of_0_3_is_found_at_first_sight(chain):
    as_of_release_0_3(chain.work)
    zero(chain.work / "first/text")
    (chain.work / "second/text").write_text("")
    os.utime(chain.work / "second/.stamp.json", (0, 0))
    assert chain.run() == ["first", "second"]


def test_a_copy_is_read_once_and_an_unchanged_folder_not_at_all(chain):
    with mock.patch.object(hashlib, "file_digest", wraps=hashlib.file_digest) as read:
        assert (chain.run(), read.call_count) == ([], 0)
        chain.work = shutil.copytree(chain.work, chain.work.with_name("copy"), copy_function=shutil.copy)
        assert (chain.run(), chain.run(), read.call_count) == ([], [], 3)


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_log_is_written_from_the_stamp(chain, damage):
    log = chain.work / "exp/log/first.log"
    last = log.read_text().splitlines()[-1].split(" ", 1)[1]
    damage(log)
    assert chain.run() == []
    assert log.read_text().splitlines()[-1] == last
    assert "\0" not in log.read_text()


def test_an_edited_output_is_kept_and_a_script_refuses_to_read_it(chain, tmp_path, monkeypatch):
    (chain.work / "first/text").write_text("mine")
    monkeypatch.setattr(sys, "argv", ["step.py", f"--model={chain.work / 'first'}"])
    with pytest.raises(InputError, match="first/text: has changed"), atomic_dir(tmp_path / "out"):
        pass
    with atomic_dir(chain.work / "first"):
        pass
    assert [path.read_text() for path in chain.work.glob("first.kept-*/text.changed")] == ["mine"]


def test_a_folder_that_no_job_made_is_not_taken_for_one_without_its_stamp(tmp_path, backend):
    chain = Chain(tmp_path, backend)
    (chain.work / "first").mkdir(parents=True)
    (chain.work / "first/text").write_text("mine")
    with pytest.raises(InputError, match="not made by farfield"):
        chain.run()
    assert (chain.work / "first/text").read_text() == "mine"


def test_an_output_is_on_the_disk_before_it_gets_its_name(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append((os.fstat(file).st_ino, out.exists())))
    with atomic_dir(out := tmp_path / "exp/out") as folder:
        (folder / "part").mkdir()
        (folder / "part/text").write_text("abc")
    assert {(path.stat().st_ino, False) for path in [out, *out.rglob("*")]} <= set(synced)
    assert {(path.stat().st_ino, True) for path in (out.parent, tmp_path)} <= set(synced)


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_spare_stands_in_for_a_damaged_record_but_not_for_an_edited_one(tmp_path, damage):
    path = tmp_path / "state.json"
    assert read_with_spare(path, 1) == {}
    write_with_spare(path, 1, {"corpus": "mine"})
    damage(path)
    assert read_with_spare(path, 1) == {"corpus": "mine"}
    path.write_text('{"version": 1, "corpus": "other"}')
    assert read_with_spare(path, 1) == {"corpus": "other"}
    path.write_text('{"version": 1, "corpus": "other",}')
    with pytest.raises(InputError, match="damaged JSON"):
        read_with_spare(path, 1)


def test_a_running_job_takes_over_the_cores_of_one_that_ends(tmp_path, backend):
    scheduler = Scheduler(tmp_path, backend, Chain(tmp_path, backend))
    other = Job(Step("toy_jobs:act", 1, "a"), tmp_path / "other", ("other", "wait", str(tmp_path)))
    scheduler.run([other, Job(Step("toy_jobs:count_threads", 1, "a"), tmp_path / "long", (str(tmp_path),))])
    assert [(tmp_path / "long" / name).read_text() for name in ("beside", "alone")] == ["1", "2"]


@given(st.lists(st.integers(1, 4), max_size=20))
def test_a_map_keeps_its_order_while_its_share_changes(shares):
    with mock.patch.multiple(threads, _threads=4, _share=iter(shares).__next__):
        assert list(threads.ordered_map(str, range(len(shares)))) == list(map(str, range(len(shares))))
