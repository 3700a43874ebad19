"""Runs a stage of so many steps: the report side, or one of the paper's teaching steps."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

from mmengine.hooks import Hook
from torch import nn

from mmfwsrg.compat.runner import NestedRunner
from mmfwsrg.models.extractor import Losses
from mmfwsrg.options import PartConfig

from .model import RunnerModel
from .parts import DEFAULT_HOOKS, check_schedules
from .progress_hook import ProgressHook


@dataclass
class Batches:
    """Stands in for a data loader."""

    items: Iterator[Any]
    steps: int
    dataset: Sequence[Any] = field(default=(), repr=False)

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Iterator[Any]:
        return islice(self.items, self.steps)


def run_stage(
    model: nn.Module,
    loss: Callable[[Any], Losses],
    batches: Iterator[Any],
    steps: int,
    optim_wrapper: PartConfig,
    param_scheduler: Sequence[PartConfig],
    label: str,
    rate: str = 'lr',
    *,
    predict: Callable[[Any], Any] | None = None,
    val_interval: int = 1,
    hooks: Sequence[Hook] = (),
    log_dir: Path | None = None,
    curves: Path | None = None,
    **runner_options: Any,
) -> None:
    """Every process does the same work. Without `log_dir` it leaves no file."""
    check_schedules(param_scheduler)
    progress = ProgressHook(label, rate, curves)
    runner_options.setdefault(
        'default_hooks', dict.fromkeys(DEFAULT_HOOKS.keys() - {'param_scheduler'})
    )
    with (
        nullcontext(log_dir) if log_dir else TemporaryDirectory() as folder,
        closing(progress),
        NestedRunner(
            RunnerModel(model, loss, predict),
            str(folder),
            train_dataloader=Batches(batches, steps),
            train_cfg=dict(by_epoch=False, max_iters=steps, val_interval=val_interval),
            optim_wrapper={'constructor': 'PartwiseOptimizer', **optim_wrapper},
            param_scheduler=[{'by_epoch': False, **schedule} for schedule in param_scheduler],
            custom_hooks=[progress, *hooks],
            log_processor=dict(by_epoch=False),
            experiment_name=uuid4().hex[:8],  # MMEngine shares loggers between runs of one name.
            default_scope=None,
            **runner_options,
        ) as runner,
    ):
        runner.train()
    model.eval().zero_grad()
