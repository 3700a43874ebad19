"""The first stage of training: the extractor, and with `model.joint` the report side too."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, Literal
from uuid import uuid4

from mmengine import Config
from mmengine.dist import get_dist_info
from mmengine.hooks import EarlyStoppingHook

from mmfwsrg.compat.runner import QuietRunner
from mmfwsrg.datasets.sampler import CaseSampler, TrainingLoader
from mmfwsrg.datasets.transforms import Augment
from mmfwsrg.errors import UserError
from mmfwsrg.models import ReportGenerator
from mmfwsrg.models.backbones.resnet import FoldedResNet
from mmfwsrg.models.extractor import Losses
from mmfwsrg.options import Count, call
from mmfwsrg.structures.tensors import CaseBatch

from ..checkpoint import Checkpoint
from ..runner import parts
from ..runner.model import RunnerModel
from ..runner.progress_hook import ProgressHook
from .validation import Validation


def train_detector(
    config: Config,
    checkpoint: Checkpoint,
    validation: Validation,
    work_dir: Path,
    launcher: str,
    settings: dict[str, Any],
    resumed: dict[str, Any] | None,
) -> dict[str, Any]:
    """Returns how far it really ran. Each saved epoch holds `settings`, to resume by."""
    model = checkpoint.model
    progress = ProgressHook('Training', 'optim_wrapper.optimizer.lr', work_dir / 'curves.png')

    def save(path: Path, run: dict[str, Any]) -> None:
        checkpoint.save(path, run=run | {'settings': settings})

    offered = dict(save=save, records=progress.records, resumed=resumed)
    hooks = parts.build_default_hooks(config.default_hooks, **offered)
    custom = parts.build_custom_hooks(config.custom_hooks)
    if not validation.cases and any(isinstance(hook, EarlyStoppingHook) for hook in custom):
        raise UserError('EarlyStoppingHook needs validation cases, and this dataset leaves none.')
    parts.check_schedules(config.param_scheduler)
    config = config.copy()
    # A pretrained network often has a head or a last norm that its feature maps do not pass.
    config.setdefault(
        'find_unused_parameters', not isinstance(model.extractor.backbone, FoldedResNet)
    )
    with (
        closing(progress),
        QuietRunner(
            _runner_model(checkpoint, validation, Augment(config.augment)),
            str(work_dir),
            train_dataloader=_loader(config, model, validation),
            train_cfg=call(loop_settings, config.train_cfg, 'train_cfg'),
            optim_wrapper={'constructor': 'PartwiseOptimizer', **config.optim_wrapper.to_dict()},
            param_scheduler=config.param_scheduler or None,
            **_validation_parts(config, model, validation),
            default_hooks=hooks,
            custom_hooks=[progress, *custom],
            launcher=launcher,
            randomness=dict(config.randomness),
            **runner_settings(config),
        ) as runner,
    ):
        runner.train()
    best = hooks['checkpoint'].best  # type: ignore[union-attr]
    kept = best['epoch'] if best else runner.epoch
    return {'epochs': runner.epoch, 'steps': runner.iter, 'kept_epoch': kept}


def runner_settings(config: Config) -> dict[str, Any]:
    """Those that training and testing share."""
    return dict(
        **{key: config[key] for key in ('log_level', 'log_processor', 'env_cfg')},
        visualizer=config.visualizer.to_dict(),
        experiment_name=uuid4().hex[:8],  # MMEngine shares loggers between runs of one name.
        default_scope=None,
        cfg=config,
    )


def loop_settings(
    max_epochs: Count,
    val_interval: int | None = None,
    val_begin: Count = 1,
    type: Literal['EpochBasedTrainLoop'] = 'EpochBasedTrainLoop',
    by_epoch: Literal[True] = True,
) -> dict[str, Any]:
    """By default there are about four validations, however long the run."""
    interval = val_interval or -(-max_epochs // 4)
    return dict(type=type, max_epochs=max_epochs, val_interval=interval, val_begin=val_begin)


def _runner_model(checkpoint: Checkpoint, validation: Validation, augment: Augment) -> RunnerModel:
    model = checkpoint.model
    # DDP wants a gradient for every parameter that asks for one.
    for part in (model.case_encoder, model.report_head) if model.decodes else ():
        part.requires_grad_(model.joint)
    return RunnerModel(
        model, training_loss(model, augment), lambda _: validation.samples(checkpoint)
    )


def training_loss(model: ReportGenerator, augment: Augment) -> Callable[[CaseBatch], Losses]:
    return lambda batch: model.loss(augment(batch.to(model.extractor.device)))


def _loader(config: Config, model: ReportGenerator, validation: Validation) -> TrainingLoader:
    rank, processes = get_dist_info()
    given = dict(seed=config.seed, rank=rank, processes=processes, only_annotated=not model.joint)
    cases = validation.protocol.train
    sampler = call(CaseSampler, config.train_dataloader, 'train_dataloader', cases=cases, **given)
    return TrainingLoader(sampler, validation.cache, model.diseases.names)


def _validation_parts(
    config: Config, model: ReportGenerator, validation: Validation
) -> dict[str, Any]:
    if config.val_cfg is None or not validation.cases:
        return {}
    evaluator = parts.build_evaluator(config.val_evaluator)
    evaluator.dataset_meta = validation.metainfo(model)
    loop = parts.loop_config(config.val_cfg, 'ValLoop')
    return dict(val_dataloader=list(validation.cases), val_cfg=loop, val_evaluator=evaluator)
