"""The top-level keys of a config. Each is used, or refused with the nearest valid name."""

import ast
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from mmengine import Config
from mmengine.runner import LogProcessor

from mmfwsrg.errors import UserError, suggest
from mmfwsrg.options import PartConfig, Positive, check_options, check_value

Parts = Sequence[PartConfig] | PartConfig
KINDS = {
    **dict.fromkeys(
        ('data', 'preprocess', 'model', 'search', 'report_cfg', 'visualizer'), PartConfig
    ),
    **dict.fromkeys(('train_cfg', 'train_dataloader', 'optim_wrapper', 'writer'), PartConfig),
    **dict.fromkeys(
        ('default_hooks', 'randomness', 'test_cfg', 'env_cfg', 'log_processor'), PartConfig
    ),
    **dict.fromkeys(('adaptation', 'augment', 'custom_hooks'), Sequence[PartConfig]),
    **dict.fromkeys(('pretrained', 'extractor_from', 'load_from', 'work_dir'), str | None),
    **dict.fromkeys(('val_evaluator', 'test_evaluator'), Parts),
    **dict.fromkeys(('closed_form', 'val_cfg'), PartConfig | None),
    'param_scheduler': Parts | None,
    'pretrained_norm': Positive | None,
    'text_encoder': str,
    'seed': int,
    'amp': bool | None,
    'resume': bool,
    'default_scope': Literal['mmfwsrg', None],
    'log_level': Literal['DEBUG', 'INFO', 'WARNING', 'ERROR'],
}
DEFAULTS: dict[str, Any] = {
    **dict.fromkeys(('closed_form', 'load_from', 'work_dir', 'pretrained_norm', 'default_scope')),
    **{key: {} for key in ('default_hooks', 'randomness', 'env_cfg', 'log_processor')},
    'writer': {'type': 'PhraseWriter'},
    'val_cfg': {'type': 'CaseValLoop'},
    'test_cfg': {'type': 'CaseTestLoop'},
    'val_evaluator': {'type': 'ReportMetric'},
    'test_evaluator': {'type': 'ReportMetric'},
    'resume': False,
    'log_level': 'INFO',
}
READ_BY_MMENGINE = ('custom_imports', 'compile', 'sync_bn', 'find_unused_parameters')
TRAINING_KEYS = (
    *('train_cfg', 'train_dataloader', 'augment', 'optim_wrapper', 'param_scheduler', 'seed'),
    *('report_cfg', 'preprocess', 'pretrained', 'pretrained_norm', 'load_from', 'extractor_from'),
    *('custom_hooks', 'default_hooks', 'val_cfg', 'val_evaluator', 'randomness', 'amp'),
)
"""What a checkpoint remembers of how it was trained."""
EQUIVALENTS = {
    **dict.fromkeys(
        ('val_dataloader', 'test_dataloader', 'dataset_type', 'data_root'),
        'One dataset serves all settings: set data.root, and data.type for a class of your own.',
    ),
    **dict.fromkeys(
        ('train_pipeline', 'test_pipeline'),
        'Set the size in preprocess, and transforms in augment.',
    ),
    **dict.fromkeys(('optimizer', 'optimizer_config'), 'Set it in optim_wrapper.'),
    'auto_scale_lr': 'Set optim_wrapper.optimizer.lr, or train_dataloader.shared_batch=True.',
    'vis_backends': 'Set visualizer.vis_backends.',
    'launcher': 'Use --launcher.',
}
LOADER_KEYS = ('num_workers', 'persistent_workers', 'pin_memory', 'sampler', 'dataset')


def check_top_level(config: Config, overridden: Collection[str]) -> None:
    """A variable that the files use for other settings may have any name."""
    valid = {*KINDS, *READ_BY_MMENGINE}
    unknown = [key for key in config if key not in valid and not key.startswith('_')]
    used = _names_read(config.text) if unknown else set()
    for key in [*(x for x in unknown if x not in used), *sorted(set(overridden) - valid)]:
        hint = EQUIVALENTS.get(key) or suggest(key, valid)
        raise UserError(f'Nothing reads the key {key!r} of the config. {hint}')


def check_values(config: Config, path: Path) -> None:
    """Also makes `seed` and `randomness.seed` one setting."""
    if missing := KINDS.keys() - config.keys():
        raise UserError(f"{path} lacks {sorted(missing)}. Start it with _base_ = 'mmfwsrg::...'.")
    for key, kind in KINDS.items():
        check_value(config[key], kind, f"The config's {key}")
    check_options(_randomness, config.randomness, 'randomness')
    check_options(_environment, config.env_cfg, 'env_cfg')
    check_options(LogProcessor, config.log_processor, 'log_processor')
    if config.seed and config.randomness.get('seed', config.seed) != config.seed:
        raise UserError('seed and randomness.seed are one setting, but differ. Keep one of them.')
    config.seed = config.randomness.setdefault('seed', config.seed)
    for key in (key for key in LOADER_KEYS if key in config.train_dataloader):
        raise UserError(
            f'train_dataloader has no option {key!r}: threads decode each frame once, and `data` '
            'names the dataset. Remove it.'
        )
    if config.load_from and config.extractor_from:
        raise UserError('load_from trains on, and extractor_from does not. Set only one of them.')


def _randomness(seed: int, deterministic: bool = False) -> None:
    """Its signature states the options."""


def _environment(cudnn_benchmark: bool = False, mp_cfg: Mapping[str, Any] | None = None) -> None:
    """Its signature states the options."""


def _names_read(text: str) -> set[str]:
    """`text` is that of the file and its parents, each after a line with its path."""
    code = (line for line in text.splitlines() if not Path(line[:1000]).is_absolute())
    nodes = list(ast.walk(ast.parse('\n'.join(code))))
    names = {x.id for x in nodes if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Load)}
    return names | {x.attr for x in nodes if isinstance(x, ast.Attribute)}
