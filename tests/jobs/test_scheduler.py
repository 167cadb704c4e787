import os
import shutil
from contextlib import closing
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from farfield.errors import InputError
from farfield.jobs import threads
from farfield.jobs.backends import Local
from farfield.jobs.job import Job, Step
from farfield.jobs.outputs import atomic_dir
from farfield.jobs.scheduler import Scheduler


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


def test_each_gpu_has_one_job_at_a_time(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: a'; echo '  MIG 1g'; echo 'GPU 1: b'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    step = Step("toy_jobs:hold_gpu", 1, "a", gpu=True)
    jobs = [Job(step, tmp_path / f"job{number}", (str(tmp_path),)) for number in range(5)]
    with closing(Local(4)) as backend:
        Scheduler(tmp_path, backend, Chain(tmp_path, backend)).run(jobs)
    assert {(job.output / "text").read_text() for job in jobs} == {"0", "1"}


@pytest.mark.parametrize("damage", ["", '{"version": 1, "fil', "[]"])
def test_a_damaged_hash_store_or_stamp_costs_only_time(chain, damage):
    for name in (".hashes.json", "second/.stamp.json"):
        (chain.work / name).write_text(damage)
    assert chain.run() == ["second"]


def test_a_running_job_takes_over_the_cores_of_one_that_ends(tmp_path, backend):
    scheduler = Scheduler(tmp_path, backend, Chain(tmp_path, backend))
    other = Job(Step("toy_jobs:act", 1, "a"), tmp_path / "other", ("other", "wait", str(tmp_path)))
    scheduler.run([other, Job(Step("toy_jobs:count_threads", 1, "a"), tmp_path / "long", (str(tmp_path),))])
    assert [(tmp_path / "long" / name).read_text() for name in ("beside", "alone")] == ["1", "2"]


@given(st.lists(st.integers(1, 4), max_size=20))
def test_a_map_keeps_its_order_while_its_share_changes(shares):
    with mock.patch.multiple(threads, _threads=4, _share=iter(shares).__next__):
        assert list(threads.ordered_map(str, range(len(shares)))) == list(map(str, range(len(shares))))
