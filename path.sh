# shellcheck shell=bash
# Source this to use the recipe's scripts: it makes .venv on first use and sets PATH.
# PYTHON chooses the interpreter, and FARFIELD_EXTRAS adds extras such as "gpu".

FARFIELD_ROOT=$(cd "$(dirname "${BASH_SOURCE[0]:-$0}")" && pwd)

farfield_install() {
  local venv=$FARFIELD_ROOT/.venv extras=${FARFIELD_EXTRAS:-} python=${PYTHON:-python3}
  # The mark is written last and names what was installed, so a broken or outdated installation is done again.
  local mark=$venv/.installed-$extras wanted
  wanted="$FARFIELD_ROOT $(cksum <"$FARFIELD_ROOT/pyproject.toml")"
  if [[ -f $mark && $(<"$mark") == "$wanted" ]]; then
    return
  fi
  if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    echo "error: farfield needs Python 3.11 or newer; set PYTHON to one" >&2
    return 1
  fi
  echo "Installing farfield into $venv: about 1 GB, and 5.5 GB more where an extra (gpu, test) needs torch" >&2
  "$python" -m venv "$venv" &&
    (cd "$FARFIELD_ROOT" && "$venv/bin/python" -m pip install --quiet --editable ".${extras:+[$extras]}") &&
    echo "$wanted" | tee "$mark" >"$venv/.installed-"
}

farfield_install &&
  export PATH=$FARFIELD_ROOT/.venv/bin:$PATH
