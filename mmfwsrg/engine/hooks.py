"""What happens between steps: progress, validation, and saves that a run can resume from."""

from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from mmengine.dist import all_reduce, is_main_process
from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmfwsrg.errors import UserError
from mmfwsrg.progress import progress, say
from mmfwsrg.visualization.plots import plot_curves

from .checkpoint import Checkpoint
from .work_dir import saved_epochs

STEPS_PER_RECORD = 10


class RunHook(Hook):
    """Each epoch is a function of the seed and of one file, so a resumed run is the same run."""

    priority = 'VERY_LOW'

    def __init__(
        self,
        checkpoint: Checkpoint,
        validate: Callable[[Checkpoint], dict[str, float]],
        settings: dict[str, Any],
        resumed: dict[str, Any] | None,
    ) -> None:
        self.checkpoint, self.validate = checkpoint, validate
        self.settings, self.resumed = settings, resumed
        self.records: list[dict[str, float]] = resumed['records'] if resumed else []
        self.best: dict[str, Any] | None = resumed['best'] if resumed else None
        self.recent: list[dict[str, float]] = []
        self.bar = progress(
            None, 'Training', initial=resumed['step'] if resumed else 0, unit='step'
        )

    def before_train(self, runner: Runner) -> None:
        if self.resumed:
            runner.skip_to(self.resumed['epoch'], self.resumed['step'])
            runner.optim_wrapper.load_state_dict(self.resumed['optimizer'])
            for schedule, state in zip(runner.param_schedulers, self.resumed['schedules']):
                schedule.load_state_dict(state)
        self.bar.total = runner.max_iters

    def before_train_epoch(self, runner: Runner) -> None:
        torch.manual_seed(hash((runner.seed, runner.epoch, runner.rank)) % 2**32)

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        self.recent.append({name: value.item() for name, value in outputs.items()})
        self.bar.update()
        last = self.end_of_epoch(runner.train_dataloader, batch_idx)
        if last or len(self.recent) == STEPS_PER_RECORD:
            self.note_losses(runner.iter + 1)

    def note_losses(self, step: int) -> None:
        means = {key: fmean(losses[key] for losses in self.recent) for key in self.recent[0]}
        all_reduce(total := torch.tensor(means['loss']))
        if not total.isfinite():
            raise UserError(
                f'The loss became NaN or infinite by step {step}. Saved epochs are whole. '
                'Train again with a lower optim_wrapper.optimizer.lr.'
            )
        self.records.append({'step': step, **means})
        self.bar.set_postfix(loss=f'{means["loss"]:.3f}', refresh=False)
        self.recent = []

    def after_train_epoch(self, runner: Runner) -> None:
        epoch = runner.epoch + 1
        if not all(value.isfinite().all() for value in self.checkpoint.model.parameters()):
            raise UserError('The weights became NaN. Train again with a lower learning rate.')
        if epoch % runner.val_interval == 0 or epoch == runner.max_epochs:
            self.note_scores(runner, self.validate(self.checkpoint))
            if is_main_process():
                plot_curves(self.records, Path(runner.work_dir, 'curves.png'))
        if is_main_process():
            self.save(runner, epoch)

    def note_scores(self, runner: Runner, scores: dict[str, float]) -> None:
        if not scores:
            return
        self.records.append({'step': runner.iter, **scores})
        runner.visualizer.add_scalars(scores, step=runner.iter)
        line = ', '.join(f'{key} {value:.3f}' for key, value in scores.items())
        for write in (say, runner.logger.info):
            write(f'Epoch {runner.epoch + 1}/{runner.max_epochs}: {line}')
        if self.best is None or scores['val/score'] >= self.best['score']:
            weights = {k: v.cpu().clone() for k, v in self.checkpoint.model.state_dict().items()}
            self.best = {
                'score': scores['val/score'],
                'epoch': runner.epoch + 1,
                'weights': weights,
            }

    def save(self, runner: Runner, epoch: int) -> None:
        run = {
            'epoch': epoch,
            'step': runner.iter,
            'settings': self.settings,
            'optimizer': runner.optim_wrapper.state_dict(),
            'schedules': [schedule.state_dict() for schedule in runner.param_schedulers],
            'records': self.records,
            'best': self.best,
        }
        (path := Path(runner.work_dir, f'epoch_{epoch}.pth')).unlink(missing_ok=True)
        self.checkpoint.save(path, run=run)
        for older in saved_epochs(path.parent):
            if older != path:
                older.unlink()

    def after_train(self, runner: Runner) -> None:
        self.bar.close()
        if self.best is not None:
            self.checkpoint.model.load_state_dict(self.best['weights'])
