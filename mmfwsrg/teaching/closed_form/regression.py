"""Ridge regression from cells to coverage, through moments that can be added and stored."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Moments:
    """Means over cells, of their features x and of the share y that lesions cover."""

    cells: int
    x: Tensor  # (D,)
    xx: Tensor  # (D, D)
    xy: Tensor  # (D,)
    y: Tensor  # ()

    @classmethod
    def of(cls, x: Tensor, y: Tensor) -> 'Moments':
        x, count = x.float(), max(1, len(x))
        return cls(len(x), x.sum(0) / count, x.T @ x / count, x.T @ y / count, y.sum() / count)

    @classmethod
    def blend(cls, parts: Sequence['Moments'], weights: Sequence[float] = ()) -> 'Moments':
        """By default each part weighs as much as it has cells."""
        weights = weights or [part.cells for part in parts]
        shares = [weight / (sum(weights) or 1) for weight in weights]

        def mean(name: str) -> Tensor:
            total = getattr(parts[0], name) * shares[0]
            for part, share in zip(parts[1:], shares[1:]):
                total.add_(getattr(part, name), alpha=share)
            return total

        return cls(sum(part.cells for part in parts), *map(mean, ('x', 'xx', 'xy', 'y')))

    def __add__(self, other: 'Moments') -> 'Moments':
        return Moments.blend([self, other])

    @property
    def covariance(self) -> Tensor:
        return torch.addr(self.xx, self.x, self.x, alpha=-1)

    def solve(self, ridge: float) -> Tensor:
        """(D + 1,): weights, then a bias. This is the paper's imprinted row, the mean lesion
        feature, whitened by the covariance of all cells."""
        covariance = self.covariance
        covariance.diagonal().mul_(1 + ridge).add_(1e-4)
        weights = solve_positive(covariance, (self.xy - self.x * self.y)[None])[0]
        return torch.cat([weights, (self.y - self.x @ weights)[None]])


def solve_positive(matrix: Tensor, rows: Tensor) -> Tensor:
    """(n, D) `rows` times the inverse of a positive definite matrix."""
    return torch.cholesky_solve(rows.T, torch.linalg.cholesky(matrix)).T


def apply_rows(cells: Tensor, rows: Tensor) -> Tensor:
    """(..., n) from (..., D) and (n, D + 1)."""
    return cells.float() @ rows[:, :-1].T + rows[:, -1]
