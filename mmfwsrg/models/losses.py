"""The soft-label loss on name embeddings, and the inputs that MMDetection's losses expect."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import kl_div, one_hot

from mmfwsrg.registry import MODELS


@MODELS.register_module()
class SemanticKLLoss(nn.Module):
    def __init__(self, temperature: float = 0.1, loss_weight: float = 1.0) -> None:
        super().__init__()
        self.temperature, self.loss_weight = temperature, loss_weight

    def soft_labels(self, names: Tensor) -> Tensor:
        """Eq. 2 for unit name vectors (C, D), made a distribution by a softmax."""
        return (names @ names.T / self.temperature).softmax(-1)

    def forward(self, logits: Tensor, names: Tensor, labels: Tensor) -> Tensor:
        """Each region's divergence from its class's soft label."""
        targets = self.soft_labels(names)[labels]
        return self.loss_weight * kl_div(logits.log_softmax(-1), targets, reduction='none').sum(-1)


def box_loss(
    loss: nn.Module, coder: Any, boxes: Tensor, deltas: Tensor, targets: Tensor, positive: Tensor
) -> Tensor:
    """The sum over the `positive` (n, 1) of `boxes` (n, 4). An IoU loss gets boxes, not deltas."""
    if 'IoU' in type(loss).__name__:
        # Padding has no area, and would give NaN even at a weight of zero.
        boxes = torch.where(positive, boxes, boxes.new_tensor([0, 0, 1, 1]))
        deltas, targets = coder.decode(boxes, deltas), coder.decode(boxes, targets)
        positive = positive.float().expand(-1, 4)
    return loss(deltas, targets, positive, reduction_override='sum')


def class_loss(loss: nn.Module, log_probabilities: Tensor, labels: Tensor, used: Tensor) -> Tensor:
    """The sum over the `used` regions. A sigmoid loss gets the log odds of each class's softmax."""
    if not getattr(loss, 'use_sigmoid', False):
        return loss(log_probabilities, labels * used, used, reduction_override='sum')
    own = log_probabilities[:, :-1].clamp(max=-1e-6)
    targets = one_hot(labels * used, log_probabilities.shape[1])[:, :-1].float()
    odds = own - (-own.expm1()).log()
    return loss(odds, targets, used[:, None].float().expand_as(odds), reduction_override='sum')
