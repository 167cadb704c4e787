# shellcheck shell=bash
# Source this to use the recipe's scripts: it sets PATH, and in a checkout it makes .venv on first use.
# PYTHON chooses the interpreter, and FARFIELD_EXTRAS adds extras such as "test". FARFIELD_VENV names an environment
# to use as it is, in place of .venv. See docs/install.md.

FARFIELD_ROOT=$(cd "$(dirname "${BASH_SOURCE[0]:-$0}")" >/dev/null && pwd)
export FARFIELD_ROOT

# The mark is written last and names what was installed, so a broken or outdated installation is done again.
farfield_mark() {
  echo "$FARFIELD_ROOT $(cksum <"$FARFIELD_ROOT/pyproject.toml")"
}

farfield_is_installed() {
  local venv=$FARFIELD_ROOT/.venv
  [[ -x $venv/bin/python && $(cat "$venv/.installed-${FARFIELD_EXTRAS:-}" 2>/dev/null) == "$(farfield_mark)" ]]
}

# Keeps a .venv that works, as it may hold the user's own packages, unless PYTHON is changed after a failed first try.
farfield_make_venv() {
  if ! .venv/bin/python -c 'import sys; sys.exit(sys.prefix == sys.base_prefix)' 2>/dev/null ||
    [[ -n ${PYTHON:-} && ! -e .venv/.installed- && $("$1" -V) != "$(.venv/bin/python -V)" ]]; then
    "$1" -m venv --clear --without-pip .venv || return
  fi
  # Pip writes INSTALLER last, and would take a package that lacks it for complete.
  find .venv/lib/*/site-packages -maxdepth 1 -name '*.dist-info' ! -exec test -e '{}/INSTALLER' ';' -exec rm -r '{}' +
  [[ -n $(find .venv/lib/*/site-packages -maxdepth 1 -name 'pip-*.dist-info') ]] || .venv/bin/python -m ensurepip >/dev/null
}

# The tested versions, but only of what is not there yet: the user may have chosen a build of torch.
farfield_constraints() {
  grep -s -i -v -f <(.venv/bin/python -m pip list --format freeze | sed 's/^/^/; s/==.*/<=/') constraints.txt || true
}

# Prints the interpreter's path if it is the version of .python-version, or newer.
farfield_new_enough() {
  "$1" -c 'import sys; sys.version_info < tuple(map(int, sys.argv[1].split("."))) and sys.exit(1); print(sys.executable)' \
    "$(cat "$FARFIELD_ROOT/.python-version")" 2>/dev/null
}

farfield_install() (
  local extras=${FARFIELD_EXTRAS:-} wanted python versions=(--prefer-binary --constraint .venv/constraints.txt)
  wanted=$(cat "$FARFIELD_ROOT/.python-version") || return
  [[ -n ${PYTHON:-} ]] || cd "$FARFIELD_ROOT" || return # pyenv reads .python-version in the current folder
  if ! python=$(farfield_new_enough "${PYTHON:-python$wanted}" || { [[ -z ${PYTHON:-} ]] && farfield_new_enough .venv/bin/python; }); then
    echo "error: farfield needs Python $wanted: put python$wanted on PATH (\`uv python install $wanted\` does), or set PYTHON to it" >&2
    return 1
  fi
  cd "$FARFIELD_ROOT" || return
  if [[ -z ${PYTHON:-} || -e .venv/.installed- ]] && .venv/bin/python -V &>/dev/null && ! farfield_new_enough .venv/bin/python >/dev/null; then
    echo "error: $PWD/.venv has $(.venv/bin/python -V), and farfield needs $wanted. Remove that folder, and run this again" >&2
    return 1
  fi
  exec 9>>.venv.lock
  if ! "$python" -c 'import fcntl; fcntl.flock(9, fcntl.LOCK_EX | fcntl.LOCK_NB)' 2>/dev/null; then
    echo "Waiting for another installation into $PWD/.venv" >&2
    "$python" -c 'import fcntl; fcntl.flock(9, fcntl.LOCK_EX)' || return
  fi
  farfield_is_installed && return

  echo "Installing farfield into $PWD/.venv: about 6.5 GB in all, most of it torch" >&2
  if ! farfield_make_venv "$python"; then
    echo "error: $python could not make .venv; on Debian and Ubuntu it needs the package python3-venv" >&2
    return 1
  fi
  farfield_constraints >.venv/constraints.txt
  [[ -d wheels ]] && versions=(--no-index --find-links wheels)
  if ! .venv/bin/python -m pip install --quiet "${versions[@]}" --editable ".${extras:+[$extras]}"; then
    cat >&2 <<END
error: the installation failed for the reason above. Run the same command again to complete it.
Without a network it needs the wheel of each package in pyproject.toml, in the folder $PWD/wheels
To make that folder, run this in a checkout on a machine with a network, the same system and $(.venv/bin/python -V):
  python$wanted -m pip wheel --prefer-binary --constraint constraints.txt --wheel-dir wheels '.${extras:+[$extras]}' hatchling editables
END
    return 1
  fi
  farfield_mark | tee ".venv/.installed-$extras" >.venv/.installed-
)

if [[ -d $FARFIELD_ROOT/.farfield/bin ]]; then # written by `farfield init`, and leads to the installed package
  export PATH=$FARFIELD_ROOT/.farfield/bin:$PATH
elif [[ -n ${FARFIELD_VENV:-} ]]; then
  [[ -x $FARFIELD_VENV/bin/farfield ]] || { echo "error: FARFIELD_VENV: $FARFIELD_VENV has no bin/farfield" >&2 && return 1; }
  PATH=$(cd "$FARFIELD_VENV/bin" >/dev/null && pwd):$PATH
else
  { farfield_is_installed || farfield_install; } && export PATH=$FARFIELD_ROOT/.venv/bin:$PATH
fi
