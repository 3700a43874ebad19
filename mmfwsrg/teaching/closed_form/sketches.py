"""A few cells that stand for a whole case, so that a new disease can rank many cases at once.

A disease's map is linear in the cells, so it peaks at an outlying one. A sketch keeps the cells
that lie farthest from each other, in 8 bits.
"""

from collections.abc import Iterable
from math import ceil

import numpy as np
import torch
from torch import Tensor

CELLS, FEWEST_OF_A_FRAME, MOST_GATHERED = 128, 16, 1024


def sketch_type(width: int) -> np.dtype:
    return np.dtype([('cells', np.int8, (CELLS, width)), ('steps', np.float32, CELLS)])


def make_sketch(grids: Iterable[Tensor], frames: int) -> np.ndarray:
    """From the (H, W, D) cells of each of a case's frames."""
    gathered: list[Tensor] = []
    for grid in grids:
        share = max(FEWEST_OF_A_FRAME, ceil(CELLS / frames))
        gathered.append(farthest(grid.flatten(0, 1).float(), share))
        if sum(map(len, gathered)) > MOST_GATHERED:
            gathered = [farthest(torch.cat(gathered), CELLS)]
    cells = farthest(torch.cat(gathered), CELLS)
    steps = cells.abs().amax(1).clamp(min=1e-6) / 127
    return np.array(((cells / steps[:, None]).round(), steps), sketch_type(cells.shape[1]))


def farthest(cells: Tensor, count: int) -> Tensor:
    """Each is the farthest from the mean and from those before it. Too few cells are repeated."""
    centred = cells - cells.mean(0)
    products = (centred @ centred.T).numpy()
    lengths = products.diagonal()
    nearest, chosen = lengths, []
    for _ in range(count):
        chosen.append(index := int(nearest.argmax()))
        nearest = np.minimum(nearest, lengths + lengths[index] - 2 * products[index])
    return cells[chosen]


def estimate_peaks(sketches: np.ndarray, row: Tensor) -> np.ndarray:
    """For each sketch, the highest value that a (D + 1,) row gives one of its cells."""
    weights = row.numpy()
    values = np.einsum('nkd,d->nk', sketches['cells'], weights[:-1]) * sketches['steps']
    return values.max(1) + weights[-1]
