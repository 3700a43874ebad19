"""Ridge regression where a label belongs to a bag of rows, and holds if it holds for any of them.

"Bulges at L3-L4 and L4-L5" does not say which box is at which level.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..hardware import seeded

MOST_COMPONENTS = 384
ROUNDS = 4


@dataclass(frozen=True)
class Design:
    """The rows of one family of inputs, on their principal axes."""

    rows: Tensor  # (R, K), with a mean square length of 1
    bags: Tensor  # (R,)
    mean: Tensor  # (D,)
    axes: Tensor  # (D, K)

    @classmethod
    def of(cls, inputs: Tensor, bags: Tensor) -> 'Design':
        mean, spread = inputs.mean(0), inputs.std(0, correction=0)
        scale = 1 / (spread + spread.mean()).clamp(min=1e-6)
        scaled = (inputs - mean) * scale
        with seeded(0):
            axes = torch.svd_lowrank(scaled, min(MOST_COMPONENTS, *scaled.shape))[2]
        length = (scaled @ axes).square().sum(1).mean().sqrt().clamp(min=1e-6)
        return cls(scaled @ axes / length, bags, mean, scale[:, None] * axes / length)

    def fit(self, labels: Tensor, chosen: Tensor, ridge: float) -> tuple[Tensor, Tensor]:
        """Weights (K, P) and biases (P,), from the (B,) chosen bags of (B, P) labels."""
        rows, bags = self.rows[chosen[self.bags]], self.bags[chosen[self.bags]]
        centred, sizes = rows - rows.mean(0), bags.bincount(minlength=len(labels))
        solver = torch.linalg.solve(
            centred.T @ centred + ridge * torch.eye(rows.shape[1]), centred.T
        )
        targets = labels[bags] / sizes[bags, None].sqrt()
        for _ in range(ROUNDS if sizes.max() > 1 else 0):
            # The expectation step of a noisy OR: each row's chance, given that its bag has one.
            chances = (centred @ (solver @ targets) + targets.mean(0)).clamp(0.02, 0.98)
            none = torch.zeros_like(labels).index_add(0, bags, (-chances).log1p()).exp()
            targets = labels[bags] * chances / (1 - none[bags])
        weights = solver @ targets
        return weights, targets.mean(0) - rows.mean(0) @ weights

    def held_out(self, labels: Tensor, folds: Tensor, ridge: float) -> Tensor:
        """(B, P): each bag's highest output, from a fit without its fold. 0 with a single fold."""
        outputs = torch.zeros(len(self.rows), labels.shape[1])
        for fold in folds.unique() if len(folds.unique()) > 1 else ():
            weights, biases = self.fit(labels, folds != fold, ridge)
            own = (folds == fold)[self.bags]
            outputs[own] = self.rows[own] @ weights + biases
        index = self.bags[:, None].expand_as(outputs)
        return torch.zeros_like(labels).scatter_reduce(0, index, outputs, 'amax')

    def solve(self, labels: Tensor, ridge: float) -> tuple[Tensor, float]:
        """From all (B,) labels of one phrase, a row (D,) and a bias for the inputs themselves."""
        weights, biases = self.fit(labels[:, None], torch.ones_like(labels).bool(), ridge)
        return (row := self.axes @ weights[:, 0]), float(biases[0] - self.mean @ row)


def numbered(values: Sequence[str]) -> Tensor:
    """Each patient's or disease's place among the distinct ones, from which folds are dealt."""
    numbers = {value: number for number, value in enumerate(sorted(set(values)))}
    return torch.tensor([numbers[value] for value in values])
