"""Choices made on the validation cases."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from mmfwsrg.datasets.cache import FrameCache
from mmfwsrg.datasets.loader import map_batches
from mmfwsrg.datasets.protocol import Protocol
from mmfwsrg.evaluation.metrics.registered import as_samples
from mmfwsrg.evaluation.scorer import Predicted, score_setting
from mmfwsrg.models import ReportGenerator
from mmfwsrg.models.evidence import best_by_class
from mmfwsrg.structures import Case, Dataset
from mmfwsrg.structures.tensors import CaseBatch
from mmfwsrg.teaching import Teacher
from mmfwsrg.teaching.imprinting.teacher import measure_regions
from mmfwsrg.teaching.support import drawn_supports

from ..checkpoint import Checkpoint
from ..inference.prediction import PredictionTask, run_tasks


@dataclass
class Validation:
    dataset: Dataset
    protocol: Protocol
    """Made with the val classes as its target."""
    cache: FrameCache
    with_val_diseases: bool
    """Whether they are taught and scored too. In closed form they tell nothing of the detector."""

    def __post_init__(self) -> None:
        self.draw = self.protocol.draws[0]
        self.cases = self.draw.mix if self.with_val_diseases else self.protocol.val

    @property
    def used_cases(self) -> list[Case]:
        """Those that are scored, and those that the val diseases are taught from."""
        supports = drawn_supports(self.dataset, self.draw) if self.with_val_diseases else ()
        return [*self.cases, *(case for support in supports for case in support.cases)]

    def taught(self, checkpoint: Checkpoint) -> Teacher:
        if not self.with_val_diseases:
            return checkpoint.teacher
        measure_regions(checkpoint.model, self.protocol.train, self.cache)
        return checkpoint.teacher.add(drawn_supports(self.dataset, self.draw))

    def predict(self, checkpoint: Checkpoint) -> Predicted:
        """On the cases that have only seen diseases."""
        cases = self.protocol.val
        [answers] = run_tasks(
            [PredictionTask(checkpoint.teacher, cases)], self.cache, checkpoint.reporter()
        )
        return Predicted(cases, answers.on(cases))

    def by_disease(self, predicted: Predicted, names: Sequence[str]) -> dict[str, dict[str, Any]]:
        cases, scores = predicted.cases, {}
        for name in names:
            own = score_setting(predicted, self.dataset.diseases, [name])
            scores[name] = {
                'cases': sum(name in case.diseases for case in cases),
                **{key: own[key] for key in ('disease_F1', 'bbox_mAP_50')},
            }
        return scores

    def samples(self, checkpoint: Checkpoint) -> list[dict[str, Any]]:
        """What the validation metrics are given after an epoch."""
        job = PredictionTask(self.taught(checkpoint), self.cases)
        [answers] = run_tasks([job], self.cache, checkpoint.reporter())
        return as_samples(Predicted(self.cases, answers.on(self.cases)))

    def metainfo(self, model: ReportGenerator) -> dict[str, Any]:
        taught = list(self.draw.support) if self.with_val_diseases else []
        classes = (*model.diseases.names, *taught)
        return {'diseases': self.dataset.diseases, 'classes': classes, 'with_text': model.joint}

    def choose_threshold(self, checkpoint: Checkpoint) -> None:
        """Sets the score that best tells which diseases a case, and each of its frames, shows."""
        model = self.taught(checkpoint).model
        threshold, classes = checkpoint.model.extractor.threshold, len(model.diseases.known)
        if threshold is None or not self.cases:
            return

        def presence(batch: CaseBatch) -> list[Tensor]:
            assert batch.truth is not None
            found = model.detect(batch)
            best = best_by_class(found.scores * found.is_top_class, found.labels, classes).cpu()
            true = (batch.truth.labels[..., None] == torch.arange(classes)).any(1)
            frames = torch.stack([best, true], -1)
            return [frames[batch.truth.annotated], batch.highest(frames)]

        tables = zip(*map_batches(presence, self.cases, self.cache, model.diseases.names))
        threshold.fill_(best_threshold([torch.cat(table).flatten(0, 1) for table in tables]))


def best_threshold(tables: list[Tensor]) -> float:
    """The middle one of those with nearly the best mean F1. A table has (score, truth) rows."""
    options = torch.arange(2, 19) / 20
    f1 = torch.zeros(len(options))
    for scores, true in (table.T for table in tables):
        said = scores >= options[:, None]
        f1 += 2 * (said * true).sum(1) / (said.sum(1) + true.sum()).clamp(min=1) / len(tables)
    return float(options[f1 >= f1.max() - 0.01].median())
