"""The kernels have one form for AVX-512 and one for other processors. The other tests run this machine's."""

import os
import subprocess
import sys

from farfield.jobs.processor import HAS_AVX512
from farfield.settings import RECIPE_DIR

# LLVM splits or widens vectors to fit the real processor, so either form runs anywhere.
PROGRAM = """
import sys, pytest
from farfield.jobs import processor
processor.HAS_AVX512 = not processor.HAS_AVX512
from farfield.frontend.kernels.frame_loops import LANES
from farfield.gmm.likelihood import _FRAMES_AT_ONCE
print("widths", LANES, _FRAMES_AT_ONCE)
sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", *sys.argv[1:]]))
"""
AGAINST_PLAIN_VERSIONS = [
    "tests/gmm/test_kernels.py::test_likelihoods_equal_the_plain_formula",
    "tests/frontend/test_separation_kernels.py::test_frame_operations_match_their_definitions[numba]",
]


def test_the_kernels_are_right_at_the_other_width(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}  # the usual cache holds this machine's form
    command = [sys.executable, "-c", PROGRAM, *AGAINST_PLAIN_VERSIONS]
    done = subprocess.run(command, cwd=RECIPE_DIR, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert ("widths 8 16" if HAS_AVX512 else "widths 16 32") in done.stdout
    assert "2 passed" in done.stdout
