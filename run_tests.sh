#!/usr/bin/env bash
# Installs what the tests need and runs them. Arguments go to pytest.
# Tests on real recordings need FARFIELD_TEST_DATA, and those against Kaldi and SCTK need their programs on PATH.
set -euo pipefail
cd "$(dirname "$0")"
export FARFIELD_EXTRAS=test,lint
# shellcheck source=path.sh
source path.sh
# The files start in the order that tests/conftest.py gives them.
OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 exec pytest --numprocesses auto --dist loadfile --no-loadscope-reorder "$@"
