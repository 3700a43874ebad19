"""How fine a grid a disease needs, and boxes on that grid."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from mmfwsrg.structures import Box, Frame

from ..assessment import true_boxes

SIDES = (16, 32, 64, 128)
"""Diseases share these few grids, so that the encoder's work does not grow with their number."""
USUAL_SIDE = 32
FINE = 4
"""Points along a cell's side, on the grid where boxes are drawn."""
FEWEST_PIXELS = 6
"""Of the frame's own, along a cell's side. A finer grid would show the encoder nothing new."""
FEWEST_CELLS, ENOUGH_CELLS = 1.25, 5
"""Across the usual lesion."""


def grid_of(frame: Frame, side: int) -> tuple[int, int]:
    scale = side / max(frame.width, frame.height)
    return max(1, round(frame.height * scale)), max(1, round(frame.width * scale))


def useful_sides(frames: Sequence[Frame]) -> list[int]:
    pixels = np.median([max(frame.width, frame.height) for frame in frames])
    return [side for side in SIDES if side == SIDES[0] or side * FEWEST_PIXELS <= pixels]


def lesion_size(frames: Sequence[Frame], name: str) -> float:
    """The disease's median box side, as a share of the frame's longer side."""
    sides = [
        math.sqrt((x2 - x1) * (y2 - y1)) / max(frame.width, frame.height)
        for frame in frames
        for x1, y1, x2, y2 in true_boxes(frame, name)
    ]
    return float(np.median(sides))


def choose_side(frames: Sequence[Frame], size: float) -> int:
    """The usual grid, a coarser one for large lesions, or a finer one for those it would miss."""
    sides = useful_sides(frames)
    fitting = (s for s in sides if s * size >= (ENOUGH_CELLS if s < USUAL_SIDE else FEWEST_CELLS))
    return next(fitting, sides[-1])


def ellipse(frame: Frame, box: Box, grid: Sequence[int]) -> tuple[tuple[slice, slice], np.ndarray]:
    """The cells around the ellipse in a box, and the share of each that it covers."""
    spans, distances = [], []
    for cells, pixels, low, high in zip(grid, (frame.height, frame.width), box[1::-1], box[:1:-1]):
        centre = min((low + high) / 2 / pixels, 1) * cells
        radius = max((high - low) / 2 / pixels * cells, 1 / FINE)
        start, stop = max(0, math.floor(centre - radius)), min(cells, math.ceil(centre + radius))
        spans.append(slice(start, stop))
        distances.append(((np.arange(FINE * start, FINE * stop) + 0.5) / FINE - centre) / radius)
    inside = distances[0][:, None] ** 2 + distances[1] ** 2 <= 1
    shares = inside.reshape(len(inside) // FINE, FINE, -1, FINE).mean((1, 3), dtype=np.float32)
    return (spans[0], spans[1]), shares


def coverage(frame: Frame, boxes: Iterable[Box], grid: Sequence[int]) -> Tensor:
    """(H, W): how much of each cell the lesions in these boxes cover."""
    total = np.zeros(tuple(grid[:2]), np.float32)
    for box in boxes:
        cells, shares = ellipse(frame, box, grid[:2])
        total[cells] += shares
    return torch.from_numpy(total.clip(max=1))


def usable_cells(frame: Frame, grid: Sequence[int]) -> Tensor:
    """(H, W): the cells of an annotated frame outside the regions to ignore."""
    ignored = coverage(frame, (box.bbox for box in frame.boxes if box.ignore), grid)
    return (ignored == 0) & frame.annotated


def pool(values: Tensor, frame: Frame, box: Box) -> Tensor:
    """(D,): the mean of (H, W, D) values over the lesion in a box."""
    cells, shares = ellipse(frame, box, values.shape[:2])
    return torch.from_numpy(shares / shares.sum()).flatten() @ values[cells].flatten(0, 1).float()
