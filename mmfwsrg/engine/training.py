"""Training from start to finish: MMEngine's runner, the threshold, then the report stage."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any
from uuid import uuid4

from filelock import FileLock, Timeout
from mmengine import Config
from mmengine.dist import barrier, get_dist_info, is_main_process
from mmengine.model import BaseDataPreprocessor, BaseModel

from mmfwsrg.compat.runner import QuietRunner, quieten
from mmfwsrg.datasets.cache import FrameCache
from mmfwsrg.datasets.loader import CaseSampler, TrainingLoader
from mmfwsrg.datasets.protocol import Protocol
from mmfwsrg.datasets.transforms import Augment
from mmfwsrg.errors import UserError
from mmfwsrg.files import write_json
from mmfwsrg.models import ReportGenerator
from mmfwsrg.models.extractor import Losses
from mmfwsrg.progress import say
from mmfwsrg.registry import call
from mmfwsrg.structures.tensors import CaseBatch
from mmfwsrg.visualization.plots import plot_curves

from . import optimization  # noqa: F401
from .adaptation import seeded, steps_of
from .checkpoint import Checkpoint, plain, read_content, restore
from .config import Data
from .hooks import RunHook, saved_epochs
from .initial import initial_checkpoint, make_recipe
from .processes import join
from .report_stage import Examples, ReportStage
from .validation import Validation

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
        for part in (model.case_encoder, model.report_head):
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
        checkpoint, resumed = starting_point(work_dir, resume, settings)
        barrier()
        with seeded(config.seed):
            checkpoint = checkpoint or initial_checkpoint(config, data, protocol, recipe)
        checkpoint = Checkpoint(recipe, checkpoint.model)
        checkpoint.model.extractor.amp = config.amp
        describe(data, protocol, checkpoint)
        if is_main_process():
            write_json(work_dir / 'protocol.json', protocol.to_json())
        validation = Validation(
            data.dataset, data.protocol(target='val'), FrameCache(recipe.canvas)
        )
        hook = RunHook(checkpoint, validation.scores, settings, resumed)
        with hook.bar:
            make_runner(config, work_dir, launcher, validation, hook).train()
        finish(config, checkpoint, validation, stage, work_dir)


@contextmanager
def claimed(work_dir: Path) -> Iterator[None]:
    work_dir.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(work_dir / '.lock', timeout=0) if is_main_process() else nullcontext():
            for leftover in work_dir.glob('.*.pth.*.partial'):
                leftover.unlink(missing_ok=True)
            yield
    except Timeout:
        raise UserError(f'Another run is using {work_dir}. Choose another --work-dir.') from None


def starting_point(
    work_dir: Path, resume: str | None, settings: dict[str, Any]
) -> tuple[Checkpoint | None, dict[str, Any] | None]:
    saved = saved_epochs(work_dir)
    own = resume == 'auto' or (resume and Path(resume).resolve().parent == work_dir.resolve())
    if (saved and not own) or (not saved and (work_dir / 'model.pth').exists()):
        raise UserError(
            f'{work_dir} already holds a run, which is left as it is. Choose another --work-dir'
            + (', or add --resume to continue it.' if saved else '.')
        )
    if not resume:
        return None, None
    if resume == 'auto' and not saved:
        say(f'No epoch was saved in {work_dir}, so training starts from the beginning.')
        return None, None
    content = read_content(path := saved[-1] if resume == 'auto' else Path(resume))
    if 'run' not in content:
        raise UserError(f'{path} is a finished model. Resume from an epoch_N.pth.')
    free = ('adaptation', 'search', 'text_encoder')
    if changed := [
        k for k, v in content['run']['settings'].items() if settings[k] != v and k not in free
    ]:
        raise UserError(
            f'{path} was trained with other settings or data ({", ".join(changed)}). '
            'Resume with the same command, or start afresh in another --work-dir.'
        )
    say(f'Resuming after epoch {content["run"]["epoch"]}.')
    return restore(content, path), content['run']


def describe(data: Data, protocol: Protocol, checkpoint: Checkpoint) -> None:
    for note in (*data.dataset.notes, *protocol.notes):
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


def loop_settings(max_epochs: int, val_interval: int | None = None) -> dict[str, Any]:
    """By default there are about four validations, however long the run."""
    if not isinstance(max_epochs, int) or max_epochs < 1:
        raise UserError(f'train_cfg.max_epochs must be a whole number from 1, not {max_epochs!r}.')
    return dict(
        by_epoch=True, max_epochs=max_epochs, val_interval=val_interval or -(-max_epochs // 4)
    )


def finish(
    config: Config,
    checkpoint: Checkpoint,
    validation: Validation,
    stage: ReportStage,
    work_dir: Path,
) -> None:
    model, protocol = checkpoint.model.eval(), validation.protocol
    validation.choose_threshold(checkpoint)
    records = []
    if stage.steps_per_epoch:
        train, val = (
            Examples.collect(model, reported, validation.cache) if reported else None
            for cases in (protocol.train, protocol.val)
            for reported in [[case for case in cases if case.report.strip()]]
        )
        assert train is not None
        with seeded(config.seed):
            records = stage.fit(model, train, val, config.train_cfg.max_epochs)
    if is_main_process():
        checkpoint.save(work_dir / 'model.pth')
        if records:
            plot_curves(records, work_dir / 'curves_report.png')
    barrier()
    say(f'Wrote {work_dir / "model.pth"}.')
