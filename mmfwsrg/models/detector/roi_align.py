"""RoIAlign on padded (F, R, 4) boxes and channels-last maps, equal to torchvision's aligned one."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag


def taps(low: Tensor, high: Tensor, cells: Tensor | int, bins: int, samples: int) -> list[Tensor]:
    """Along one axis, the cells that each bin reads and their weights: (F, R, bins, 2 samples)."""
    steps = (torch.arange(bins * samples, device=low.device) + 0.5) / (bins * samples)
    last = cells - 1
    points = (low[..., None] - 0.5 + (high - low)[..., None] * steps).clamp(min=0).clamp(max=last)
    before = points.floor()
    index = torch.stack([before, (before + 1).clamp(max=last)], -1).int()
    weight = torch.stack([1 - (points - before), points - before], -1) / samples
    return [part.view(*low.shape, bins, 2 * samples) for part in (index, weight)]


def align_weights(
    boxes: Tensor, shape: Sequence[int], bins: int, samples: int, dtype: torch.dtype
) -> Tensor:
    """(F, R, bins, bins, H * W): RoIAlign as a matrix, for one small map. Boxes are in cells."""
    axes = []
    for axis, cells in zip((1, 0), shape):
        index, weight = taps(boxes[..., axis], boxes[..., axis + 2], cells, bins, samples)
        dense = weight.new_zeros(*weight.shape[:-1], cells).scatter_add_(-1, index.long(), weight)
        axes.append(dense.to(dtype))
    rows, columns = axes
    return (rows[:, :, :, None, :, None] * columns[:, :, None, :, None, :]).flatten(4)


def align_by_matrix(features: Tensor, weights: Tensor) -> Tensor:
    """(F * R, D, bins, bins), channels last."""
    pooled = weights.flatten(1, 3) @ features.flatten(2).mT
    return pooled.view(-1, *weights.shape[2:4], features.shape[1]).permute(0, 3, 1, 2)


def align_by_lookup(
    maps: Sequence[Tensor],
    strides: Sequence[int],
    boxes: Tensor,
    levels: Tensor,
    bins: int,
    samples: int,
) -> Tensor:
    """(F, R, bins * bins * D): each box pooled from its own level, in one weighted lookup."""
    table = torch.cat([level.flatten(2).mT for level in maps], 1)
    facts = torch.tensor([[*level.shape[2:], s] for level, s in zip(maps, strides)]).int()
    areas = facts[:, 0] * facts[:, 1]
    facts = torch.cat([facts, (areas.cumsum(0) - areas).int()[:, None]], 1)
    height, width, stride, start = facts.to(boxes.device, non_blocking=True)[levels].split(1, -1)
    x1, y1, x2, y2 = (boxes / stride).unbind(-1)
    rows, row_weights = taps(y1, y2, height, bins, samples)
    columns, column_weights = taps(x1, x2, width, bins, samples)
    frames = torch.arange(len(boxes), dtype=torch.int, device=boxes.device).view(-1, 1, 1)
    rows = rows * width[..., None] + (start + frames * table.shape[1])[..., None]
    index = rows[:, :, :, None, :, None] + columns[:, :, None, :, None, :]
    weights = row_weights[:, :, :, None, :, None] * column_weights[:, :, None, :, None, :]
    bag = 4 * samples**2
    pooled = embedding_bag(
        index.view(-1, bag),
        table.flatten(0, 1),
        per_sample_weights=weights.view(-1, bag).to(table.dtype),
        mode='sum',
    )
    return pooled.view(*boxes.shape[:2], -1)
