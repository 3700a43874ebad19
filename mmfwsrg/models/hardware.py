"""Which way of computing suits the device."""

import torch
from torch import Tensor


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == 'cuda':
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def has_many_lanes(values: Tensor) -> bool:
    """Whether more arithmetic in fewer calls pays, as it does on a GPU."""
    return values.is_cuda
