import gc
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

gc.set_threshold(100_000)  # as in the commands: imports and numba make many objects and little garbage

# These start first, so that none of them ends alone. The first three compile different kernels, which the others load.
LONGEST = (
    "tests/experiment/test_recipe.py",
    "tests/transcribe/test_transcribe.py",
    "tests/test_vector_widths.py",
    "tests/training/test_loop.py",
    "tests/neural/test_conformer.py",
    "tests/jobs/test_faults.py",
    "tests/jobs/test_slurm.py",
    "tests/experiment/test_measured_rooms_wer.py",
    "tests/jobs/test_smoke_survives.py",
    "tests/simulate/test_corpus.py",
)

# `nohup` and `&` start the suite with signals ignored, which the runs that tests stop would inherit. A handler is not.
for number in (signal.SIGINT, signal.SIGHUP):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


def pytest_collection_modifyitems(items):
    places = {file: place for place, file in enumerate(LONGEST)}
    items.sort(key=lambda item: places.get(item.nodeid.partition("::")[0], len(places)))


@pytest.fixture(scope="session")
def real_data():
    """The folder of real recordings and annotations."""
    if not os.environ.get("FARFIELD_TEST_DATA"):
        pytest.skip("FARFIELD_TEST_DATA is not set")
    return Path(os.environ["FARFIELD_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def peer_program():
    """Finds one of Kaldi's or SCTK's programs on PATH, or skips the test."""

    def find(name):
        return shutil.which(name) or pytest.skip(f"{name} is not on PATH")

    return find


@pytest.fixture(scope="module")
def slurm_cluster():
    """A Slurm of one node, which Slurm's commands then talk to."""
    if not shutil.which("slurmctld", path=f"{os.environ['PATH']}:/usr/sbin"):
        pytest.skip("Slurm is not installed")
    script = Path(__file__).with_name("slurm_cluster.sh")
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:  # a socket's path is short
        subprocess.run([script, "start", folder], check=True)
        patch.setenv("SLURM_CONF", f"{folder}/slurm.conf")
        yield
        subprocess.run([script, "stop", folder], check=True)
