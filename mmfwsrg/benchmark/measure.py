"""Runs every workload."""

import platform
import resource
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from mmengine import Config

from mmfwsrg.errors import UserError
from mmfwsrg.models.hardware import choose_device
from mmfwsrg.progress import say

from .inputs import random_checkpoint
from .networks import Networks
from .reporting import Reporting
from .timing import Timer


def run_benchmark(
    config: Config, quick: bool, device: str | None = None, only: Sequence[str] | None = None
) -> dict[str, Any]:
    torch.manual_seed(0)
    on_gpu = (chosen := torch.device(choose_device(device))).type == 'cuda'
    detected, trained, repeats = (2, 2, 1) if quick else (62, 64, 5) if on_gpu else (8, 8, 5)
    checkpoint, timer = random_checkpoint(config, chosen), Timer(chosen, repeats)
    networks = Networks(config, checkpoint, timer)
    results = {
        'format': 1,
        'device': torch.cuda.get_device_name() if on_gpu else platform.machine(),
        'threads': torch.get_num_threads(),
        'torch': torch.__version__,
        'canvas': checkpoint.spec.canvas,
    }
    with tempfile.TemporaryDirectory() as folder:
        reporting = Reporting(checkpoint, timer, Path(folder), detected)
        works: dict[str, Callable[[], dict[str, float]]] = {
            'decode': networks.decode,
            'case': reporting.case,
            'encoder': reporting.encoder,
            'taught': reporting.taught,
            'again': reporting.again,
            'start_up': reporting.start_up,
            'detect': lambda: networks.detect(detected),
            'train': lambda: networks.train(trained),
        }
        if unknown := [name for name in only or () if name not in works]:
            raise UserError(f'There is no work {unknown[0]!r}. Choose from {", ".join(works)}.')
        for name in only or works:
            results[name] = figures = works[name]()
            if figures:
                say(f'{name}: ' + ', '.join(f'{k} {v:.4g}' for k, v in figures.items()))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    unit = 2**20 if sys.platform == 'darwin' else 2**10
    return results | {'peak_memory': {'process_mib': peak / unit}}
