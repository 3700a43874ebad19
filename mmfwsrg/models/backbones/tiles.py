"""Runs a network over a large picture piece by piece."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor


def count_tiles(shape: Sequence[int], tile: int | None) -> int:
    return -(-shape[0] // tile) * -(-shape[1] // tile) if tile else 1


def tiled(
    network: Callable[[Tensor], Sequence[Tensor]], pixels: Tensor, tile: int | None, margin: int
) -> Sequence[Tensor]:
    """The maps of (F, 3, H, W) `pixels`, stitched from tiles that each see `margin` px around them.

    `tile`, `margin`, H and W must be multiples of every map's stride.
    """
    height, width = pixels.shape[2:]
    if not tile or count_tiles((height, width), tile) == 1:
        return network(pixels)

    def maps_of(top: int, left: int) -> list[Tensor]:
        above, before = min(top, margin), min(left, margin)
        piece = pixels[..., top - above : top + tile + margin, left - before : left + tile + margin]
        cut = []
        for level in network(piece):
            stride = piece.shape[2] // level.shape[2]
            inner = level[..., above // stride :, before // stride :]
            cut.append(inner[..., : tile // stride, : tile // stride])
        return cut

    rows = []
    for top in range(0, height, tile):
        pieces = [maps_of(top, left) for left in range(0, width, tile)]
        rows.append([torch.cat(level, 3) for level in zip(*pieces)])
    return [torch.cat(level, 2) for level in zip(*rows)]
