#!/usr/bin/env bash
# Make an environment with PyPI's k2 in DIR, unless one is there, and print its Python:
#   export K2_PYTHON=$(tests/install_k2.sh DIR)
set -euo pipefail
if [[ $# != 1 || $1 == -* ]]; then
  echo "usage: $0 DIR" >&2
  exit 2
fi
dir=$(realpath -m "$1")
python=$dir/bin/python
step=$(dirname "$0")/../src/farfield/decode/k2_step.py

if ! "$python" "$step" cpu 2>/dev/null; then
  [[ -x $python ]] || micromamba create --yes --quiet --prefix "$dir" --channel conda-forge python=3.9 pip
  # That k2 is built for this torch alone, which loads its CUDA libraries even without a GPU.
  "$python" -m pip install --quiet --no-cache-dir --no-compile k2==1.23.4 torch==1.13.1 'numpy<2'
  "$python" "$step" cpu
fi >&2
echo "$python"
