"""Keeps a taught disease from being asserted for cases that do not have it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from mmdet.structures.bbox import bbox_overlaps
from torch import Tensor

from mmfwsrg.datasets.loader import map_batches, one_case_each
from mmfwsrg.errors import UserError
from mmfwsrg.models.evidence import best_by_class
from mmfwsrg.registry import ADAPTATION_STEPS
from mmfwsrg.structures import Case
from mmfwsrg.structures.tensors import IGNORED, CaseBatch

from .lesson import Lesson

TRAINING_CASES = 30
ROUNDS = 2


@ADAPTATION_STEPS.register_module()
@dataclass
class Calibrate:
    """Lowers each new disease's prior until its false detections stay under the threshold.

    The other steps meet its lesions far more often than they occur. With training cases, the
    share `false_alarms` of those may still assert it. Without, the bar is the support's usual
    false peak plus `margin` logits: other patients' peaks run higher than those fitted to.
    """

    false_alarms: float = 0.1
    margin: float = 2.0
    needs_data: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if not 0 <= self.false_alarms <= 1:
            raise UserError(f"Calibrate's false_alarms is a share, not {self.false_alarms}.")

    def __call__(self, lesson: Lesson) -> None:
        # What one new disease gives up may go to another that looks like it.
        for _ in lesson.new_labels[:ROUNDS]:
            self.lower_priors(lesson)

    def lower_priors(self, lesson: Lesson) -> None:
        if lesson.cases:  # Fine-tuning has also refitted the diseases that were taught earlier.
            cases = lesson.rng.sample(lesson.cases, min(TRAINING_CASES, len(lesson.cases)))
            bars = false_peaks(lesson, cases).quantile(1 - self.false_alarms, 0)
            labels = lesson.taught_labels
        else:
            bars = false_peaks(lesson, one_case_each(lesson.support)).quantile(0.5, 0) + self.margin
            labels = lesson.new_labels
        excess = bars.to(lesson.detector.device) - lesson.detector.threshold.logit()
        lesson.detector.bbox_head.log_priors[labels] -= excess[labels].clamp(min=0)


def false_peaks(lesson: Lesson, cases: Sequence[Case]) -> Tensor:
    """(B, C): the logit of each disease's best detection that touches none of its true boxes."""
    model, diseases = lesson.model, lesson.model.diseases

    def peaks(batch: CaseBatch) -> Tensor:
        assert batch.truth is not None
        found = model.detect(batch)
        truth = batch.truth.to(found.boxes.device)
        labels = truth.labels[:, None]
        touching = bbox_overlaps(found.boxes, truth.boxes) > 0
        false = ~(touching & ((labels == found.labels[..., None]) | (labels == IGNORED))).any(-1)
        scores = found.scores * (found.is_top_class & false)
        return batch.highest(best_by_class(scores, found.labels, len(diseases.known))).cpu()

    return torch.cat(map_batches(peaks, cases, lesson.cache, diseases.names)).logit(1e-6)
