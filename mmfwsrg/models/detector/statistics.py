"""A summary of the training regions that stands in for them when a disease is taught."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, one_hot, pad

RANK = 128
RIDGE = 1e-4


class RegionStatistics(nn.Module):
    """Unit region features as Gaussians: a mean for each class, and a spread that they share.

    The background has a mean and a spread of its own. No single region is kept.
    """

    means: Tensor  # (C + 1, D), the background last; zeros for a class never met
    spreads: Tensor  # (2, rank, D): the main axes of the lesions, then of the background
    centre: Tensor  # (D,): the mean of all regions

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.register_buffer('means', torch.zeros(classes + 1, width))
        self.register_buffer('spreads', torch.zeros(2, min(RANK, width), width))
        self.register_buffer('centre', torch.zeros(width))

    def set_rows(self, kept: list[int], added: int) -> None:
        self.means = torch.cat([pad(self.means[kept], (0, 0, 0, added)), self.means[-1:]])

    def measure_means(self, features: Tensor, labels: Tensor, first: int = 0) -> None:
        """Updates the classes that occur, from label `first` on, but not the background."""
        members = one_hot(labels, len(self.means)).T.float()
        means = normalize(members, p=1, dim=1) @ normalize(features, dim=-1)
        wanted = members.any(1)
        if first:
            wanted[:first] = wanted[-1] = False
        self.means = torch.where(wanted[:, None], means, self.means)

    def measure(self, features: Tensor, labels: Tensor) -> None:
        features = normalize(features, dim=-1)
        self.measure_means(features, labels)
        self.centre = features.mean(0)
        residuals, background = features - self.means[labels], labels == len(self.means) - 1
        for spread, rows in zip(self.spreads, (residuals[~background], residuals[background])):
            variances, axes = torch.linalg.eigh((rows.T @ rows).cpu().double() / max(1, len(rows)))
            spread.copy_((axes * variances.clamp(min=0).sqrt()).T[-len(spread) :])

    def follow(self, classes: range, labels: Tensor, before: Tensor, after: Tensor) -> None:
        """Moves the means of `classes`, which have no regions at hand, as fine-tuning moved those
        that are: by the linear map that best explains the change, with all labels weighed alike."""
        weighted = before.T * normalize(1 / labels.bincount()[labels], p=1, dim=0)
        spread = weighted @ before + RIDGE * torch.eye(len(weighted), device=before.device)
        self.means[classes] += self.means[classes] @ spread.inverse() @ weighted @ (after - before)

    def sample(self, labels: Tensor) -> Tensor:
        noise = torch.randn(len(labels), self.spreads.shape[1], device=labels.device)
        lesions, background = noise @ self.spreads
        is_background = labels[:, None] == len(self.means) - 1
        return self.means[labels] + torch.where(is_background, background, lesions)
