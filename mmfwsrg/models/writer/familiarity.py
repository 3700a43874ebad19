"""Whether a frame is like the training frames, by the mean of its frozen features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..hardware import seeded
from .regression import numbered

FOLDS, MOST_AXES, FRAMES_PER_AXIS = 5, 24, 4
USUAL, MARGIN = 0.99, 1.2
"""The bar is this many times the distance within which that share of held-out frames lies."""
LOWEST_BAR = 0.25
"""Of the spread of one frame's cells. Where all frames are alike, a new JPEG setting moves a frame
further than a new patient does, but not this far."""


@dataclass(frozen=True)
class Familiarity:
    """The training frames' mean and main axes: too few to hold any one frame."""

    mean: Tensor  # (D,)
    axes: Tensor  # (D, K)
    bar: float = 0

    @classmethod
    def fit(cls, summaries: Tensor, patients: Sequence[str]) -> 'Familiarity | None':
        """From (F, 2, D) results of `summarise`. Too few patients leave none to hold out."""
        if len(set(patients)) < FOLDS:
            return None
        means, spreads = summaries.unbind(1)
        folds = numbered(patients) % FOLDS
        held_out = [cls._of(means[folds != i]).distances(means[folds == i]) for i in range(FOLDS)]
        usual, spread = torch.cat(held_out).quantile(USUAL), spreads.square().mean().sqrt()
        return replace(cls._of(means), bar=float(max(MARGIN * usual, LOWEST_BAR * spread)))

    @classmethod
    def _of(cls, means: Tensor) -> 'Familiarity':
        count = max(1, min(MOST_AXES, min(means.shape) // FRAMES_PER_AXIS))
        with seeded(0):
            return cls(means.mean(0), torch.pca_lowrank(means, count, niter=4)[2])

    def distances(self, means: Tensor) -> Tensor:
        """(F,): how much of each frame's (D,) mean the axes leave unexplained."""
        centred = means - self.mean
        return (centred - centred @ self.axes @ self.axes.T).square().mean(1).sqrt()

    def knows(self, cells: Tensor) -> bool:
        """Of a frame's (H, W, D) features."""
        return float(self.distances(_deepest(cells).mean(0)[None])) <= self.bar


def summarise(cells: Tensor) -> Tensor:
    """(2, D): their mean and spread."""
    deepest = _deepest(cells)
    return torch.stack([deepest.mean(0), deepest.std(0, correction=0)])


def _deepest(cells: Tensor) -> Tensor:
    """The last third of the features, which sees more content than noise."""
    return cells[..., -(cells.shape[-1] // 3) :].flatten(0, 1).float()
