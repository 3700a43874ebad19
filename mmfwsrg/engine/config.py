"""Finds and reads configs, and refuses settings that nothing would read."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import mmfwsrg.compat  # isort: skip
from mmengine import Config

from mmfwsrg.compat.config import parse_value, read_config
from mmfwsrg.datasets.protocol import Level, Protocol, make_protocol
from mmfwsrg.errors import UserError, suggest
from mmfwsrg.io.folder import load_classes, load_dataset
from mmfwsrg.models.search import beam_search
from mmfwsrg.options import Config as Part
from mmfwsrg.options import Count, call, check_options, check_value
from mmfwsrg.structures import ClassSplit, Dataset
from mmfwsrg.teaching.closed_form import Settings

PACKAGE = Path(mmfwsrg.__file__).parent
SHIPPED = PACKAGE / 'configs' if (PACKAGE / 'configs').is_dir() else PACKAGE.parent / 'configs'
SCOPE = 'mmfwsrg::'
TOP_LEVEL = {
    **dict.fromkeys(('data', 'preprocess', 'model', 'search', 'report_cfg', 'visualizer'), Part),
    **dict.fromkeys(('train_cfg', 'train_dataloader', 'optim_wrapper', 'writer'), Part),
    **dict.fromkeys(('adaptation', 'augment', 'custom_hooks'), Sequence[Part]),
    **dict.fromkeys(('pretrained', 'extractor_from'), str | None),
    'param_scheduler': Sequence[Part] | Part | None,
    'closed_form': Part | None,
    'text_encoder': str,
    'seed': int,
    'amp': bool | None,
}


def find_config(name: str | Path) -> Path:
    """A file, or the name of a shipped config such as `fwsrg_r18` or `ablations/ablation2`."""
    if Path(name).is_file():
        return Path(name).resolve()
    wanted = str(name).removeprefix(SCOPE).removeprefix('configs/').removesuffix('.py')
    shipped = {p.relative_to(SHIPPED).with_suffix('').as_posix(): p for p in SHIPPED.rglob('*.py')}
    for key, path in shipped.items():
        if wanted in (key, path.stem):
            return path
    raise UserError(f'{name} is neither a file nor a shipped config. {suggest(wanted, shipped)}')


def load_config(
    name: str | Path, base: str | Path | None = None, options: Mapping[str, Any] | None = None
) -> Config:
    """`base` takes the place of the file's own parent; `options` have dotted keys."""
    path, swapped = find_config(name), base and find_config(base)

    def locate_base(text: str, child: Path) -> Path:
        if swapped and child == path:
            return swapped
        return find_config(text) if text.startswith(SCOPE) else child.parent / text

    try:
        config = read_config(path, locate_base)
        config.setdefault('closed_form', None)
        config.setdefault('writer', {'type': 'PhraseWriter'})
        for key in options or {}:
            if (top := key.split('.')[0]) not in config:
                raise UserError(f'The config has no key {top!r}. {suggest(top, config.keys())}')
        config.merge_from_dict(dict(options or {}))
    except UserError:
        raise
    except Exception as error:  # A config is a program, so it can fail in any way.
        raise UserError(f'The config {path} cannot be read: {error}') from error
    if missing := TOP_LEVEL.keys() - config.keys():
        raise UserError(f"{path} lacks {sorted(missing)}. Start it with _base_ = '{SCOPE}...'.")
    for key, kind in TOP_LEVEL.items():
        check_value(config[key], kind, f"The config's {key}")
    check_options(beam_search, config.search, 'search', 'head', 'memory')
    closed_form_settings(config)
    return config


def closed_form_settings(config: Config) -> Settings | None:
    """None where the config teaches by the steps of its `adaptation` instead."""
    if config.closed_form is None:
        return None
    settings = call(Settings, config.closed_form, 'closed_form')
    return None if config.adaptation else settings


def parse_options(pairs: Sequence[str]) -> dict[str, Any]:
    """KEY=VALUE texts, in MMDetection's syntax."""
    if wrong := [pair for pair in pairs if '=' not in pair]:
        raise UserError(f'--cfg-options takes KEY=VALUE, not {wrong[0]!r}.')
    split = (pair.split('=', 1) for pair in pairs)
    return {key: parse_value(value) for key, value in split}


@dataclass
class Data:
    """The config's `data`, opened."""

    root: str
    classes: str | Mapping[str, Any] = 'classes.json'
    shots: Count = 5
    seed: Annotated[int, -math.inf] = 0
    level: Level = 'patient'

    def __post_init__(self) -> None:
        self.dataset: Dataset = load_dataset(Path(self.root))
        self.split: ClassSplit = load_classes(self.dataset, self.classes)

    @classmethod
    def of(cls, config: Config) -> 'Data':
        return call(cls, config.data, 'data')

    def protocol(self, **options: Any) -> Protocol:
        return make_protocol(
            self.dataset, self.split, self.shots, self.seed, level=self.level, **options
        )
