#!/usr/bin/env bash
# tools/slurm_test.sh PARTITION JOB_NAME CONFIG CHECKPOINT [options of test]
exec "$(dirname "$0")/launch.sh" slurm "$1" "$2" test "${@:3}"
