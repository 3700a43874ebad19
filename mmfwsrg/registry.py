"""Scoped registries. A config names our parts as `Name` and MMDetection's as `mmdet.Name`."""

import inspect
from collections.abc import Mapping
from typing import Any

from mmengine import registry as root
from mmengine.registry import DefaultScope, Registry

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


def option_names(function: Any) -> set[str]:
    """A class that takes **options is taken to pass them on to its parents."""
    names: set[str] = set()
    for kind in function.__mro__ if inspect.isclass(function) else [function]:
        parameters = inspect.signature(kind).parameters.values()
        names |= {p.name for p in parameters if p.kind is not p.VAR_KEYWORD}
        if all(p.kind is not p.VAR_KEYWORD for p in parameters):
            break
    return names


def call(function: Any, options: Config, where: str, **offered: Any) -> Any:
    """Calls with a config's options, and with those offered values that it has a name for."""
    names = option_names(function)
    for key in options.keys() - names:
        raise UserError(f'{where} has no option {key!r}. {suggest(key, names - offered.keys())}')
    return function(**{key: offered[key] for key in offered.keys() & names} | dict(options))


def build(config: Config, registry: Registry = MODELS, /, **offered: Any) -> Any:
    """Builds a registered part. Widths pass from part to part as `offered` values."""
    options = dict(config)
    name, valid = str(options.pop('type', None)), registered(registry)
    if name not in valid:
        raise UserError(
            f'No {registry.name} is registered as {name!r}. {suggest(name, valid)} '
            'For a part of your own, pass --import MODULE.'
        )
    # MMDetection's parts look up their own inner parts in the default scope.
    with DefaultScope.overwrite_default_scope('mmdet' if name.startswith('mmdet.') else None):
        return call(valid[name], options, name, **offered)
