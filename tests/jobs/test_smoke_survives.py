"""A cut-down smoke.yaml gives the same table on Slurm, and after kills, as in an undisturbed local run."""

import subprocess

import pytest
import yaml
from kill_runs import finish, run_with_kills

from farfield.settings import RECIPE_DIR, read_yaml


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    """The command, its work folder and its table."""
    folder = tmp_path_factory.mktemp("survival") / "ma réunion"
    folder.mkdir()
    smoke = read_yaml(RECIPE_DIR / "conf/experiment/smoke.yaml")
    smoke["corpus"]["simulate"]["speech_minutes"] = 2
    smoke["sets"] |= {"names": ["OE"], "words_per_class": 5, "dev_words": 10}
    smoke |= {"systems": [{"frontend": "ds2"}], "measure_signals": False, "slurm": {"cpus": 1, "memory_gb": 2}}
    (folder / "small.yaml").write_text(yaml.safe_dump(smoke))
    command = [RECIPE_DIR / "run.sh", "--conf", folder / "small.yaml"]
    corpus = [*command, "--work-dir", folder / "simulated", "--stop-stage", "0"]
    subprocess.run(corpus, check=True)
    command += ["--corpus", folder / "simulated/corpus"]
    return command, folder / "local", finish(command, folder / "local", "--nj", "1")


def test_on_slurm(undisturbed, slurm_cluster):
    command, local, table = undisturbed
    assert finish(command, local.with_name("slurm"), "--cmd", "slurm") == table
    assert len(list(local.with_name("slurm").glob("exp/slurm/*_result.pkl"))) == len(list(local.glob("exp/log/*")))


def test_after_kills(undisturbed):
    command, local, table = undisturbed
    after_kills, hits = run_with_kills(command, local, local.with_name("killed"), kills=4, seed=0)
    assert after_kills == table
    assert hits.total() > 0
