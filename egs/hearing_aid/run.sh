#!/usr/bin/env -S bash # this comment, and the one on the check below, hide the CR of a file saved with CRLF
# The localisation study of Anemüller and Schoof, and a better network. See --help and docs/hearing_aid.md.
#
#   egs/hearing_aid/run.sh                                                        synthetic voices, a rigid sphere
#   egs/hearing_aid/run.sh --conf kayser --speech DIR --responses DIR --room DIR  real speech, a measured head
[[ $(<"$0") != *$'\r'* ]] || { echo "error: $0 has Windows line ends (CRLF); save it with LF" >&2; exit 1; } # first
set -euo pipefail
root=$(dirname "$0")/../..
# shellcheck source=path.sh
source "$root/path.sh"
# shellcheck source=utils/stages.sh
source "$root/utils/stages.sh"

stage 0 speech    "dry speech of training, dev and test talkers"
stage 1 responses "impulse responses"
stage 2 paper     "the paper's networks"
stage 3 better    "the better networks"
stage 4 test      "tests, with SRP-PHAT"
stage 5 report    "tables and figures"

run_stages farfield.cli.hearing_aid "$@"
