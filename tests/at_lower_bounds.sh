#!/usr/bin/env bash
# Run the tests with each dependency at the lowest version that pyproject.toml allows, in the environment DIR.
set -euo pipefail
if [[ $# == 0 || $1 == -* ]]; then
  echo "usage: $0 DIR [pytest's arguments]" >&2
  exit 2
fi
FARFIELD_VENV=$(realpath -m "$1")
export FARFIELD_VENV
shift
cd "$(dirname "$0")/.."

# The oldest releases have no wheels for newer Pythons.
[[ -x $FARFIELD_VENV/bin/python ]] || "${PYTHON:-python3.11}" -m venv "$FARFIELD_VENV"
grep -oE '[[:alnum:]_-]+>=[0-9.]+' pyproject.toml | sed 's/>=/==/' >"$FARFIELD_VENV/lowest.txt"
"$FARFIELD_VENV/bin/python" -m pip install --quiet --constraint "$FARFIELD_VENV/lowest.txt" --editable '.[test]'
# Two versions of numba would overwrite each other's kernels.
NUMBA_CACHE_DIR=$FARFIELD_VENV/kernels exec ./run_tests.sh "$@"
