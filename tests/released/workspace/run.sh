#!/usr/bin/env bash
# From array recordings to a table of word error rates. See ./run.sh --help and docs/recipe.md.
#
#   ./run.sh                                        the demo, on simulated meetings
#   ./run.sh --stage 3 --frontend mvdr8             add a front-end's rows
#   ./run.sh --conf conf/experiment/paper.yaml      the whole study of Marino and Hain
set -euo pipefail
root=$(dirname "$0")
# shellcheck source=path.sh
source "$root/path.sh"
# shellcheck source=utils/stages.sh
source "$root/utils/stages.sh"

#                                                               the same work, as a script of its own
stage 0 corpus    "get or simulate the corpus"                # local/download_ami.py, local/simulate.py
stage 1 sets      "manifests, movement classes and sets"      # local/prepare_ami.py, local/make_ami_sets.py
stage 2 lang      "lexicon and language model"                # steps/make_lang.py
stage 3 frontends "front-ends"                                # steps/enhance.py
stage 4 features  "features, with CMN and CVN"                # steps/make_features.py
stage 5 gmm       "GMM-HMM training"                          # steps/train_gmm.py, steps/align.py
stage 6 sat       "speaker-adaptive training"                 # steps/train_gmm.py
stage 7 neural    "neural models"                             # steps/train_neural.py
stage 8 decode    "decoding, with test-time adaptation"       # steps/make_graph.py, steps/decode.py
stage 9 score     "scoring and the report"                    # steps/score.py

run_stages farfield.cli.recipe "$@"
