#!/usr/bin/env bash
# tools/slurm_train.sh PARTITION JOB_NAME CONFIG WORK_DIR [options of train]
exec "$(dirname "$0")/launch.sh" slurm "$1" "$2" train "$3" --work-dir "$4" "${@:5}"
