#!/usr/bin/env bash
# GMM-HMMs on CMU's AN4. It takes the options of ../../run.sh and needs --corpus; see README.md here.
here=$(dirname "$0")
exec "$here/../../run.sh" --default-conf "$here/conf/an4.yaml" "$@"
