"""A small experiment gives the same table on Slurm, and after kills, as in an undisturbed local run."""

import pytest
from kill_runs import finish, run_with_kills
from own_corpora import write_ami

from farfield.settings import RECIPE_DIR

CONF = """
corpus: {name: chords}
sets: {names: [OE], words_per_class: 6, dev_words: 9}
score_earlier_models: false
systems: [{frontend: ds2}]
slurm: {cpus: 1, memory_gb: 2}
"""


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    """The command, its work folder and its table."""
    folder = tmp_path_factory.mktemp("survival") / "ma réunion"
    folder.mkdir()
    (folder / "small.yaml").write_text(CONF)
    command = [RECIPE_DIR / "run.sh", "--conf", folder / "small.yaml", "--corpus", write_ami(folder / "corpus")]
    return command, folder / "local", finish(command, folder / "local", "--nj", "1")


@pytest.mark.slow
def test_on_slurm(undisturbed, slurm_cluster):
    command, local, table = undisturbed
    assert finish(command, local.with_name("slurm"), "--cmd", "slurm") == table
    assert len(list(local.with_name("slurm").glob("exp/slurm/*_result.pkl"))) == len(list(local.glob("exp/log/*")))


def test_after_kills(undisturbed):
    command, local, table = undisturbed
    after_kills, hits = run_with_kills(command, local, local.with_name("killed"), kills=4, seed=0)
    assert after_kills == table
    assert hits.total() > 0
