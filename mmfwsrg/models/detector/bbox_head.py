"""The three branches on region features: box regression, cosine classifier and projection."""

import copy
import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from mmfwsrg.options import PartConfig
from mmfwsrg.registry import MODELS, TASK_UTILS, build

from ..diseases import Diseases
from ..extractor import LossSums
from ..losses import box_loss, class_loss
from .statistics import RegionStatistics


class CosineClassifier(nn.Module):
    """A row for each class, and one apart for the background, which comes last in the logits."""

    def __init__(self, width: int, classes: int, scale: float, spread: float) -> None:
        super().__init__()
        self.spread = spread
        self.rows = nn.Parameter(torch.randn(classes, width) * spread)
        self.background = nn.Parameter(torch.randn(1, width) * 0.01)
        self.log_scale = nn.Parameter(torch.tensor(math.log(scale)))

    def logits(self, features: Tensor, rows: Tensor) -> Tensor:
        return normalize(features, dim=-1) @ (self.log_scale.exp() * normalize(rows, dim=-1)).T

    def forward(self, features: Tensor, names: Tensor | float = 0) -> Tensor:
        return self.logits(features, torch.cat([self.rows + names, self.background]))

    def set_rows(self, kept: list[int], added: int) -> None:
        new = torch.randn(added, self.rows.shape[1]).to(self.rows) * self.spread
        self.rows = nn.Parameter(torch.cat([self.rows.detach()[kept], new]))


@MODELS.register_module()
class ImprintedBBoxHead(nn.Module):
    """Without `semantic` there is no projection, and without `loss_kl` no soft label.

    The semantic rows are offsets from the name embeddings. They stay zero for seen diseases;
    for a taught one, they bridge the gap between its name and what its lesions project to.
    """

    log_priors: Tensor  # (C,): at most 0, and 0 for all but a taught disease

    def __init__(
        self,
        width: int,
        classes: int,
        name_width: int,
        bbox_coder: PartConfig,
        loss_cls: PartConfig,
        loss_bbox: PartConfig,
        loss_kl: PartConfig | None = None,
        semantic: bool = True,
        scale: float = 10,
    ) -> None:
        super().__init__()
        self.bbox_coder = build(bbox_coder, TASK_UTILS)
        self.loss_cls, self.loss_bbox = build(loss_cls), build(loss_bbox)
        self.loss_kl = build(loss_kl) if loss_kl and semantic else None
        self.regress = nn.Linear(width, 4)
        nn.init.normal_(self.regress.weight, std=0.001)
        nn.init.zeros_(self.regress.bias)
        self.visual = CosineClassifier(width, classes, scale, spread=0.01)
        self.semantic = CosineClassifier(name_width, classes, scale, spread=0) if semantic else None
        if self.semantic:
            self.project = nn.Linear(width, name_width, bias=False)
            self.semantic.rows.requires_grad_(False)
        self.statistics = RegionStatistics(width, classes)
        self.register_buffer('log_priors', torch.zeros(classes))

    def classifiers(self) -> list[CosineClassifier]:
        return [self.visual, self.semantic] if self.semantic else [self.visual]

    def log_probabilities(
        self, features: Tensor, diseases: Diseases, allowed: Tensor | None = None
    ) -> Tensor:
        """(..., C + 1): the mean of the visual and the semantic prediction in Eq. 1."""
        views = [self.visual(features)]
        if self.semantic:
            names = diseases.vectors()[: len(diseases.known)]
            views.append(self.semantic(self.project(features), names))
        logits = torch.stack(views)
        if allowed is not None:
            logits = logits.masked_fill(pad(~allowed, (0, 1)), -torch.inf)
        return logits.log_softmax(-1).logsumexp(0) - math.log(len(views))

    def calibrated(self, log_probabilities: Tensor) -> Tensor:
        """(..., C): the scores, with each class's prior inside the softmax, so that what a taught
        disease gives up goes back to the others. Training never sees the priors."""
        return (log_probabilities + pad(self.log_priors, (0, 1))).softmax(-1)[..., :-1]

    def loss(
        self, features: Tensor, labels: Tensor, boxes: Tensor, targets: Tensor, diseases: Diseases
    ) -> LossSums:
        """The region terms of Eq. 4. Label C is the background; a negative one is left out."""
        used = labels >= 0
        lesion = used & (labels < len(diseases.known))
        predicted = self.log_probabilities(features, diseases)
        deltas = self.regress(features)
        sums = {
            'loss_cls': class_loss(self.loss_cls, predicted, labels, used),
            'loss_bbox': box_loss(
                self.loss_bbox, self.bbox_coder, boxes, deltas, targets, lesion[:, None]
            ),
        }
        if self.semantic and self.loss_kl:
            names = diseases.vectors()
            rows = names + pad(self.semantic.rows, (0, 0, 0, len(diseases.untaught)))
            logits = self.semantic.logits(self.project(features), rows)
            sums['loss_kl'] = (self.loss_kl(logits, names, labels * lesion) * lesion).sum()
        return {name: (total, used.sum()) for name, total in sums.items()}

    def with_rows(self, kept: Sequence[int], added: int) -> 'ImprintedBBoxHead':
        head = copy.deepcopy(self)
        for classifier in head.classifiers():
            classifier.set_rows(list(kept), added)
        if head.semantic:
            head.semantic.rows.requires_grad_(False)
        head.statistics.set_rows(list(kept), added)
        head.log_priors = pad(head.log_priors[list(kept)], (0, added))
        return head
