"""Weight imprinting, as in Section 2.0.6."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import torch
from torch import Tensor
from torch.nn.functional import interpolate, normalize

from mmfwsrg.registry import ADAPTATION_STEPS

from .lesson import Lesson


def imprint(features: Tensor, centre: Tensor | float = 0) -> Tensor:
    """The paper's imprinted row: the direction of the mean unit feature, seen from `centre`."""
    return normalize(normalize(features, dim=-1).mean(0) - centre, dim=0)


@ADAPTATION_STEPS.register_module()
@dataclass
class Imprint:
    """Sets each new row to its disease's mean feature, taken from 'regions' or from 'crops'.

    All features share a large common direction. Unless `centred` removes it, a new row wins
    every region and the seen diseases are lost.
    """

    source: Literal['regions', 'crops'] = 'regions'
    centred: bool = True
    needs_data: ClassVar[bool] = False

    @torch.no_grad()
    def __call__(self, lesson: Lesson) -> None:
        head = lesson.detector.bbox_head
        crops = self.source == 'crops'
        features, labels = crop_features(lesson) if crops else lesson.regions(lesson.support)
        head.statistics.measure_means(features, labels, lesson.first_new)
        length = head.visual.rows[: lesson.first_new].norm(dim=1).mean()
        for label in set(lesson.new_labels) & set(labels.tolist()):
            row = imprint(features[labels == label], head.statistics.centre * self.centred)
            # A cosine ignores the length, but the optimiser's steps are relative to it.
            head.visual.rows[label] = row * length


def crop_features(lesson: Lesson) -> tuple[Tensor, Tensor]:
    """Each new lesion cut out, enlarged to a whole frame, and described as one region."""
    batch, detector = lesson.batch(lesson.support), lesson.detector
    assert batch.truth is not None
    new = batch.truth.labels >= lesson.first_new
    height, width = batch.frames.shape[2:]
    whole = torch.tensor([[[0.0, 0, width, height]]], device=detector.device)
    features = []
    for frame, (x1, y1, x2, y2) in zip(new.nonzero()[:, 0], batch.truth.boxes[new].int().tolist()):
        crop = batch.frames[frame, None, :, y1 : y2 + 1, x1 : x2 + 1].float()
        enlarged = interpolate(crop, (height, width), mode='bilinear')
        features.append(detector.features_at(enlarged, whole)[0])
    return torch.cat(features), batch.truth.labels[new]
