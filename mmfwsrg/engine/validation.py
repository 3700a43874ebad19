"""Choices made on validation data: the val diseases, quickly taught, among held-out seen cases."""

from dataclasses import dataclass

import torch
from torch import Tensor

from mmfwsrg.datasets.cache import FrameCache
from mmfwsrg.datasets.protocol import Protocol
from mmfwsrg.evaluation.scorer import BOX_KEYS, Predicted, score_setting
from mmfwsrg.models.evidence import best_by_class
from mmfwsrg.models.generator import detect
from mmfwsrg.structures import Dataset
from mmfwsrg.structures.tensors import CaseBatch

from .adaptation import adapt, measure_regions
from .checkpoint import Checkpoint
from .prediction import Job, map_batches, run_jobs

TEXT_KEYS = ('BLEU_4', 'CIDEr', 'disease_F1')


@dataclass
class Validation:
    dataset: Dataset
    protocol: Protocol
    """Made with the val classes as its target."""
    cache: FrameCache

    def __post_init__(self) -> None:
        self.draw = self.protocol.draws[0]

    def taught(self, checkpoint: Checkpoint) -> Checkpoint:
        measure_regions(checkpoint.model, self.protocol.train, self.cache)
        diseases = [d for d in self.dataset.diseases if self.draw.support.get(d.name)]
        return adapt(checkpoint, diseases, self.draw.support_frames(), self.cache)

    def scores(self, checkpoint: Checkpoint) -> dict[str, float]:
        """`val/score` ranks checkpoints: by their boxes, or by their text if they have none."""
        if not self.draw.mix:
            return {}
        model, cases = self.taught(checkpoint).model, self.draw.mix
        [answers] = run_jobs([Job(model, cases)], self.cache, checkpoint.recipe.search)
        predicted = Predicted(cases, answers.on(cases))
        scores = score_setting(predicted, self.dataset.diseases, model.diseases.names)
        keys = BOX_KEYS + TEXT_KEYS * model.joint
        kept = {key: value for key in keys if (value := scores[key]) is not None}
        ranked = [kept[key] for key in BOX_KEYS if key in kept] or list(kept.values()) or [0.0]
        return {
            f'val/{k}': float(v) for k, v in (kept | {'score': sum(ranked) / len(ranked)}).items()
        }

    def choose_threshold(self, checkpoint: Checkpoint) -> None:
        """Sets the score that best tells which diseases a case, and each of its frames, shows."""
        model = self.taught(checkpoint).model
        threshold, classes = checkpoint.model.extractor.threshold, len(model.diseases.known)
        if threshold is None or not self.draw.mix:
            return

        def presence(batch: CaseBatch) -> list[Tensor]:
            assert batch.truth is not None
            [found] = detect([(model, model.diseases.mask())], batch.frames)
            best = best_by_class(found.scores * found.leading, found.labels, classes).cpu()
            true = (batch.truth.labels[..., None] == torch.arange(classes)).any(1)
            frames = torch.stack([best, true], -1)
            return [frames[batch.truth.annotated], batch.highest(frames)]

        tables = zip(*map_batches(presence, self.draw.mix, self.cache, model.diseases.names))
        threshold.fill_(best_threshold([torch.cat(table).flatten(0, 1) for table in tables]))


def best_threshold(tables: list[Tensor]) -> float:
    """The middle one of those with nearly the best mean F1. A table has (score, truth) rows."""
    options = torch.arange(2, 19) / 20
    f1 = torch.zeros(len(options))
    for scores, true in (table.T for table in tables):
        said = scores >= options[:, None]
        f1 += 2 * (said * true).sum(1) / (said.sum(1) + true.sum()).clamp(min=1) / len(tables)
    return float(options[f1 >= f1.max() - 0.01].median())
