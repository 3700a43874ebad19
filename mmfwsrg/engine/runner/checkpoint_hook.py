"""Which weights a stage ends with, and the saves that a run can resume from."""

import re
from collections.abc import Callable
from math import isfinite
from pathlib import Path
from typing import Annotated, Any, Literal

import torch
from mmengine.dist import is_main_process
from mmengine.hooks import EarlyStoppingHook, Hook
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner

from mmfwsrg.compat.runner import weights_of
from mmfwsrg.errors import UserError
from mmfwsrg.options import Count
from mmfwsrg.registry import HOOKS

from .loops import find_score

Rule = Literal['greater', 'less'] | None
GREATER = re.compile(r'score|AP|F1|BLEU|CIDEr|(?i:acc|auc|precision|recall)')
PREFIX = 'model.'
"""Of the weights' names within `RunnerModel`."""


def saved_epochs(work_dir: Path) -> list[Path]:
    """Oldest first."""
    paths = [path for path in work_dir.glob('epoch_*.pth') if path.stem[6:].isdecimal()]
    return sorted(paths, key=lambda path: int(path.stem[6:]))


class BestWeightsHook(Hook):
    """Leaves the model with the weights that had the best `save_best`, or with the last ones."""

    priority = 'HIGHEST'

    def __init__(self, save_best: str | None = 'auto', rule: Rule = None) -> None:
        self.save_best, self.rule = save_best, rule
        self.best: dict[str, Any] | None = None
        self.scores: dict[str, Any] = {}

    def after_val_epoch(self, runner: Runner, metrics: Any = None) -> None:
        self.scores = metrics

    def after_val(self, runner: Runner) -> None:
        """By now EMAHook has put the trained weights back."""
        if self.save_best is None:
            return
        usual = 'val/score' if 'val/score' in self.scores else next(iter(self.scores), '')
        key = find_score(
            usual if self.save_best == 'auto' else self.save_best, self.scores, 'save_best'
        )
        sign, score = self.sign(key), float(self.scores[key])
        if isfinite(score) and (self.best is None or sign * score >= sign * self.best['score']):
            self.best = {'score': score, 'epoch': runner.epoch, 'weights': _final_weights(runner)}

    def sign(self, key: str) -> int:
        if not (self.rule or 'loss' in key or GREATER.search(key)):
            raise UserError(
                f"Say whether a high {key} is good: set default_hooks.checkpoint.rule to 'greater' "
                "or 'less'."
            )
        return -1 if self.rule == 'less' or (not self.rule and 'loss' in key) else 1

    def after_train(self, runner: Runner) -> None:
        model = runner.model.module if is_model_wrapper(runner.model) else runner.model
        model.model.load_state_dict(self.best['weights'] if self.best else _final_weights(runner))


@HOOKS.register_module()
class CheckpointHook(BestWeightsHook):
    """Saves every `interval` epochs, and keeps the last `max_keep_ckpts` of those, or with -1 all.

    Each epoch is a function of the seed and of one such file, so a resumed run is the same run.
    """

    def __init__(
        self,
        save: Callable[[Path, dict[str, Any]], None],
        records: list[dict[str, float]],
        resumed: dict[str, Any] | None,
        interval: Count = 1,
        max_keep_ckpts: Annotated[int, -1] = 1,
        save_best: str | None = 'auto',
        rule: Rule = None,
        by_epoch: Literal[True] = True,
    ) -> None:
        super().__init__(save_best, rule)
        self.write, self.records, self.resumed = save, records, resumed
        self.interval, self.kept = interval, max(max_keep_ckpts, 0)
        self.saved = resumed['epoch'] if resumed else 0

    def before_train(self, runner: Runner) -> None:
        if not (run := self.resumed):
            return
        self.best, self.records[:] = run['best'], run['records']
        runner.skip_to(run['epoch'], run['step'], run.get('hooks'))
        runner.optim_wrapper.load_state_dict(run['optimizer'])
        for schedule, state in zip(runner.param_schedulers or (), run['schedules']):
            schedule.load_state_dict(state)
        runner.train_loop.stop_training = run.get('stopped', False)
        for hook, state in zip(_early_stoppers(runner), run.get('patience', ())):
            hook.wait_count, hook.best_score = state

    def before_train_epoch(self, runner: Runner) -> None:
        """The last epoch is saved here, as only now has it been validated."""
        if runner.epoch % self.interval == 0:
            self.save(runner)
        torch.manual_seed(hash((runner.seed, runner.epoch, runner.rank)) % 2**32)

    def after_train(self, runner: Runner) -> None:
        self.save(runner)
        super().after_train(runner)

    def save(self, runner: Runner) -> None:
        if runner.epoch == self.saved or not is_main_process():
            return
        state, self.saved = weights_of(runner), runner.epoch
        run = {
            'epoch': runner.epoch,
            'step': runner.iter,
            'optimizer': runner.optim_wrapper.state_dict(),
            'schedules': [schedule.state_dict() for schedule in runner.param_schedulers or ()],
            'records': self.records,
            'best': self.best,
            'hooks': state if len(state) > 1 else None,
            'stopped': runner.train_loop.stop_training,
            'patience': [(x.wait_count, float(x.best_score)) for x in _early_stoppers(runner)],
        }
        (path := Path(runner.work_dir, f'epoch_{runner.epoch}.pth')).unlink(missing_ok=True)
        self.write(path, run)
        saved = saved_epochs(path.parent)
        # A run that resumed from an earlier epoch has left the later ones behind.
        end = saved.index(path) + 1
        for other in (*saved[:end][: -self.kept or -end], *saved[end:]):
            other.unlink()


def _final_weights(runner: Runner) -> dict[str, torch.Tensor]:
    return {k.removeprefix(PREFIX): v for k, v in weights_of(runner)['state_dict'].items()}


def _early_stoppers(runner: Runner) -> list[EarlyStoppingHook]:
    return [hook for hook in runner.hooks if isinstance(hook, EarlyStoppingHook)]
