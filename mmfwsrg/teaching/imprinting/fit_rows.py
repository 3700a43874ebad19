"""Fits the new classifier rows, and leaves all else as it is."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import nll_loss

from mmfwsrg.models.detector.statistics import RegionStatistics
from mmfwsrg.models.extractor import Losses
from mmfwsrg.options import PartConfig
from mmfwsrg.registry import ADAPTATION_STEPS

from .lesson import Lesson


@ADAPTATION_STEPS.register_module()
@dataclass
class FitNewRows:
    """Trains only the new rows: on the regions of the support and of `views` augmented copies,
    and against regions drawn from the checkpoint's statistics for all that it knew before."""

    views: int = 4
    augment: Sequence[PartConfig] = ()
    steps: int = 150
    lr: float = 0.02
    needs_data: ClassVar[bool] = False

    def __call__(self, lesson: Lesson) -> None:
        views = [lesson.regions(lesson.support, self.augment) for _ in range(self.views)]
        features, labels = map(torch.cat, zip(lesson.regions(lesson.support), *views))
        lesson.detector.bbox_head.statistics.measure_means(features, labels, lesson.first_new)
        self.fit(lesson, lesson.new_labels, features, labels)

    def fit(self, lesson: Lesson, trained: range, features: Tensor, labels: Tensor) -> None:
        """Changes the rows `trained` alone. Each of them needs regions among those given."""
        head = lesson.detector.bbox_head
        scratch = copy.deepcopy(head).requires_grad_(False)
        own = torch.zeros(len(head.statistics.means), dtype=torch.bool, device=labels.device)
        own[trained] = True
        # Steps are relative to a row's length, which for a name embedding is 1.
        lengths = [float(scratch.visual.rows[trained].norm(dim=1).mean()), 1.0]
        rates = {}
        for part, classifier, length in zip(('visual', 'semantic'), scratch.classifiers(), lengths):
            classifier.rows.requires_grad_().register_hook(lambda grad: grad * own[:-1, None])
            rates[part] = dict(lr=self.lr * length * (256 / classifier.rows.shape[1]) ** 0.5)

        def loss(batch: list[tuple[Tensor, Tensor, float]]) -> Losses:
            predict, diseases = scratch.log_probabilities, lesson.model.diseases
            terms = [weight * nll_loss(predict(x, diseases), y) for x, y, weight in batch]
            return {'loss_rows': torch.stack(terms).sum()}

        batches = (examples(head.statistics, own, features, labels) for _ in range(self.steps))
        wrapper = dict(optimizer=dict(type='Adam', lr=self.lr), paramwise_cfg=rates)
        schedule = [dict(type='CosineAnnealingLR')]
        assert lesson.run_stage is not None
        if self.steps:
            lesson.run_stage(scratch, loss, batches, self.steps, wrapper, schedule, 'Fitting rows')
        head.load_state_dict(scratch.state_dict())


def examples(
    statistics: RegionStatistics, own: Tensor, features: Tensor, labels: Tensor
) -> list[tuple[Tensor, Tensor, float]]:
    """Features, labels and weights: of the lesions of the labels `own` (C + 1,), of the other
    regions, and of regions recalled for the other labels."""
    lesions = (own[labels] / labels.bincount()[labels]).multinomial(128, replacement=True)
    rest = (~own[labels] + 1e-9).multinomial(512, replacement=True)
    others = (~own & statistics.means.any(1)).nonzero()[:, 0]
    recalled = others[torch.randint(len(others), (256,), device=labels.device)]
    return [
        (features[lesions], labels[lesions], 0.25),
        (features[rest], labels[rest], 1.0),
        (statistics.sample(recalled), recalled, 0.5),
    ]
