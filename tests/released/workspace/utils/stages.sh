# shellcheck shell=bash
# The two words that run.sh is written in.

defined_stages=()

# stage NUMBER NAME TITLE
stage() {
  defined_stages+=(--define-stage "$*")
}

# run_stages MODULE OPTION...: the Python module plans the stages' jobs.
# One process runs all the chosen stages, so that a later stage's jobs fill the cores that an earlier one leaves idle.
run_stages() {
  exec python -m "$1" "${defined_stages[@]}" "${@:2}"
}
