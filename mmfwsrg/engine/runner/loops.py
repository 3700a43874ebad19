"""The loops of validation and testing. Training uses MMEngine's own."""

from collections.abc import Iterator, Sequence
from math import isfinite
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from mmengine.dist import get_dist_info, is_main_process
from mmengine.evaluator import Evaluator
from mmengine.hooks import EarlyStoppingHook
from mmengine.runner import BaseLoop, Runner

from mmfwsrg.datasets.support import read_support
from mmfwsrg.errors import UserError, some, suggest
from mmfwsrg.evaluation.metrics.registered import ReportMetric, as_samples
from mmfwsrg.evaluation.scores import Scores
from mmfwsrg.options import Count
from mmfwsrg.registry import LOOPS


def evaluate(evaluator: Evaluator, samples: Sequence[Any], work_dir: str) -> dict[str, Any]:
    """Every process has all samples. Each gives its share to the metrics, as they expect."""
    rank, processes = get_dist_info()
    for metric in evaluator.metrics:
        metric.collect_dir = metric.collect_dir or str(Path(work_dir, '.collecting'))
    for index in range(rank, len(samples) + -len(samples) % processes, processes):
        evaluator.process([samples[index % len(samples)]], None)
    return evaluator.evaluate(len(samples))


def find_score(name: str, scores: dict[str, Any], setting: str) -> str:
    """Its prefix may be left out."""
    found = [name] if name in scores else [key for key in scores if key.endswith(f'/{name}')]
    if len(found) != 1:
        raise UserError(f'{setting} names {name!r}, which is no score. {suggest(name, scores)}')
    return found[0]


@LOOPS.register_module()
class CaseValLoop(BaseLoop):
    """The model sees all validation cases at once, so that it can first be taught."""

    def __init__(self, runner: Runner, dataloader: Any, evaluator: Evaluator) -> None:
        super().__init__(runner, dataloader)
        self.evaluator = evaluator

    def run(self) -> dict[str, Any]:
        runner = self.runner
        runner.call_hook('before_val')
        runner.call_hook('before_val_epoch')
        runner.model.eval()
        runner.call_hook('before_val_iter', batch_idx=0, data_batch=self.dataloader)
        samples = runner.model.val_step(self.dataloader)
        runner.call_hook('after_val_iter', batch_idx=0, data_batch=self.dataloader, outputs=samples)
        scores = evaluate(self.evaluator, samples, runner.work_dir)
        for hook in runner.hooks:
            if isinstance(hook, EarlyStoppingHook):  # It would only skip a name that it lacks.
                hook.monitor = find_score(hook.monitor, scores, "EarlyStoppingHook's monitor")
        runner.call_hook('after_val_epoch', metrics=scores)
        runner.call_hook('after_val')
        return scores


@LOOPS.register_module()
class CaseTestLoop(BaseLoop):
    """Teaches and predicts for each draw, then scores. Its options are those of `test`."""

    def __init__(
        self,
        runner: Runner,
        dataloader: Any,
        evaluator: Evaluator,
        draws: Count = 1,
        classes: Literal['novel', 'val'] = 'novel',
        support: str | None = None,
        quick: bool = False,
        force: bool = False,
        boxes: bool = False,
    ) -> None:
        super().__init__(runner, dataloader)
        self.evaluator = evaluator
        pinned = read_support(Path(support)) if support else None
        self.options = dict(
            draws=draws, target=classes, pinned=pinned, quick=quick, force=force, boxes=boxes
        )

    def run(self) -> tuple[Any, Scores | None]:
        """The model's answers, and in the first process their scores."""
        runner = self.runner
        runner.call_hook('before_test')
        runner.call_hook('before_test_epoch')
        runner.model.eval()
        runner.call_hook('before_test_iter', batch_idx=0, data_batch=self.options)
        test_run = runner.model.run(self.options, 'predict')
        runner.call_hook('after_test_iter', batch_idx=0, data_batch=self.options, outputs=test_run)
        own = next(x for x in self.evaluator.metrics if isinstance(x, ReportMetric))
        added = dict(
            self.added_scores(test_run, [x for x in self.evaluator.metrics if x is not own])
        )
        scores = own.score_test(**test_run.to_score()) if is_main_process() else None
        if scores:
            if clashing := added.keys() & {*scores.samples, *scores.counts}:
                raise UserError(f'{some(clashing)} exists already. Give your metric a prefix.')
            scores.counts |= added
        metrics = scores.to_json()['metrics'] if scores else {}
        runner.call_hook(
            'after_test_epoch', metrics={k: v for k, v in metrics.items() if v is not None}
        )
        runner.call_hook('after_test')
        return test_run, scores

    def added_scores(
        self, test_run: Any, metrics: Sequence[Any]
    ) -> Iterator[tuple[str, float | None]]:
        """Each other metric's, in each setting, as means over the draws."""
        evaluator = Evaluator(metrics)
        evaluator.dataset_meta = test_run.data.metainfo
        for setting, draws in test_run.settings().items() if metrics else ():
            samples = (as_samples(draw) for draw in draws if draw.cases)
            scores = [evaluate(evaluator, x, self.runner.work_dir) for x in samples]
            for key in scores[0] if scores else ():
                mean = fmean(float(x[key]) for x in scores if key in x)
                yield f'{setting}/{key}', mean if isfinite(mean) else None
