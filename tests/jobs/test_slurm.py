"""A toy recipe on a real Slurm."""

import json
import os
import signal
import subprocess

import pytest
from kill_runs import survivors
from toy_recipe import Toy, until

pytestmark = pytest.mark.usefixtures("slurm_cluster")
ON_SLURM = ("--cmd", "slurm")


def queue(*options):
    return subprocess.check_output(["squeue", "--noheader", "--array", "--format", "%i", *options], text=True).split()


@pytest.fixture
def toy(tmp_path):
    toy = Toy(tmp_path, {"quick": "", "slow": "wait"}, cpus=2, memory_gb=1)
    yield toy
    toy.let_go()


def test_requests_reach_slurm_and_only_jobs_that_use_a_gpu_get_one(toy):
    requests = {"partition": "urgent", "gpu_partition": "graphics", "cpus": 1, "memory_gb": 3, "gpus": 1}
    toy.configure({"a": "", "b": "", "gpu": ""}, **requests, options={"comment": "for a test"})
    toy.run(*ON_SLURM)
    a, b, gpu = (json.loads((toy.work / "exp" / name / "environment.json").read_text()) for name in ("a", "b", "gpu"))
    assert list(a.values())[:3] == ["urgent", "3072", None]
    assert list(gpu.values())[:3] == ["graphics", "3072", "1"]
    assert a["SLURM_ARRAY_JOB_ID"] == b["SLURM_ARRAY_JOB_ID"] is not None
    assert "Comment=for a test" in subprocess.check_output(["scontrol", "show", "job", a["SLURM_JOB_ID"]], text=True)
    assert queue() == []

    toy.configure({"c": ""}, partition="absent")
    assert "invalid partition" in toy.run(*ON_SLURM, succeeds=False)


@pytest.mark.parametrize(
    "command",
    [
        "sbatch --partition urgent --cpus-per-task 4 --output /dev/null --wrap true",
        "scancel --signal USR2 {job}",
        "scancel {job}",
    ],
    ids=["pre-empted", "warned", "cancelled"],
)
def test_a_job_that_slurm_ends_is_retried_alone_from_its_checkpoint(toy, command):
    run = toy.start(*ON_SLURM)
    first_attempt = toy.waiting()
    until(lambda: len(queue()) == 1)
    subprocess.run(command.format(job=queue()[0]).split(), check=True, capture_output=True)
    assert survivors(first_attempt, patience=60) == []
    toy.let_go()
    printed = run.communicate(timeout=200)[0]
    assert run.returncode == 0, printed
    assert toy.notes() == ["quick began", "slow began", "slow resumed"]
    assert toy.made() == {"quick": "whole", "slow": "whole"}


def test_a_job_killed_for_memory_names_the_setting(toy):
    run = toy.start(*ON_SLURM)
    toy.waiting()[0].kill()
    assert "slurm.memory_gb" in run.communicate(timeout=100)[0]


def test_the_jobs_of_a_killed_run_are_cancelled_by_the_next_and_its_own_by_itself(toy):
    run = toy.start(*ON_SLURM)
    orphans = toy.waiting()
    os.killpg(run.pid, signal.SIGKILL)
    run.wait()
    assert survivors(orphans, patience=0.5) == orphans

    run = toy.start(*ON_SLURM)
    second = toy.waiting("slow resumed")
    assert survivors(orphans, patience=0) == []
    run.terminate()
    run.wait()
    assert queue() == []
    assert survivors(second, patience=0) == []
