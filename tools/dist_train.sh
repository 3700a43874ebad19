#!/usr/bin/env bash
# tools/dist_train.sh CONFIG GPUS [options of train]
exec "$(dirname "$0")/launch.sh" torchrun "$2" train "$1" "${@:3}"
