"""What an adaptation step is given."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from mmfwsrg.datasets.cache import FrameCache
from mmfwsrg.datasets.loader import make_batch, one_case_each
from mmfwsrg.datasets.transforms import Augment
from mmfwsrg.errors import UserError
from mmfwsrg.models import ReportGenerator
from mmfwsrg.models.detector import LesionDetector
from mmfwsrg.registry import Config
from mmfwsrg.structures import Frame
from mmfwsrg.structures.tensors import CaseBatch

FRAMES_AT_ONCE = 16


@dataclass
class Lesson:
    """What a step works on. It may change `model`'s box head, or replace the extractor whole."""

    model: ReportGenerator
    first_new: int
    """The label of the first new disease."""
    support: Sequence[Frame]
    seen: Sequence[Frame]
    cache: FrameCache
    rng: random.Random

    @property
    def detector(self) -> LesionDetector:
        if not isinstance(self.model.extractor, LesionDetector):
            raise UserError('This model has no detector to adapt. Set adaptation=[].')
        return self.model.extractor

    @property
    def new_labels(self) -> range:
        return range(self.first_new, len(self.model.diseases.known))

    def batch(self, frames: Sequence[Frame]) -> CaseBatch:
        batch = make_batch(one_case_each(frames), self.cache, self.model.diseases.names)
        return batch.to(self.detector.device)

    def regions(
        self, frames: Sequence[Frame], augment: Sequence[Config] = ()
    ) -> tuple[Tensor, ...]:
        """The unit features (n, D) and the labels (n,) of the frames' regions."""
        parts, transform = [], Augment(augment)
        for start in range(0, len(frames), FRAMES_AT_ONCE):
            batch = transform(self.batch(frames[start : start + FRAMES_AT_ONCE]))
            assert batch.truth is not None
            parts.append(self.detector.labelled_regions(batch.frames, batch.truth))
        features, labels = (torch.cat(column) for column in zip(*parts))
        return normalize(features, dim=-1), labels

    def measure_regions(self, frames_per_disease: int = 12) -> None:
        """Renews the statistics from a few seen or support frames of each disease."""
        pool, taken = [*self.support, *self.rng.sample(self.seen, len(self.seen))], Counter[str]()
        frames = []
        for frame in pool:
            shown = frame.diseases or frozenset([''])
            if any(taken[disease] < frames_per_disease for disease in shown):
                frames.append(frame)
                taken.update(shown)
        self.detector.bbox_head.statistics.measure(*self.regions(frames))
