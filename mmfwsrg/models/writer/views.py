"""Where every case has the same few views, which view each frame is.

The order of the files tells that, unless the frames' looks clearly speak against it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from .regression import Design

FOLDS, RIDGE = 5, 1
USUAL, LOWEST_BAR = 0.98, 0.5


@dataclass(frozen=True)
class Views:
    weights: Tensor  # (D, N)
    biases: Tensor  # (N,)
    bar: float
    """How much better another order may fit, as it does for a few cases in the right order."""
    can_sort: bool
    """Whether the looks alone put held-out cases in order often enough."""

    @classmethod
    def fit(cls, means: Tensor, patients: Sequence[str], precision: float) -> 'Views':
        """From the (B, N, D) mean features of each case's frames."""
        cases, count = means.shape[:2]
        design = Design.of(means.flatten(0, 1), torch.arange(cases * count))
        labels, numbers = torch.eye(count).repeat(cases, 1), {x: i for i, x in enumerate(patients)}
        folds = torch.tensor([numbers[x] % FOLDS for x in patients]).repeat_interleave(count)
        outputs = design.held_out(labels, folds, RIDGE).view(cases, count, count)
        gains = torch.tensor([_best_order(own)[1] for own in outputs])
        rows, biases = zip(*(design.solve(column, RIDGE) for column in labels.T))
        bar = max(LOWEST_BAR, float(gains.quantile(USUAL)))
        can_sort = bool(outputs.any() and (gains <= 0).float().mean() >= precision)
        return cls(torch.stack(rows, 1), torch.tensor(biases), bar, can_sort)

    def of(self, means: Tensor) -> list[int] | None:
        """The view of each of a case's N frames, or None if that cannot be told."""
        order, gain = _best_order(means @ self.weights + self.biases)
        if gain <= self.bar:
            return list(range(len(means)))
        return order if self.can_sort else None


def _best_order(outputs: Tensor) -> tuple[list[int], float]:
    """And how much better it fits than the given one."""
    frames, views = linear_sum_assignment(outputs.numpy(), maximize=True)
    return views.tolist(), float((outputs[frames, views] - outputs.diagonal()).sum())
