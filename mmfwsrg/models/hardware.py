"""Which way of computing suits the device, and its random state."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor


def default_device() -> str:
    return 'cuda' if torch.cuda.is_available() else 'cpu'


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == 'cuda':
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def autocast(device: torch.device, amp: bool | None) -> torch.autocast:
    """bfloat16 if `amp`, and with None wherever the hardware has it."""
    enabled = has_fast_bfloat16(device) if amp is None else amp
    return torch.autocast(device.type, torch.bfloat16, enabled)


def has_many_lanes(values: Tensor) -> bool:
    """Whether more arithmetic in fewer calls pays, as it does on a GPU."""
    return values.is_cuda


@contextmanager
def seeded(seed: int) -> Iterator[random.Random]:
    with torch.random.fork_rng([torch.cuda.current_device()] if torch.cuda.is_available() else []):
        torch.manual_seed(seed)
        yield random.Random(seed)
