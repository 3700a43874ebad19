"""Tells a lesion of a taught disease from one of each seen disease."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .regression import solve_positive
from .statistics import Statistics

CELL_SHARE, RIDGE = 0.1, 0.3
PRIOR_ODDS = 2
"""Before its pixels are seen, a lesion is this many times likelier to be of a seen disease."""
TOLD_APART = 1.5
"""The separation, in standard deviations, under which two diseases are called confused."""
WIDEST = 12
"""Lesions are no Gaussians, so a larger separation promises no more than this one."""


def contrast_rows(new_means: Tensor, statistics: Statistics) -> Tensor:
    """(n, C, D + 1) for each of n mean features of the new disease: Fisher's discriminant against
    each seen disease, scaled so that the seen one's lesions have mean 0 and variance 1.

    Each half of the training patients gives a direction, and the other half its scale.
    """
    cells, halves = statistics.absence.covariance, []
    means, covariances = statistics.lesion_means, statistics.lesion_covariances.float()
    for own, other in ((0, 1), (1, 0)):
        spread = torch.lerp(covariances[own], cells, CELL_SHARE)
        spread.diagonal().add_(RIDGE * spread.diagonal().mean() + 1e-4)
        differences = new_means[:, None] - means[own]
        weights = solve_positive(spread, differences.flatten(0, 1)).view_as(differences)
        # With a handful of training lesions, their covariance misses most directions.
        scale = torch.lerp(covariances[other], cells, CELL_SHARE / 10)
        weights = weights / (weights @ scale * weights).sum(-1, keepdim=True).clamp(1e-12).sqrt()
        halves.append(torch.cat([weights, -(weights * means[other]).sum(-1, keepdim=True)], -1))
    return (halves[0] + halves[1]) / 2


@dataclass(frozen=True)
class Contrast:
    diseases: list[str]
    rates: Tensor  # (C,): the share of training frames with each
    rows: Tensor  # (C, D + 1)
    separations: Tensor  # (C,): what the rows gave the left-out examples

    @classmethod
    def empty(cls, width: int) -> 'Contrast':
        return cls([], torch.zeros(0), torch.zeros(0, width + 1), torch.zeros(0))

    @property
    def confused_with(self) -> list[str]:
        return [name for name, gap in zip(self.diseases, self.separations) if gap < TOLD_APART]

    def seen_odds(self, values: Tensor) -> dict[str, float]:
        """From the rows' (C,) values for a lesion, the odds that it is each seen disease and not
        the taught one. Where the examples showed no separation, no value can lower them."""
        gaps = self.separations.clamp(0, WIDEST)
        odds = PRIOR_ODDS * (gaps * (gaps / 2 - values)).double().exp()
        return dict(zip(self.diseases, odds.tolist()))
