#!/usr/bin/env bash
# The study of Marino and Hain on AMI. It takes the options of ../../run.sh; see README.md here.
here=$(dirname "$0")
exec "$here/../../run.sh" --default-conf "$here/conf/ami_paper.yaml" "$@"
