#!/usr/bin/env bash
# Shared by dist_*.sh and slurm_*.sh. The variables are those of MMDetection's scripts.
set -euo pipefail
export PYTHONPATH="$(dirname "$0")/..${PYTHONPATH:+:$PYTHONPATH}"

if [ "$1" = torchrun ]; then
  exec "${PYTHON:-python}" -m torch.distributed.run \
    --nnodes="${NNODES:-1}" --node-rank="${NODE_RANK:-0}" --nproc-per-node="$2" \
    --master-addr="${MASTER_ADDR:-127.0.0.1}" --master-port="${PORT:-29500}" \
    -m mmfwsrg "${@:3}" --launcher pytorch
fi
exec srun -p "$2" --job-name="$3" --gres="gpu:${GPUS_PER_NODE:-8}" --ntasks="${GPUS:-8}" \
  --ntasks-per-node="${GPUS_PER_NODE:-8}" --cpus-per-task="${CPUS_PER_TASK:-5}" \
  --kill-on-bad-exit=1 ${SRUN_ARGS:-} "${PYTHON:-python}" -u -m mmfwsrg "${@:4}" --launcher slurm
