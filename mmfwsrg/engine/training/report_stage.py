"""The last stage of training: the report side alone, on what the finished extractor sees.

The evidence is that of whole, unaltered cases, exactly as at test time. It is computed once, so
a step costs a small part of a detector step.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from mmengine.evaluator import Evaluator
from torch import Tensor, nn

from mmfwsrg.datasets.cache import FrameCache
from mmfwsrg.datasets.loader import map_batches
from mmfwsrg.evaluation.metrics.registered import LossMetric
from mmfwsrg.models import ReportGenerator
from mmfwsrg.models.extractor import Losses
from mmfwsrg.options import Count, PartConfig
from mmfwsrg.structures import Case
from mmfwsrg.structures.tensors import CaseBatch, Evidence

from ..runner.checkpoint_hook import BestWeightsHook
from ..runner.parts import build_custom_hooks, check_schedules
from ..runner.stage import run_stage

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

    def loss(self, model: ReportGenerator, index: Tensor) -> Losses:
        evidence = self.evidence[index].to(model.extractor.device)
        return model.report_loss(evidence, [self.cases[i] for i in index.tolist()])


@dataclass
class ReportStage:
    """The config's `report_cfg`. It keeps the weights with the lowest validation loss.

    `optim_wrapper`, `param_scheduler` and `custom_hooks` are as at the top level, for this stage.
    """

    steps_per_epoch: int = 100
    batch_size: Count = 16
    lr: float = 1e-3
    weight_decay: float = 0.05
    optim_wrapper: PartConfig | None = None
    param_scheduler: Sequence[PartConfig] | None = None
    custom_hooks: Sequence[PartConfig] = ()

    def __post_init__(self) -> None:
        """A misspelt part should not wait for the detector's training."""
        check_schedules(self.param_scheduler)
        build_custom_hooks(self.custom_hooks)

    def fit(
        self,
        model: ReportGenerator,
        train: Examples,
        val: Examples | None,
        epochs: int,
        **logs: Any,
    ) -> None:
        steps = self.steps_per_epoch * epochs
        parts = nn.ModuleDict(
            {'case_encoder': model.case_encoder, 'report_head': model.report_head}
        )
        batches = (torch.randperm(len(train.cases))[: self.batch_size] for _ in range(steps))
        optimizer = dict(type='AdamW', lr=self.lr, weight_decay=self.weight_decay, fused=True)
        can_choose = val is not None and len(val.cases) >= ENOUGH_TO_CHOOSE
        best = BestWeightsHook('val/loss_report' if can_choose else None)
        run_stage(
            parts.requires_grad_(),
            partial(train.loss, model),
            batches,
            steps,
            {'optimizer': optimizer, 'clip_grad': dict(max_norm=1), **(self.optim_wrapper or {})},
            self.param_scheduler or [dict(type='TrapezoidLR', warmup=steps / 20)],
            'Training the report head',
            'report_cfg.lr',
            hooks=[best, *build_custom_hooks(self.custom_hooks)],
            **(self.validation(model, val, steps) if val else {}),
            **logs,
        )

    def validation(self, model: ReportGenerator, val: Examples, steps: int) -> dict[str, Any]:
        @torch.no_grad()
        def predict(batches: Sequence[Tensor]) -> list[dict[str, float]]:
            return [
                {'loss': float(sum(val.loss(model, x).values())), 'cases': len(x)} for x in batches
            ]

        batches = list(torch.arange(len(val.cases)).split(4 * self.batch_size))
        return dict(
            predict=predict,
            val_interval=max(1, steps // CHECKS),
            val_dataloader=batches,
            val_cfg=dict(type='mmfwsrg.CaseValLoop'),
            val_evaluator=Evaluator([LossMetric()]),
        )
