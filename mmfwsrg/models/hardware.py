"""Which way of computing suits the device."""

import os

import torch
from torch import Tensor


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == 'cuda':
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def has_many_lanes(values: Tensor) -> bool:
    """Whether more arithmetic in fewer calls pays, as it does on a GPU."""
    return values.is_cuda


def wants_cuda_kernels(values: Tensor) -> bool:
    """Fused convolutions and the decoder's CUDA graph, which cannot be tested on a CPU."""
    return values.is_cuda and os.environ.get('MMFWSRG_CUDA_KERNELS') == '1'
