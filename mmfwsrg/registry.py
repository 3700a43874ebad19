"""Scoped registries. A config names our parts as `Name` and MMDetection's as `mmdet.Name`."""

import inspect
from collections.abc import Mapping
from typing import Any

from mmengine import registry as root
from mmengine.registry import Registry

import mmfwsrg.compat  # noqa: F401
from mmfwsrg.errors import UserError, suggest

Config = Mapping[str, Any]

MODELS = Registry('model', parent=root.MODELS, scope='mmfwsrg')
TASK_UTILS = Registry('task util', parent=root.TASK_UTILS, scope='mmfwsrg')
ADAPTATION_STEPS = Registry('adaptation step', scope='mmfwsrg')
TRANSFORMS = Registry('transform', scope='mmfwsrg')


def registered(registry: Registry) -> dict[str, Any]:
    """Every name that is valid now. `Registry.get` would also import any dotted path."""
    mmdet = None if registry.parent is None else registry.parent.children.get('mmdet')
    theirs = {f'mmdet.{name}': part for name, part in mmdet.module_dict.items()} if mmdet else {}
    return {**theirs, **registry.module_dict}


def call(function: Any, options: Config, where: str, **given: Any) -> Any:
    """Calls with a config's options, so that a misspelt one is an error that names it."""
    parameters = inspect.signature(function).parameters
    if not any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
        for key in options.keys() - parameters.keys():
            valid = parameters.keys() - given.keys()
            raise UserError(f'{where} has no option {key!r}. {suggest(key, valid)}')
    return function(**{**given, **options})


def build(config: Config, registry: Registry = MODELS, /, **offered: Any) -> Any:
    """Builds a part, which gets those of the offered widths and values that it has a name for."""
    options = dict(config)
    name, valid = str(options.pop('type', None)), registered(registry)
    if name not in valid:
        raise UserError(
            f'No {registry.name} is registered as {name!r}. {suggest(name, valid)} '
            'For a part of your own, pass --import MODULE.'
        )
    wanted = {
        key
        for kind in inspect.getmro(valid[name])
        for key in inspect.signature(kind.__init__).parameters  # type: ignore[misc]
    }
    return call(valid[name], options, name, **{k: v for k, v in offered.items() if k in wanted})
