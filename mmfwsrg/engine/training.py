"""Training from start to finish: MMEngine's runner, the threshold, then the report side."""

from dataclasses import replace
from pathlib import Path
from typing import Any
from uuid import uuid4

from mmengine import Config
from mmengine.dist import barrier, get_dist_info, is_main_process
from mmengine.model import BaseDataPreprocessor, BaseModel

from mmfwsrg.compat.runner import QuietRunner, quieten
from mmfwsrg.datasets.protocol import Protocol
from mmfwsrg.datasets.sampler import CaseSampler, TrainingLoader
from mmfwsrg.datasets.summary import decoder_notes
from mmfwsrg.datasets.transforms import Augment
from mmfwsrg.errors import UserError
from mmfwsrg.files import set_aside, write_json
from mmfwsrg.models import ReportGenerator
from mmfwsrg.models.extractor import Losses
from mmfwsrg.models.hardware import seeded
from mmfwsrg.options import Count, call
from mmfwsrg.progress import say
from mmfwsrg.structures.tensors import CaseBatch
from mmfwsrg.teaching.closed_form import ClosedFormTeacher
from mmfwsrg.teaching.imprinting.teacher import measure_regions, steps_of
from mmfwsrg.visualization.plots import plot_curves

from . import optimization  # noqa: F401
from .checkpoint import Checkpoint, plain
from .config import Data, closed_form_settings
from .hooks import RunHook
from .initial import frozen_features, initial_model, make_recipe, reuse_extractor
from .processes import join
from .report_stage import Examples, ReportStage
from .validation import Validation
from .work_dir import claimed, starting_point
from .writer_stage import fit_writer

RUN_KEYS = ('train_cfg', 'train_dataloader', 'augment', 'optim_wrapper', 'param_scheduler', 'seed')


class AsArguments(BaseDataPreprocessor):
    def forward(self, data: CaseBatch, training: bool = False) -> tuple[CaseBatch]:
        return (data,)


class Trainee(BaseModel):
    """The model as the runner wants it."""

    def __init__(self, model: ReportGenerator, augment: Augment) -> None:
        super().__init__(data_preprocessor=AsArguments())
        self.model, self.augment = model, augment
        # DDP wants a gradient for every parameter that asks for one.
        for part in (model.case_encoder, model.report_head) if model.decodes else ():
            part.requires_grad_(model.joint)

    def init_weights(self) -> None:
        """They are in place already, and DDP has shared them."""

    def forward(self, batch: CaseBatch, mode: str) -> Losses:
        return self.model.loss(self.augment(batch.to(self.model.extractor.device)))


def train(
    config: Config, work_dir: Path, resume: str | None = None, launcher: str = 'none'
) -> None:
    """`resume` is a saved epoch's path, or 'auto' for the latest in `work_dir`."""
    join(launcher)
    quieten()
    data = Data.of(config)
    protocol = data.protocol()
    if not protocol.train:
        raise UserError(f'No case can train. `mmfwsrg check {data.root}` shows why.')
    stage = call(ReportStage, config.report_cfg, 'report_cfg')
    recipe = make_recipe(config, data, protocol)
    steps_of(recipe.adaptation, with_data=False)  # A misspelt step should not wait for the end.
    settings = plain({**vars(recipe), **{key: config[key] for key in RUN_KEYS}})
    with claimed(work_dir):
        earlier, resumed = starting_point(work_dir, resume, settings)
        barrier()
        with seeded(config.seed):
            model = earlier.model if earlier else initial_model(config, data, protocol, recipe)
        model.extractor.amp = config.amp
        closed_form, features = closed_form_settings(config), frozen_features(config, model)
        if config.extractor_from:
            recipe = reuse_extractor(recipe, model, Path(config.extractor_from), protocol)
        checkpoint = Checkpoint.of(recipe, model, cache := recipe.frame_cache())
        describe(data, protocol, checkpoint)
        if is_main_process():
            write_json(work_dir / 'protocol.json', protocol.to_json())
        validation = Validation(data.dataset, data.protocol(target='val'), cache, not closed_form)
        if not config.extractor_from:
            hook = RunHook(checkpoint, validation.scores, settings, resumed)
            with hook.bar:
                make_runner(config, work_dir, launcher, validation, hook).train()
        checkpoint = finish(
            config, replace(checkpoint, features=features), validation, stage, work_dir
        )
        if closed_form and features and model.threshold is not None:
            measure_regions(model, protocol.train, cache)  # So that `test` can try the steps too.
            teacher = ClosedFormTeacher(model, closed_form, features)
            checkpoint = replace(checkpoint, teacher=teacher.measured(protocol.train))
        save_model(checkpoint, work_dir)


def describe(data: Data, protocol: Protocol, checkpoint: Checkpoint) -> None:
    cut = decoder_notes(protocol.train, data.dataset.diseases) if checkpoint.model.decodes else ()
    for note in (*data.dataset.notes, *protocol.notes, *cut):
        say(f'Note: {note}')
    matcher, (height, width) = checkpoint.model.diseases.matcher, checkpoint.recipe.canvas
    boxed = [case for case in protocol.train if case.diseases]
    named = sum(bool(case.diseases & matcher.asserted(case.report)) for case in boxed)
    say(
        f'Training on {len(protocol.train)} cases at {width}x{height} px, with {len(protocol.val)} '
        f'for validation and {len(protocol.left_out)} left out. {named} of the {len(boxed)} '
        'training cases with a lesion have a disease name in their report to learn from.'
    )


def make_runner(
    config: Config, work_dir: Path, launcher: str, validation: Validation, hook: RunHook
) -> QuietRunner:
    model, (rank, processes) = hook.checkpoint.model, get_dist_info()
    given = dict(seed=config.seed, rank=rank, processes=processes, only_annotated=not model.joint)
    cases = validation.protocol.train
    sampler = call(CaseSampler, config.train_dataloader, 'train_dataloader', cases=cases, **given)
    return QuietRunner(
        Trainee(model, Augment(config.augment)),
        str(work_dir),
        train_dataloader=TrainingLoader(sampler, validation.cache, model.diseases.names),
        train_cfg=call(loop_settings, config.train_cfg, 'train_cfg'),
        optim_wrapper=config.optim_wrapper.copy(),
        param_scheduler=config.param_scheduler,
        default_hooks=dict(checkpoint=None),
        custom_hooks=[hook, *config.custom_hooks],
        visualizer=config.visualizer.copy(),
        launcher=launcher,
        env_cfg={},
        randomness=dict(seed=config.seed),
        experiment_name=uuid4().hex[:8],  # MMEngine shares loggers between runs of one name.
        default_scope=None,
        cfg=config,
    )


def loop_settings(max_epochs: Count, val_interval: int | None = None) -> dict[str, Any]:
    """By default there are about four validations, however long the run."""
    return dict(
        by_epoch=True, max_epochs=max_epochs, val_interval=val_interval or -(-max_epochs // 4)
    )


def finish(
    config: Config,
    checkpoint: Checkpoint,
    validation: Validation,
    stage: ReportStage,
    work_dir: Path,
) -> Checkpoint:
    model, protocol = checkpoint.model.eval(), validation.protocol
    validation.choose_threshold(checkpoint)
    records = []
    if model.decodes and stage.steps_per_epoch:
        train = Examples.collect(model, protocol.train, validation.cache)
        val = Examples.collect(model, protocol.val, validation.cache) if protocol.val else None
        with seeded(config.seed):
            records = stage.fit(model, train, val, config.train_cfg.max_epochs)
    if records and is_main_process():
        plot_curves(records, work_dir / 'curves_report.png')
    predicted = validation.predict(checkpoint)
    if checkpoint.features:
        reported = [*zip(protocol.val, predicted.reports)]
        checkpoint = fit_writer(checkpoint, protocol.train, reported, validation.cache)
    if checkpoint.confirmation:
        predicted = validation.predict(checkpoint)
    record = {
        'cases': len(protocol.train),
        'frames': sum(len(case.frames) for case in protocol.train),
        'validation_cases': len(protocol.val),
        'validation': validation.by_disease(predicted, model.diseases.names),
    }
    return replace(checkpoint, recipe=replace(checkpoint.recipe, record=record))


def save_model(checkpoint: Checkpoint, work_dir: Path) -> None:
    if is_main_process():
        if shelf := set_aside(work_dir, ['model.pth']):
            say(f'The earlier model.pth is now in {shelf}.')
        checkpoint.save(work_dir / 'model.pth')
    barrier()
    say(f'Wrote {work_dir / "model.pth"}.')
