"""The soft-label loss on name embeddings."""

from torch import Tensor, nn
from torch.nn.functional import kl_div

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
