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

# `nohup` and `&` start the suite with signals ignored, which the runs that tests stop would inherit. A handler is not.
for number in (signal.SIGINT, signal.SIGHUP):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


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
