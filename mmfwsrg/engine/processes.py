"""Joins the other processes of a distributed run."""

import os

import torch
import torch.distributed
from mmengine.dist import init_dist, is_distributed

from mmfwsrg.errors import UserError
from mmfwsrg.models.hardware import choose_device


def join(launcher: str, device: str | None = None) -> str:
    """Returns this process's device."""
    if launcher != 'none' and device and ':' in device:
        raise UserError('Each process takes its own GPU. Choose them with CUDA_VISIBLE_DEVICES.')
    device = choose_device(device)
    if launcher == 'none' or is_distributed():
        return device
    needed = {'pytorch': 'RANK', 'slurm': 'SLURM_PROCID'}.get(launcher)
    if needed and needed not in os.environ:
        raise UserError(f'--launcher {launcher} needs {needed}. Start it with a tools/*.sh script.')
    if device == 'cuda':
        init_dist(launcher)
    elif launcher == 'pytorch':
        # MMEngine's own start selects a GPU, whatever the back end.
        torch.distributed.init_process_group('gloo')
    else:
        raise UserError(f'--launcher {launcher} needs GPUs. On CPUs use tools/dist_train.sh.')
    return device
