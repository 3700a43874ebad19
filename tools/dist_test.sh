#!/usr/bin/env bash
# tools/dist_test.sh CONFIG CHECKPOINT GPUS [options of test]
exec "$(dirname "$0")/launch.sh" torchrun "$3" test "$1" "$2" "${@:4}"
