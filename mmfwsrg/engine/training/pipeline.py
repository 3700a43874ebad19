"""Training from start to finish: the detector, the threshold, then the report side."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from mmengine import Config
from mmengine.dist import barrier, is_main_process

from mmfwsrg.compat.runner import quieten
from mmfwsrg.datasets.dataset import CaseDataset
from mmfwsrg.datasets.fingerprints import content_digest, fingerprints_of
from mmfwsrg.datasets.protocol import Protocol
from mmfwsrg.datasets.summary import decoder_notes
from mmfwsrg.errors import UserError
from mmfwsrg.files import set_aside, write_json
from mmfwsrg.models.hardware import seeded
from mmfwsrg.options import call
from mmfwsrg.progress import say
from mmfwsrg.teaching.closed_form import ClosedFormTeacher
from mmfwsrg.teaching.imprinting.teacher import measure_regions, steps_of

from ..checkpoint import Checkpoint, plain
from ..config import closed_form_settings, open_dataset
from ..config_keys import TRAINING_KEYS
from ..processes import join
from ..runner.parts import build_default_hooks
from .detector_stage import train_detector
from .initial import frozen_features, initial_model, make_model_spec
from .report_stage import Examples, ReportStage
from .validation import Validation
from .warm_start import warm_start
from .work_dir import lock_work_dir, starting_point
from .writer_stage import fit_writer


def train(
    config: Config,
    work_dir: Path,
    resume: str | None = None,
    launcher: str = 'none',
    device: str | None = None,
) -> None:
    """`resume` is a saved epoch's path, or 'auto' for the latest in `work_dir`."""
    device = join(launcher, device)
    quieten()
    data = open_dataset(config)
    protocol = data.protocol()
    if not protocol.train:
        raise UserError(f'No case can train. `mmfwsrg check {data.root}` shows why.')
    stage = call(ReportStage, config.report_cfg, 'report_cfg')
    spec = make_model_spec(config, data, protocol)
    steps_of(spec.adaptation, with_data=False)  # A misspelt step should not wait for the end.
    closed_form, cache = closed_form_settings(config), spec.frame_cache()
    validation = Validation(data.dataset, data.protocol(target='val'), cache, not closed_form)
    used = {'train': protocol.train, 'val': [*protocol.val, *validation.used_cases]}
    training = plain({key: config[key] for key in TRAINING_KEYS})
    with lock_work_dir(work_dir), reproducibly(config):
        content = content_digest([*used['train'], *used['val']])
        settings = {**plain(vars(spec)), **training, 'boxes, reports or frames': content}
        earlier, resumed = starting_point(work_dir, resume, settings)
        barrier()
        spec = replace(spec, fingerprints=fingerprints_of(used), training=training)
        with seeded(config.seed):
            model = earlier.model if earlier else initial_model(config, data, protocol, spec)
        spec = warm_start(config, spec, model, data, protocol, earlier)
        model.to(device).extractor.amp = config.amp
        features, validation.cache = frozen_features(config, model), spec.frame_cache()
        checkpoint = Checkpoint.of(spec, model, validation.cache)
        print_training_plan(data, protocol, checkpoint)
        if is_main_process():
            write_json(work_dir / 'protocol.json', protocol.to_json())
        ran = {'epochs': 0, 'steps': 0, 'kept_epoch': 0}
        if not config.extractor_from:
            ran = train_detector(
                config, checkpoint, validation, work_dir, launcher, settings, resumed
            )
        checkpoint = replace(
            checkpoint, spec=replace(spec, training=training | ran), features=features
        )
        checkpoint = finish(config, checkpoint, validation, stage, work_dir)
        if closed_form and features and model.threshold is not None:
            # So that `test` can try the steps too.
            measure_regions(model, protocol.train, validation.cache)
            teacher = ClosedFormTeacher(model, closed_form, features)
            checkpoint = replace(checkpoint, teacher=teacher.measured(protocol.train))
        save_model(checkpoint, work_dir)


@contextmanager
def reproducibly(config: Config) -> Iterator[None]:
    """MMEngine switches deterministic algorithms on for good, and only for its own stage."""
    before = torch.are_deterministic_algorithms_enabled()
    torch.use_deterministic_algorithms(before or config.randomness.get('deterministic', False))
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(before)


def print_training_plan(data: CaseDataset, protocol: Protocol, checkpoint: Checkpoint) -> None:
    cut = decoder_notes(protocol.train, data.dataset.diseases) if checkpoint.model.decodes else ()
    for note in (*data.dataset.notes, *protocol.notes, *cut):
        say(f'Note: {note}')
    matcher, (height, width) = checkpoint.model.diseases.matcher, checkpoint.spec.canvas
    boxed = [case for case in protocol.train if case.diseases]
    named = sum(bool(case.diseases & matcher.asserted(case.report)) for case in boxed)
    say(
        f'Training on {len(protocol.train)} cases at {width}x{height} px, with {len(protocol.val)} '
        f'for validation and {len(protocol.left_out)} left out. {named} of the {len(boxed)} '
        'training cases with a lesion have a disease name in their report to learn from.'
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
    if model.decodes and stage.steps_per_epoch:
        train = Examples.collect(model, protocol.train, validation.cache)
        val = Examples.collect(model, protocol.val, validation.cache) if protocol.val else None
        with seeded(config.seed):
            stage.fit(
                model, train, val, config.train_cfg.max_epochs, **_report_logs(config, work_dir)
            )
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
    return replace(checkpoint, spec=replace(checkpoint.spec, record=record))


def _report_logs(config: Config, work_dir: Path) -> dict[str, Any]:
    logger = config.default_hooks.get('logger', {})
    by_step = {'logger': None if logger is None else {**logger, 'log_metric_by_epoch': False}}
    return dict(
        log_dir=work_dir / 'report_stage',
        curves=work_dir / 'curves_report.png',
        default_hooks=build_default_hooks({**config.default_hooks, **by_step}),
        visualizer=config.visualizer.to_dict(),
    )


def save_model(checkpoint: Checkpoint, work_dir: Path) -> None:
    if is_main_process():
        if shelf := set_aside(work_dir, ['model.pth']):
            say(f'The earlier model.pth is now in {shelf}.')
        checkpoint.save(work_dir / 'model.pth')
    barrier()
    say(f'Wrote {work_dir / "model.pth"}.')
