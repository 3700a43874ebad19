"""Finds and reads configs, and refuses settings that nothing would read."""

import re
from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import mmfwsrg.compat  # isort: skip
from mmengine import Config

from mmfwsrg.compat.config import parse_value, read_config
from mmfwsrg.datasets.dataset import CaseDataset
from mmfwsrg.errors import UserError, suggest
from mmfwsrg.models.search import beam_search
from mmfwsrg.options import call, check_options
from mmfwsrg.registry import DATASETS
from mmfwsrg.teaching.closed_form import Settings

from .config_keys import DEFAULTS, check_top_level, check_values
from .runner.parts import build_part, check_visualizer

PACKAGE = Path(mmfwsrg.__file__).parent
SHIPPED = PACKAGE / 'configs' if (PACKAGE / 'configs').is_dir() else PACKAGE.parent / 'configs'
SCOPE = 'mmfwsrg::'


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
        if '::' in text and not text.startswith(SCOPE):
            raise UserError(
                f"{text} is another toolbox's config. Start from {SCOPE}fwsrg_plus_r18.py."
            )
        if swapped and child == path:
            return swapped
        return find_config(text) if text.startswith(SCOPE) else child.parent / text

    try:
        config = read_config(path, locate_base)
        for key, value in DEFAULTS.items():
            config.setdefault(key, deepcopy(value))
        check_top_level(config, {key.split('.')[0] for key in options or {}})
        config.merge_from_dict(dict(options or {}))
    except UserError:
        raise
    except Exception as error:  # A config is a program, so it can fail in any way.
        raise UserError(f'The config {path} cannot be read: {error}') from error
    check_values(config, path)
    check_visualizer(config.visualizer)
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
    options = {}
    for pair in pairs:
        key, equals, text = pair.partition('=')
        if not equals:
            raise UserError(f'--cfg-options takes KEY=VALUE, not {pair!r}.')
        if re.search(r'\bdict\(|\{.*:', text):
            raise UserError(
                f'--cfg-options cannot take a dict, as in {pair!r}. Set its keys one by one, as in '
                'augment.0.zoom=2, or put it in a config file.'
            )
        try:
            options[key] = parse_value(text)
        except (AssertionError, RecursionError):  # MMEngine's two ways to fail
            raise UserError(
                f'--cfg-options cannot read {pair!r}. Write a list as [1,2] or [(1,2),(3,4)].'
            ) from None
    return options


def open_dataset(config: Config) -> CaseDataset:
    return build_part({'type': 'CaseDataset', **config.data}, DATASETS)
