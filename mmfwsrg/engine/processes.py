"""Joins the other processes of a distributed run."""

import os
import subprocess
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any

import torch
import torch.distributed
from mmengine.dist import all_gather_object, init_dist, is_distributed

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
        return device
    if launcher == 'mpi':
        raise UserError('--launcher mpi needs GPUs. On CPUs use pytorch or slurm.')
    if launcher == 'slurm':
        _describe_slurm_job()
    # MMEngine's own start selects a GPU, whatever the back end.
    torch.distributed.init_process_group('gloo')
    return device


def _describe_slurm_job() -> None:
    """In the variables that torchrun would set."""
    os.environ.update(RANK=os.environ['SLURM_PROCID'], WORLD_SIZE=os.environ['SLURM_NTASKS'])
    os.environ.setdefault('MASTER_PORT', '29500')
    if 'MASTER_ADDR' not in os.environ:
        command = ['scontrol', 'show', 'hostname', os.environ['SLURM_NODELIST']]
        os.environ['MASTER_ADDR'] = subprocess.check_output(command, text=True).split()[0]


def patient_gather() -> Callable[[Any], list[Any]]:
    """Gives every process's value. The usual group gives up on a process that is minutes late."""
    if not is_distributed():
        return lambda value: [value]
    group = torch.distributed.new_group(backend='gloo', timeout=timedelta(days=30))
    return partial(all_gather_object, group=group)
