"""The last stage of training: the report side alone, on what the finished extractor sees.

The evidence is that of whole, unaltered cases, exactly as at test time. It is computed once, so
a step costs a small part of a detector step.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from mmfwsrg.datasets.cache import FrameCache
from mmfwsrg.datasets.loader import map_batches
from mmfwsrg.errors import UserError
from mmfwsrg.models import ReportGenerator
from mmfwsrg.options import Count
from mmfwsrg.progress import progress
from mmfwsrg.structures import Case
from mmfwsrg.structures.tensors import CaseBatch, Evidence

CHECKS = 20
ENOUGH_TO_CHOOSE = 20
"""On fewer validation cases the lowest loss comes before the head has learned to look."""


@dataclass
class Examples:
    cases: Sequence[Case]
    evidence: Evidence

    @classmethod
    def collect(
        cls, model: ReportGenerator, cases: Sequence[Case], cache: FrameCache
    ) -> 'Examples':
        model.eval()

        def evidence(batch: CaseBatch) -> Evidence:
            return model.evidence(batch, model.detect(batch)).map(Tensor.cpu)

        parts = map_batches(evidence, cases, cache, model.diseases.names)
        return cls(cases, Evidence.cat(parts))

    def loss(self, model: ReportGenerator, index: Tensor) -> Tensor:
        evidence = self.evidence[index].to(model.extractor.device)
        losses = model.report_loss(evidence, [self.cases[i] for i in index.tolist()])
        return torch.stack(list(losses.values())).sum()


@dataclass
class ReportStage:
    """The config's `report_cfg`. It keeps the weights with the lowest validation loss."""

    steps_per_epoch: int = 100
    batch_size: Count = 16
    lr: float = 1e-3
    weight_decay: float = 0.05

    def fit(
        self, model: ReportGenerator, train: Examples, val: Examples | None, epochs: int
    ) -> list[dict[str, float]]:
        """Returns records for the curves."""
        steps = self.steps_per_epoch * epochs
        parts = nn.ModuleList([model.case_encoder, model.report_head]).requires_grad_()
        optimizer = torch.optim.AdamW(
            parts.parameters(), self.lr, weight_decay=self.weight_decay, fused=True
        )
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min(20 * (step + 1) / steps, 1 - step / steps)
        )
        records, lowest, best = [], torch.inf, None
        for step in progress(range(1, steps + 1), 'Training the report head'):
            parts.train()
            loss = train.loss(model, torch.randperm(len(train.cases))[: self.batch_size])
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(parts.parameters(), 1)
            optimizer.step()
            schedule.step()
            if (steps - step) % max(1, steps // CHECKS):
                continue
            if not loss.isfinite():
                raise UserError('The report loss is not finite. Lower report_cfg.lr and --resume.')
            records.append({'step': step, 'loss_report': loss.item()})
            if val is not None:
                parts.eval()
                records[-1]['val/loss_report'] = held_out = self.mean_loss(model, val)
                if held_out < lowest and len(val.cases) >= ENOUGH_TO_CHOOSE:
                    lowest, best = held_out, copy.deepcopy(parts.state_dict())
        parts.eval().load_state_dict(best or parts.state_dict())
        return records

    @torch.no_grad()
    def mean_loss(self, model: ReportGenerator, examples: Examples) -> float:
        batches = torch.arange(len(examples.cases)).split(4 * self.batch_size)
        return sum(examples.loss(model, b).item() * len(b) for b in batches) / len(examples.cases)
