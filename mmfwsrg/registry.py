"""Scoped registries. A config names our parts as `Name` and MMDetection's as `mmdet.Name`."""

from typing import Any

from mmengine import registry as root
from mmengine.registry import DefaultScope, Registry

import mmfwsrg.compat  # noqa: F401
from mmfwsrg.errors import UserError, suggest
from mmfwsrg.options import PartConfig, call

MODELS = Registry('model', parent=root.MODELS, scope='mmfwsrg')
TASK_UTILS = Registry('task util', parent=root.TASK_UTILS, scope='mmfwsrg')
ADAPTATION_STEPS = Registry('adaptation step', scope='mmfwsrg')
TRANSFORMS = Registry('transform', scope='mmfwsrg')
DATASETS = Registry('dataset', parent=root.DATASETS, scope='mmfwsrg')
METRICS = Registry('metric', parent=root.METRICS, scope='mmfwsrg')
HOOKS = Registry('hook', parent=root.HOOKS, scope='mmfwsrg')
LOOPS = Registry('loop', parent=root.LOOPS, scope='mmfwsrg')


def registered(registry: Registry) -> dict[str, Any]:
    """Every name that is valid now. `Registry.get` would also import any dotted path."""
    mmdet = None if registry.parent is None else registry.parent.children.get('mmdet')
    theirs = {f'mmdet.{name}': part for name, part in mmdet.module_dict.items()} if mmdet else {}
    return {**theirs, **registry.module_dict}


def build(config: PartConfig, registry: Registry = MODELS, /, **offered: Any) -> Any:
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
        try:
            return call(valid[name], options, name, **offered)
        except AssertionError as error:  # That is how MMDetection and PyTorch refuse an option.
            raise UserError(f'{name} cannot be built: {error}. Correct its options.') from error
