"""Kills, signals, a full disk and a lack of memory, on a toy recipe."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from kill_runs import survivors
from toy_recipe import Toy

import farfield
from farfield.errors import InputError
from farfield.jobs.outputs import atomic_dir, read_stamp, resume_dir, tidy_after_kill


def own_mounts():
    """The beginning of a command whose mounts nothing else sees."""
    prefix = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("no mount namespace")
    return prefix


@pytest.fixture
def toy(tmp_path):
    toy = Toy(tmp_path, {"quick": "", "slow": "wait"})
    yield toy
    toy.let_go()


@pytest.mark.parametrize(
    ("victim", "number", "message"),
    [
        ("run", signal.SIGKILL, ""),
        ("group", signal.SIGKILL, ""),
        ("worker", signal.SIGKILL, "out of memory; a lower --nj"),
        ("worker", signal.SIGSEGV, "Segmentation fault"),
        ("keeper", signal.SIGKILL, "the job died"),
        ("group", signal.SIGINT, "stopped by SIGINT"),
        ("run", signal.SIGTERM, "stopped by SIGTERM"),
        ("group", signal.SIGHUP, "stopped by SIGHUP"),
    ],
)
def test_a_signal_loses_only_the_job_in_flight_and_leaves_no_process(toy, victim, number, message):
    run = toy.start()
    worker, grandchild = toy.waiting()
    family = [grandchild, *psutil.Process(run.pid).children(recursive=True)]
    os.kill({"run": run.pid, "group": -run.pid, "worker": worker.pid, "keeper": worker.ppid()}[victim], number)
    printed = run.communicate(timeout=60)[0]
    assert run.returncode != 0
    assert message in printed
    assert "Traceback" not in printed
    assert survivors(family) == []
    assert toy.made() == {"quick": "whole"}
    assert bool(list(toy.work.rglob(".tmp-slow"))) == (not message), "a run that can tidy up does"

    toy.let_go()
    toy.run()
    assert toy.notes() == ["quick began", "slow began", "slow resumed"]
    assert toy.made() == {"quick": "whole", "slow": "whole"}
    assert {path.name for path in toy.work.rglob(".*")} == {".stamp.json", ".hashes.json"}


def test_a_second_run_is_refused_and_the_first_goes_on_under_nohup(toy):
    run = toy.start(prefix=["nohup"])
    toy.waiting()
    os.killpg(run.pid, signal.SIGHUP)
    assert "another run is working here" in toy.run(succeeds=False)
    toy.let_go()
    assert run.wait() == 0
    assert toy.notes() == ["quick began", "slow began"]


def test_force_and_new_settings_forget_checkpoints(tmp_path):
    toy = Toy(tmp_path, {"big": f"allocate {2**60}"})
    assert "the job ran out of memory" in toy.run(succeeds=False)
    toy.run("--force", succeeds=False)
    toy.configure({"big": f"allocate {300 * 10**6}", "small": ""})
    toy.run("--nj", "1")
    assert toy.notes() == ["big began"] * 3 + ["small began"]
    big, small = (read_stamp(toy.work / "exp" / name)["peak_mb"] for name in ("big", "small"))
    assert big - small == pytest.approx(300, abs=20), "the second job of a worker has its own peak"


def test_memory_that_a_job_leaves_behind_does_not_burden_the_next(tmp_path):
    toy = Toy(tmp_path, {"big": f"keep {11 * 10**8}", "small": ""})
    toy.run("--nj", "1")
    assert toy.notes() == ["big began", "small began"]
    assert read_stamp(toy.work / "exp/small")["peak_mb"] < 300


def test_a_full_disk_is_named_and_costs_only_the_job_in_flight(tmp_path):
    toy = Toy(tmp_path, {"a": "", "b": "fill"})
    toy.work.mkdir()
    # The job's spool fits and its WAV file does not, which libsndfile reports without a cause.
    script = 'mount -t tmpfs -o size=2m tmpfs "$0" && ! "$@" && touch go && "$@"'
    printed = toy.run("--nj", "1", prefix=[*own_mounts(), "sh", "-c", script, toy.work])
    assert "the disk or its quota is full" in printed
    assert toy.notes() == ["a began", "b began", "b resumed"]


@pytest.mark.parametrize("corpus", ["ma réunion", ".", "link", "ma réunion/data"])
def test_a_work_folder_that_would_write_into_the_corpus_is_refused(toy, corpus):
    (toy.folder / "link").symlink_to(toy.folder)
    assert "is only read" in toy.run("--corpus", corpus, succeeds=False)
    assert not toy.work.exists()


def test_two_processes_cannot_make_one_output(tmp_path):
    with atomic_dir(tmp_path / "out") as first:
        (first / "text").touch()
        with pytest.raises(InputError, match="another process is making"), atomic_dir(tmp_path / "out"):
            pass
        tidy_after_kill(tmp_path / "out")
    assert (tmp_path / "out/text").exists()


def test_a_kill_just_after_success_leaves_no_checkpoints(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, atomic_dir(tmp_path / "out", {"key": "k"}) as temporary:
        (resume_dir(temporary) / "checkpoint").touch()
        patch.setattr("farfield.jobs.outputs.forget_progress", lambda _: None)
    assert (tmp_path / ".resume-out").exists()
    tidy_after_kill(tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_a_script_resumes_only_with_the_same_arguments_and_inputs(tmp_path, monkeypatch):
    def resumes(*arguments):
        monkeypatch.setattr(sys, "argv", ["train.py", *map(str, arguments)])
        with pytest.raises(KeyboardInterrupt), atomic_dir(tmp_path / "out") as temporary:
            found = (checkpoint := resume_dir(temporary / "fold") / "checkpoint").exists()
            checkpoint.touch()
            raise KeyboardInterrupt
        return found

    (source := tmp_path / "input").touch()
    assert [resumes(source), resumes(source), resumes(source, "--fast"), resumes(source, "--fast")] == [0, 1, 0, 1]
    os.utime(source, (0, 0))
    assert not resumes(source, "--fast")


def test_a_kernel_that_could_not_be_cached_is_not_replaced_by_its_older_version(tmp_path):
    def call(value, prelude=""):
        if prelude or not (tmp_path / "kernel.py").exists():
            (tmp_path / "kernel.py").write_text(f"import numba\n@numba.njit(cache=True)\ndef f(): return {value}\n")
        guard = "from farfield.jobs.kernel_cache import *; guard_kernel_cache()"
        program = f"{guard}\n{prelude}\nimport kernel; print(kernel.f())"
        return subprocess.run(
            [sys.executable, "-B", "-c", program], cwd=tmp_path, capture_output=True, text=True
        ).stdout

    assert call(1) == "1\n"
    assert call(22, "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))") == ""
    assert call(22) == "22\n"


def test_jobs_that_compile_a_kernel_for_different_types_take_turns_to_store_it(tmp_path, monkeypatch):
    (tmp_path / "kernel.py").write_text("import numba\n@numba.njit(cache=True)\ndef twice(x): return x + x\n")
    program = """if True:
        import os, sys, time
        from farfield.jobs.kernel_cache import guard_kernel_cache
        guard_kernel_cache()
        import kernel

        def wait_for_the_other(event, arguments):  # with a number chosen and not yet entered, unless it is shut out
            if event == "os.rename" and arguments[1].endswith(".nbi"):
                open(f"storing{sys.argv[1]}", "w").close()
                deadline = time.monotonic() + 2
                while sum(name.startswith("storing") for name in os.listdir()) < 2 and time.monotonic() < deadline:
                    time.sleep(0.01)

        sys.addaudithook(wait_for_the_other)
        kernel.twice(eval(sys.argv[1]))
    """
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    both = [subprocess.Popen([sys.executable, "-c", program, value], cwd=tmp_path) for value in ("1", "1.5")]
    assert [one.wait() for one in both] == [0, 0]
    assert len(list(tmp_path.glob("__pycache__/*.nbc"))) == 2


def test_a_read_only_installation_runs_with_a_read_only_home(tmp_path):
    package, home = tmp_path / "frozen/farfield", tmp_path / "frozen/home"
    shutil.copytree(Path(farfield.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    home.mkdir()
    script = 'mount --bind "$0" "$0" && mount -o remount,bind,ro "$0" && "$@"'
    program = "import numba; from farfield.jobs.kernel_cache import *; skip_blas_probe()"
    environment = {"PATH": os.environ["PATH"], "HOME": home, "TMPDIR": tmp_path, "PYTHONPATH": package.parent}
    command = [*own_mounts(), "sh", "-c", script, package.parent, sys.executable, "-c", program]
    subprocess.run(command, env=environment, check=True)
    (cache,) = tmp_path.glob("farfield-kernels-*")
    assert list(cache.rglob("*.nbc")) and cache.stat().st_mode & 0o777 == 0o700


def test_skipping_the_blas_probe_spares_scipy_and_leaves_blas_to_a_kernel_that_needs_it():
    program = """
import sys, numba, numpy as np
from farfield.jobs.kernel_cache import skip_blas_probe
skip_blas_probe()
print(numba.njit(lambda: 1)(), "scipy.linalg" in sys.modules, numba.njit(lambda x: x @ x)(np.arange(3.0)))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "1 False 5.0\n"


def test_a_slurm_that_is_down_is_named_and_does_not_bar_a_local_run(tmp_path, monkeypatch):
    for name in ("sbatch", "srun", "squeue"):
        (tmp_path / name).write_text("#!/bin/sh\necho 'Unable to contact slurm controller' >&2; exit 1\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    toy = Toy(tmp_path, {"quick": ""})
    assert "Unable to contact slurm controller" in toy.run("--cmd", "slurm", succeeds=False)
    toy.run()
