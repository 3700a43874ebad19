"""What a person sees of a stage: a bar, the validation scores and the curves."""

from numbers import Real
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from mmengine.dist import all_reduce, is_main_process
from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmfwsrg.errors import UserError
from mmfwsrg.progress import progress, say

STEPS_PER_RECORD = 10


class ProgressHook(Hook):
    """It also stops a stage whose loss is not finite. `rate` is the setting to lower then."""

    priority = 'VERY_HIGH'

    def __init__(self, label: str, rate: str, curves: Path | None = None) -> None:
        self.label, self.rate, self.curves = label, rate, curves
        self.records: list[dict[str, float]] = []
        self.recent: list[dict[str, float]] = []
        self.bar: Any = None

    def before_train(self, runner: Runner) -> None:
        self.bar = progress(None, self.label, initial=runner.iter, total=runner.max_iters)

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        self.recent.append({name: value.item() for name, value in outputs.items()})
        self.bar.update()
        last = self.end_of_epoch(runner.train_dataloader, batch_idx)
        if last or len(self.recent) == STEPS_PER_RECORD:
            self.record_losses(runner)

    def record_losses(self, runner: Runner) -> None:
        means = {key: fmean(losses[key] for losses in self.recent) for key in self.recent[0]}
        total = torch.tensor(means['loss'])
        if runner.distributed:
            all_reduce(total)
        if not total.isfinite():
            raise self.diverged(f'The loss became NaN or infinite by step {runner.iter + 1}.')
        self.records.append({'step': runner.iter + 1, **means})
        self.bar.set_postfix(loss=f'{means["loss"]:.3f}', refresh=False)
        self.recent = []

    def after_train_epoch(self, runner: Runner) -> None:
        if not all(value.isfinite().all() for value in runner.model.parameters()):
            raise self.diverged('The weights became NaN.')

    def after_val_epoch(self, runner: Runner, metrics: Any = None) -> None:
        scores = {key: float(x) for key, x in metrics.items() if isinstance(x, Real)}
        self.records.append({'step': runner.iter, **scores})
        if runner.epoch:  # A stage of steps has no epochs, and validates too often to tell.
            line = ', '.join(f'{key} {value:.3f}' for key, value in scores.items())
            say(f'Epoch {runner.epoch}/{runner.max_epochs}: {line}')
            self.plot()

    def after_train(self, runner: Runner) -> None:
        self.close()
        self.plot()
        if runner.train_loop.stop_training:
            say(f'Stopped early, after {runner.iter:,} of {runner.max_iters:,} steps.')

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()

    def plot(self) -> None:
        if self.curves and is_main_process():
            from mmfwsrg.visualization.plots import plot_curves  # matplotlib is slow to import.

            plot_curves(self.records, self.curves)

    def diverged(self, what: str) -> UserError:
        return UserError(f'{what} Saved files are whole. Run it again with a lower {self.rate}.')
