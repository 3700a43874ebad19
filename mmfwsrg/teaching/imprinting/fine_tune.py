"""Fine-tunes the detector on the support."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import ClassVar

import torch

from mmfwsrg.datasets.transforms import Augment
from mmfwsrg.models.detector import LesionDetector
from mmfwsrg.models.extractor import Losses
from mmfwsrg.options import Count, PartConfig
from mmfwsrg.registry import ADAPTATION_STEPS, build
from mmfwsrg.structures import Frame
from mmfwsrg.structures.tensors import IGNORED, CaseBatch

from .fit_rows import FitNewRows
from .lesson import Lesson

FRAMES_PER_DISEASE = 6
RECALLED_LESIONS = 512


@ADAPTATION_STEPS.register_module()
@dataclass
class FineTune:
    """Trains the whole detector on batches that are half support and half seen frames."""

    steps: Count = 80
    batch_size: Count = 8
    lr: float = 1e-4
    augment: Sequence[PartConfig] = ()
    needs_data: ClassVar[bool] = True

    def __call__(self, lesson: Lesson) -> None:
        before = lesson.detector
        lesson.model.extractor = detector = copy.deepcopy(before)

        def loss(batch: CaseBatch) -> Losses:
            assert batch.truth is not None
            return detector.loss(batch.frames, batch.truth, lesson.model.diseases)[0]

        optimizer = dict(type='AdamW', lr=self.lr, weight_decay=0, fused=True)
        wrapper = dict(optimizer=optimizer, clip_grad=dict(max_norm=5))
        schedule = [dict(type='TrapezoidLR', warmup=10, decay=0.5)]
        assert lesson.run_stage is not None
        lesson.run_stage(
            detector, loss, self.batches(lesson), self.steps, wrapper, schedule, 'Fine-tuning'
        )
        refit_earlier_rows(lesson, before)

    def batches(self, lesson: Lesson) -> Iterator[CaseBatch]:
        support, seen = endless(lesson.support, lesson), endless(lesson.seen, lesson)
        count, augment = (self.batch_size + 1) // 2, Augment(self.augment)
        for _ in range(self.steps):
            batch = lesson.batch([*islice(support, count), *islice(seen, self.batch_size - count)])
            assert batch.truth is not None
            # Known lesions can outnumber the new ones many times, and would drown them out.
            labels = batch.truth.labels[:count]
            labels.masked_fill_((labels >= 0) & (labels < lesson.first_new), IGNORED)
            yield augment(batch)


def refit_earlier_rows(lesson: Lesson, before: LesionDetector) -> None:
    """Renews the statistics, and the rows of the diseases that were taught earlier.

    Those have no frames here, so their lesions' features drift away from their rows.
    """
    statistics = lesson.detector.bbox_head.statistics
    earlier = range(lesson.taught_labels.start, lesson.first_new)
    frames = lesson.few_frames(FRAMES_PER_DISEASE)
    if not earlier:
        statistics.measure(*lesson.regions(frames))
        return
    features, labels, old_features = lesson.regions(frames, (), before)
    statistics.follow(earlier, labels, old_features, features)
    statistics.measure(features, labels)
    recalled = labels.new_tensor(earlier).repeat(RECALLED_LESIONS)
    features = torch.cat([features, statistics.sample(recalled)])
    configured = (build(step, ADAPTATION_STEPS) for step in lesson.steps)
    fitter = next((step for step in configured if isinstance(step, FitNewRows)), FitNewRows())
    fitter.fit(lesson, earlier, features, torch.cat([labels, recalled]))


def endless(frames: Sequence[Frame], lesson: Lesson) -> Iterator[Frame]:
    while True:
        yield from lesson.rng.sample(frames, len(frames))
