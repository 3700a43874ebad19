"""What an adaptation step is given."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from mmfwsrg.datasets.cache import FrameCache
from mmfwsrg.datasets.loader import make_batch, one_case_each
from mmfwsrg.datasets.transforms import Augment
from mmfwsrg.errors import UserError
from mmfwsrg.models import ReportGenerator
from mmfwsrg.models.detector import LesionDetector
from mmfwsrg.options import PartConfig
from mmfwsrg.structures import Case, Frame
from mmfwsrg.structures.tensors import CaseBatch

from ..support import annotated_frames

FRAMES_AT_ONCE = 16


@dataclass
class Lesson:
    """What a step works on. It may change `model`'s box head, or replace the extractor whole."""

    model: ReportGenerator
    first_new: int
    """The label of the first new disease."""
    support: Sequence[Frame]
    cases: Sequence[Case]
    """The training cases, if they are at hand."""
    cache: FrameCache
    rng: random.Random
    run_stage: Callable[..., None] | None = None
    """Takes gradient steps through MMEngine's runner: see `engine.runner.stage`."""
    steps: Sequence[PartConfig] = ()
    """All those of this lesson."""

    @property
    def detector(self) -> LesionDetector:
        if not isinstance(self.model.extractor, LesionDetector):
            raise UserError('This model has no detector to adapt. Set adaptation=[].')
        return self.model.extractor

    @property
    def seen(self) -> list[Frame]:
        return annotated_frames(self.cases)

    @property
    def new_labels(self) -> range:
        return range(self.first_new, len(self.model.diseases.known))

    @property
    def taught_labels(self) -> range:
        """The new labels, and those of earlier lessons."""
        return range(self.new_labels.stop - len(self.model.diseases.shots), self.new_labels.stop)

    def batch(self, frames: Sequence[Frame]) -> CaseBatch:
        batch = make_batch(one_case_each(frames), self.cache, self.model.diseases.names)
        return batch.to(self.detector.device)

    def regions(
        self, frames: Sequence[Frame], augment: Sequence[PartConfig] = (), *others: LesionDetector
    ) -> tuple[Tensor, ...]:
        """`labelled_regions` of any number of frames."""
        parts, transform = [], Augment(augment)
        for start in range(0, len(frames), FRAMES_AT_ONCE):
            batch = transform(self.batch(frames[start : start + FRAMES_AT_ONCE]))
            assert batch.truth is not None
            parts.append(self.detector.labelled_regions(batch.frames, batch.truth, *others))
        return tuple(map(torch.cat, zip(*parts)))

    def few_frames(self, per_disease: int) -> list[Frame]:
        """Seen or support frames of each disease, and some without any."""
        seen, taken, frames = self.seen, Counter[str](), []
        for frame in (*self.support, *self.rng.sample(seen, len(seen))):
            shown = frame.diseases or frozenset([''])
            if any(taken[disease] < per_disease for disease in shown):
                frames.append(frame)
                taken.update(shown)
        return frames
