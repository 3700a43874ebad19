"""A padded 3x3 convolution on many 4x4 maps, with 64 multiplications in place of 144.

This is Winograd's F(2x2, 3x3). cuDNN makes such choices by itself, but oneDNN does not.
"""

import torch
from torch import Tensor

BLOCK = 100
"""Regions at a time, so that their terms stay in the cache."""

FILTER = torch.tensor([[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]])
INPUT = torch.tensor([[1.0, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, 1, 0, -1]])
OUTPUT = torch.tensor([[1.0, 1, 1, 0], [0, 1, -1, -1]])

# Along one axis, the two tiles read the cells -1 to 2 and 1 to 4, where -1 and 4 are padding.
_READ = INPUT @ torch.eye(6)[:, 1:5].unfold(0, 4, 2).mT  # (tile, term, cell)
_WRITE = torch.eye(4).view(4, 2, 2).transpose(0, 1) @ OUTPUT  # (tile, cell, term)
SPREAD = torch.einsum('siy,tjx->ijstyx', _READ, _READ).reshape(64, 16)
COLLECT = torch.einsum('syi,txj->yxijst', _WRITE, _WRITE).reshape(16, 64)
TERMS = torch.kron(FILTER, FILTER)


def convolve(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`conv2d(x, weight, bias, padding=1)` for channels-last (R, D, 4, 4)."""
    taps = weight.permute(2, 3, 1, 0).flatten(0, 1)
    terms = (TERMS.to(x) @ taps.flatten(1)).view(16, *taps.shape[1:])
    blocks = []
    for block in x.split(BLOCK):
        spread = SPREAD.to(x) @ block.flatten(2).permute(2, 0, 1).flatten(1)
        cells = COLLECT.to(x) @ (spread.view(16, -1, x.shape[1]) @ terms).view(64, -1)
        blocks.append(cells.view(16, len(block), -1).transpose(0, 1))
    return torch.cat(blocks).add_(bias).mT.unflatten(2, (4, 4))
