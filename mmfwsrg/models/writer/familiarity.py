"""Whether a frame is like the training frames, by its mean frozen feature."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..hardware import seeded

FOLDS, MOST_AXES, FRAMES_PER_AXIS = 5, 48, 4
USUAL, MARGIN = 0.99, 1.5
"""The bar is this many times the distance within which that share of held-out frames lies."""


@dataclass(frozen=True)
class Familiarity:
    """A Gaussian with a few principal axes: too few to hold any one training frame."""

    mean: Tensor  # (D,)
    axes: Tensor  # (D, K)
    variances: Tensor  # (K,)
    rest: float
    """The variance along every other direction."""
    bar: float = 0

    @classmethod
    def fit(cls, summaries: Tensor, patients: Sequence[str]) -> 'Familiarity | None':
        """From (F, D). With too few patients nothing can be held out, and no bar be set."""
        numbers = {patient: number for number, patient in enumerate(sorted(set(patients)))}
        if len(numbers) < FOLDS:
            return None
        folds = torch.tensor([numbers[patient] % FOLDS for patient in patients])
        held_out = torch.cat(
            [cls._of(summaries[folds != i]).distances(summaries[folds == i]) for i in range(FOLDS)]
        )
        return replace(cls._of(summaries), bar=MARGIN * float(held_out.quantile(USUAL)))

    @classmethod
    def _of(cls, summaries: Tensor) -> 'Familiarity':
        centred, width = summaries - summaries.mean(0), summaries.shape[1]
        count = max(1, min(MOST_AXES, len(summaries) // FRAMES_PER_AXIS, width // 2))
        with seeded(0):
            _, values, axes = torch.svd_lowrank(centred, count)
        rest = float((centred - centred @ axes @ axes.T).square().mean().clamp(min=1e-8))
        return cls(summaries.mean(0), axes, values.square() / len(summaries) + rest, rest)

    def distances(self, summaries: Tensor) -> Tensor:
        """(F,): Mahalanobis distances, for each dimension."""
        along = (centred := summaries - self.mean) @ self.axes
        across = (centred - along @ self.axes.T).square().sum(1) / self.rest
        return (((along.square() / self.variances).sum(1) + across) / len(self.mean)).sqrt()

    def knows(self, cells: Tensor) -> bool:
        """Of a frame's (H, W, D) features."""
        return float(self.distances(summarise(cells)[None])) <= self.bar


def summarise(cells: Tensor) -> Tensor:
    return cells.float().mean((0, 1))
