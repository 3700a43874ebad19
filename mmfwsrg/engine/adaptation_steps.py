"""The steps that a config's `adaptation` lists. New classifier rows start out random."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import interpolate, nll_loss, normalize

from mmfwsrg.datasets.transforms import Augment
from mmfwsrg.errors import UserError
from mmfwsrg.progress import progress
from mmfwsrg.registry import ADAPTATION_STEPS, Config
from mmfwsrg.structures import Frame
from mmfwsrg.structures.tensors import IGNORED, CaseBatch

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

    source: str = 'regions'
    centred: bool = True
    needs_data: ClassVar[bool] = False

    @torch.no_grad()
    def __call__(self, lesson: Lesson) -> None:
        if self.source not in ('regions', 'crops'):
            raise UserError(f"Imprint's source is 'regions' or 'crops', not {self.source!r}.")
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
        maps = detector.pyramid(interpolate(crop, (height, width), mode='bilinear'))[0]
        features.append(detector.describe(maps, whole)[0])
    return torch.cat(features), batch.truth.labels[new]


@ADAPTATION_STEPS.register_module()
@dataclass
class FitNewRows:
    """Trains only the new rows: on the regions of the support and of `views` augmented copies,
    and against regions drawn from the checkpoint's statistics for all that it knew before."""

    views: int = 4
    augment: Sequence[Config] = ()
    steps: int = 150
    lr: float = 0.02
    needs_data: ClassVar[bool] = False

    def __call__(self, lesson: Lesson) -> None:
        head, first = lesson.detector.bbox_head, lesson.first_new
        views = [lesson.regions(lesson.support, self.augment) for _ in range(self.views)]
        features, labels = map(torch.cat, zip(lesson.regions(lesson.support), *views))
        head.statistics.measure_means(features, labels, first)

        scratch = copy.deepcopy(head).requires_grad_(False)
        rows = [classifier.rows.requires_grad_() for classifier in scratch.classifiers()]
        # Steps are relative to a row's length, which for a name embedding is 1.
        lengths = [float(rows[0][first:].detach().norm(dim=1).mean()), 1.0]
        optimizer = torch.optim.Adam(
            {'params': [p], 'lr': self.lr * length * (256 / p.shape[1]) ** 0.5}
            for p, length in zip(rows, lengths)
        )
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, self.steps)
        for _ in range(self.steps):
            optimizer.zero_grad()
            for x, y, weight in self.examples(features, labels, lesson):
                predicted = scratch.log_probabilities(x, lesson.model.diseases)
                (weight * nll_loss(predicted, y)).backward()
            for parameter in rows:
                parameter.grad[:first] = 0  # type: ignore[index]
            optimizer.step()
            schedule.step()
        head.load_state_dict(scratch.state_dict())

    def examples(
        self, features: Tensor, labels: Tensor, lesson: Lesson
    ) -> list[tuple[Tensor, Tensor, float]]:
        """Features, labels and weights of new lesions, other regions and recalled regions."""
        statistics, background = lesson.detector.bbox_head.statistics, lesson.new_labels.stop
        is_new = (labels >= lesson.first_new) & (labels < background)
        new = (is_new / labels.bincount()[labels]).multinomial(128, replacement=True)
        rest = (~is_new + 1e-9).multinomial(512, replacement=True)
        earlier = torch.tensor([*range(lesson.first_new), background], device=labels.device)
        earlier = earlier[statistics.means[earlier].any(1)]
        recalled = earlier[torch.randint(len(earlier), (256,), device=labels.device)]
        return [
            (features[new], labels[new], 0.25),
            (features[rest], labels[rest], 1.0),
            (statistics.sample(recalled), recalled, 0.5),
        ]


@ADAPTATION_STEPS.register_module()
@dataclass
class FineTune:
    """Trains the whole detector on batches that are half support and half seen frames."""

    steps: int = 80
    batch_size: int = 8
    lr: float = 1e-4
    augment: Sequence[Config] = ()
    needs_data: ClassVar[bool] = True

    def __call__(self, lesson: Lesson) -> None:
        lesson.model.extractor = detector = copy.deepcopy(lesson.detector).train()
        parameters = [p for p in detector.parameters() if p.requires_grad]
        optimizer = torch.optim.AdamW(parameters, self.lr, weight_decay=0, fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min((step + 1) / 10, 2 * (1 - step / self.steps), 1)
        )
        for batch in progress(self.batches(lesson), 'Fine-tuning', total=self.steps):
            assert batch.truth is not None
            losses, _ = detector.loss(batch.frames, batch.truth, lesson.model.diseases)
            optimizer.zero_grad()
            torch.stack([*losses.values(), *self.recall_loss(lesson)]).sum().backward()
            torch.nn.utils.clip_grad_norm_(parameters, 5)
            optimizer.step()
            schedule.step()
        detector.eval().zero_grad()
        lesson.measure_regions(frames_per_disease=6)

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

    def recall_loss(self, lesson: Lesson) -> list[Tensor]:
        """A disease that was taught earlier has no frames here, only its statistics."""
        diseases, head = lesson.model.diseases, lesson.detector.bbox_head
        earlier = [c for c in range(lesson.first_new) if diseases.names[c] in diseases.shots]
        if not earlier:
            return []
        labels = torch.tensor(earlier * 16, device=lesson.detector.device)
        return [
            0.1 * nll_loss(head.log_probabilities(head.statistics.sample(labels), diseases), labels)
        ]


def endless(frames: Sequence[Frame], lesson: Lesson) -> Iterator[Frame]:
    while True:
        yield from lesson.rng.sample(frames, len(frames))
