#!/usr/bin/env -S bash # this comment, and the one on the check below, hide the CR of a file saved with CRLF
# GMM-HMMs on CMU's AN4. It takes the options of ../../run.sh and needs --corpus; see README.md here.
[[ $(<"$0") != *$'\r'* ]] || { echo "error: $0 has Windows line ends (CRLF); save it with LF" >&2; exit 1; } # first
set -euo pipefail
here=$(dirname "$0")
# shellcheck source=path.sh
source "$here/../../path.sh"
# shellcheck source=utils/stages.sh
source "$here/../../utils/stages.sh"

stage 0 corpus    "get or simulate the corpus"
stage 1 sets      "manifests, movement classes and sets"
stage 2 lang      "lexicon and language model"
stage 3 frontends "front-ends"
stage 4 features  "features, with CMN and CVN"
stage 5 gmm       "GMM-HMM training"
stage 6 sat       "speaker-adaptive training"
stage 7 neural    "neural models"
stage 8 decode    "decoding, with test-time adaptation"
stage 9 score     "scoring and the report"

run_stages farfield.cli.recipe --default-conf "$here/conf/an4.yaml" "$@"
