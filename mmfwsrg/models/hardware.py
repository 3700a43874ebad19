"""Which way of computing suits the device, and its random state."""

import random
import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from mmfwsrg.errors import UserError


def choose_device(name: str | None = None) -> str:
    """By default an NVIDIA or AMD GPU if there is one. Apple's is used only if asked for."""
    name = name or ('cuda' if torch.cuda.is_available() else 'cpu')
    if not re.fullmatch(r'cpu|mps|cuda(:\d+)?', name := str(name)):
        raise UserError(f'The device is cpu, cuda, cuda:N or mps, not {name!r}.')
    device = torch.device(name)
    gpus = torch.cuda.device_count() if device.type == 'cuda' else 0
    present = {'cpu': 1, 'cuda': gpus, 'mps': torch.backends.mps.is_available()}[device.type]
    if (device.index or 0) >= present:
        raise UserError(f'torch finds no device {name}. Check its driver, or use --device cpu.')
    if device.type == 'cuda':
        _check_kernels(device)
        if device.index is not None:  # CUDA graphs and random seeds go by the current one.
            torch.cuda.set_device(device)
    return name


def _check_kernels(device: torch.device) -> None:
    built = [int(x[1]) for arch in torch.cuda.get_arch_list() if (x := re.match(r'sm_(\d+)', arch))]
    major, minor = torch.cuda.get_device_capability(device)
    if built and 10 * major + minor < min(built):
        raise UserError(
            f'{torch.cuda.get_device_name(device)} is too old for this build of torch. Install '
            "torch's build for CUDA 12.6, or use --device cpu."
        )


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == 'cuda':
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == 'cpu' and torch.cpu._is_avx512_bf16_supported()


def has_cudnn(values: Tensor) -> bool:
    """ROCm calls itself CUDA, but lacks cuDNN's fused kernels."""
    return values.is_cuda and torch.version.hip is None and torch.backends.cudnn.enabled


def uses_bfloat16(device: torch.device, amp: bool | None) -> bool:
    """If `amp`, and with None wherever the hardware has it."""
    if amp and device.type != 'cpu' and not has_fast_bfloat16(device):
        raise UserError('This GPU has no bfloat16. Leave amp at None, or use --no-amp.')
    return has_fast_bfloat16(device) if amp is None else amp


def autocast(device: torch.device, amp: bool | None) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, uses_bfloat16(device, amp))


def pool_to_grid(maps: Tensor, grid: int) -> Tensor:
    """MPS pools only to a grid that divides the map, and CUDA's gradient is not deterministic."""
    if maps.is_mps or (maps.is_cuda and torch.are_deterministic_algorithms_enabled()):
        return adaptive_avg_pool2d(maps.cpu(), grid).to(maps.device)
    return adaptive_avg_pool2d(maps, grid)


def is_cuda(values: Tensor) -> bool:
    """Whether more arithmetic in fewer calls pays, as it does on a GPU."""
    return values.is_cuda


@contextmanager
def seeded(seed: int) -> Iterator[random.Random]:
    with torch.random.fork_rng([torch.cuda.current_device()] if torch.cuda.is_available() else []):
        torch.manual_seed(seed)
        yield random.Random(seed)
