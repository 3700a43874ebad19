"""Adds the novel diseases for each draw of support, and scores the three settings."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.hooks import EMAHook

from mmfwsrg.compat.runner import NestedRunner
from mmfwsrg.datasets.dataset import CaseDataset
from mmfwsrg.datasets.protocol import Protocol, Target
from mmfwsrg.errors import UserError
from mmfwsrg.evaluation.metrics.registered import ReportMetric
from mmfwsrg.evaluation.scorer import Predicted
from mmfwsrg.evaluation.scores import Scores
from mmfwsrg.evaluation.setting import DrawOutcome
from mmfwsrg.progress import say
from mmfwsrg.registry import METRICS
from mmfwsrg.structures import Case
from mmfwsrg.teaching import ClosedFormTeacher
from mmfwsrg.teaching.imprinting.teacher import steps_of
from mmfwsrg.teaching.support import drawn_supports

from ..checkpoint import Checkpoint, plain
from ..config import closed_form_settings, open_dataset
from ..inference.prediction import Predictions, PredictionTask, run_tasks
from ..model_spec import ModelSpec, check_parts
from ..runner.model import RunnerModel
from ..runner.parts import (
    as_list,
    build_custom_hooks,
    build_default_hooks,
    build_evaluator,
    loop_config,
    resolve,
)
from ..training.detector_stage import runner_settings
from .held_out import protocol_for


@dataclass
class TestRun:
    """A checkpoint's answers to one protocol."""

    data: CaseDataset
    protocol: Protocol
    checkpoint: Checkpoint
    seen: Predicted
    draws: list[DrawOutcome]
    notes: list[str]
    has_true_boxes: bool = False

    @property
    def shots(self) -> dict[str, int]:
        """The number of examples of each disease taught in the first draw."""
        drawn = {d: len(frames) for d, frames in self.protocol.draws[0].support.items() if frames}
        return self.checkpoint.model.diseases.shots | drawn

    def settings(self) -> dict[str, list[Predicted]]:
        """Each one's draws, under its prefix in metrics.json."""
        prefix = 'val/' * (self.protocol.target == 'val')
        drawn = {key: [getattr(draw, key) for draw in self.draws] for key in ('novel', 'mix')}
        return {prefix + key: draws for key, draws in {'seen': [self.seen], **drawn}.items()}

    def to_score(self) -> dict[str, Any]:
        """The arguments of `score_run`."""
        return dict(
            diseases=self.data.dataset.diseases,
            seen_names=self.data.split.seen,
            novel_names=getattr(self.data.split, self.protocol.target),
            train_reports=[case.report for case in self.protocol.train],
            seen=self.seen,
            draws=self.draws,
            prefix='val/' * (self.protocol.target == 'val'),
        )


def run_test(
    config: Config, checkpoint: Checkpoint, work_dir: Path, **options: Any
) -> tuple[TestRun, Scores | None]:
    """Through the runner. `options` override `test_cfg`. Only the first process gets scores."""
    metrics = as_list(config.test_evaluator)
    if not any(issubclass(resolve(x, METRICS)[0], ReportMetric) for x in metrics):
        metrics.insert(0, {'type': 'ReportMetric'})
    model = RunnerModel(checkpoint.model, predict=lambda x: predict_draws(config, checkpoint, **x))
    # The weights are averaged already, and other hooks of training may need its loop.
    hooks = [x for x in build_custom_hooks(config.custom_hooks) if not isinstance(x, EMAHook)]
    with NestedRunner(
        model,
        str(work_dir),
        test_dataloader=[checkpoint],
        test_cfg=loop_config({**config.test_cfg, **options}, 'TestLoop'),
        test_evaluator=build_evaluator(metrics),
        default_hooks=build_default_hooks(config.default_hooks),
        custom_hooks=[x for x in hooks if any('test' in name for name in x.get_triggered_stages())],
        **runner_settings(config),
    ) as runner:
        return runner.test()


def predict_draws(
    config: Config,
    checkpoint: Checkpoint,
    draws: int = 1,
    target: Target = 'novel',
    pinned: Mapping[str, Sequence[str]] | None = None,
    quick: bool = False,
    force: bool = False,
    boxes: bool = False,
) -> TestRun:
    """Only data, protocol, teaching, search and precision come from the config.

    A checkpoint that was taught is scored as it is. With `boxes` it writes from the true ones.
    """
    data, is_taught = open_dataset(config), list(checkpoint.model.diseases.shots)
    protocol, notes = protocol_for(checkpoint, data, draws=draws, target=target, pinned=pinned)
    checkpoint = as_configured(checkpoint, config, with_data=bool(protocol.train) and not quick)
    spec, whole = checkpoint.spec, checkpoint.teacher
    whole.set_precision(config.amp)
    base, cases = whole.remove(is_taught), protocol.train if whole.needs_data and not quick else ()
    known = [name for name in getattr(data.split, target) if name in is_taught]

    def tasks() -> Iterator[PredictionTask]:
        yield PredictionTask(
            base, [*protocol.seen, *(c for d in protocol.draws for c in d.mix)], None, boxes
        )
        for number, draw in enumerate(protocol.draws, 1):
            if not is_taught:
                say(f'Draw {number}: teaching {", ".join(draw.support) or "nothing"}')
            supports = drawn_supports(data.dataset, draw)
            teacher = whole if is_taught else base.add(supports, cases, draw.seed)
            yield PredictionTask(teacher, draw.novel, [*known, *draw.support], boxes)
            yield PredictionTask(teacher, draw.mix, None, boxes)

    def predicted(predictions: Predictions, cases: Sequence[Case]) -> Predicted:
        return Predicted(cases, predictions.on(cases))

    before, *after = run_tasks(tasks(), spec.frame_cache(), checkpoint.reporter(force))
    outcomes = [
        DrawOutcome(
            [*known, *draw.support],
            predicted(novel, draw.novel),
            predicted(mix, draw.mix),
            predicted(before, draw.mix),
            mix.proposals,
        )
        for draw, novel, mix in zip(protocol.draws, after[::2], after[1::2])
    ]
    notes += ['The reports were written from the true boxes: a diagnosis, and no result.'] * boxes
    seen = predicted(before, protocol.seen)
    return TestRun(data, protocol, checkpoint, seen, outcomes, notes, boxes)


def as_configured(checkpoint: Checkpoint, config: Config, with_data: bool) -> Checkpoint:
    """The checkpoint with the config's search, and unless it was taught, its way of teaching."""
    settings, teacher, steps = closed_form_settings(config), checkpoint.teacher, config.adaptation
    spec = replace(checkpoint.spec, search=plain(config.search))
    if checkpoint.model.diseases.shots:
        return replace(checkpoint, spec=spec)
    if settings and isinstance(teacher, ClosedFormTeacher):
        settings = replace(
            settings, encoder=teacher.settings.encoder, layers=teacher.settings.layers
        )
        return replace(checkpoint, spec=spec, teacher=replace(teacher, settings=settings))
    if settings:
        say('Note: this checkpoint has no frozen encoder, so it teaches by its own steps.')
        steps = spec.adaptation
    spec = replace(spec, adaptation=plain(steps_of(steps, with_data)))
    check_parts(spec)
    return replace(checkpoint, spec=spec, teacher=Checkpoint.of(spec, teacher.network).teacher)


def check_overrides(spec: ModelSpec, options: Mapping[str, Any]) -> None:
    """The model and its training are the checkpoint's. An option may only repeat them."""
    stated = {'model': spec.model, 'writer': spec.writer, **spec.training}
    for dotted, value in plain(options).items():
        keys = dotted.split('.')
        if keys[0] not in stated or keys[0] in ('amp', 'custom_hooks', 'default_hooks'):
            continue
        own: Any = stated
        with suppress(IndexError, KeyError, TypeError, ValueError):
            for key in keys:
                own = own[int(key) if isinstance(own, list) else key]
            if own == value or isinstance(value, dict):
                continue
        raise UserError(
            f'{dotted}={value} would change nothing, as `test` takes that from the checkpoint, '
            'which was trained with another value. Leave it out, or train again.'
        )
