"""Builds and checks the runner's parts. MMEngine ignores some keys, or fails late."""

from collections.abc import Mapping, Sequence
from typing import Any

from mmengine import registry as root
from mmengine.evaluator import Evaluator
from mmengine.hooks import EMAHook, Hook
from mmengine.registry import Registry

from mmfwsrg.errors import UserError, suggest
from mmfwsrg.options import PartConfig, call, check_options
from mmfwsrg.registry import HOOKS, LOOPS, METRICS

from .checkpoint_hook import CheckpointHook

DEFAULT_HOOKS = {
    'runtime_info': 'RuntimeInfoHook',
    'timer': 'IterTimerHook',
    'sampler_seed': 'DistSamplerSeedHook',
    'logger': 'LoggerHook',
    'param_scheduler': 'ParamSchedulerHook',
    'checkpoint': 'CheckpointHook',
}
EMA_OPTIONS = ('ema_type', 'strict_load', 'begin_iter', 'begin_epoch')


def as_list(parts: PartConfig | Sequence[PartConfig] | None) -> list[PartConfig]:
    return [parts] if isinstance(parts, Mapping) else list(parts or ())


def resolve(config: PartConfig, registry: Registry) -> tuple[Any, dict[str, Any]]:
    """The class and its options. It may be MMEngine's, MMDetection's, ours or the user's."""
    options = dict(config)
    name = options.pop('type', None)
    if (kind := registry.get(name) if isinstance(name, str) else name) is None:
        valid = {*registry.module_dict, *registry.root.module_dict}
        raise UserError(
            f'No {registry.name} is registered as {name!r}. {suggest(str(name), valid)} '
            'Check its spelling, or pass --import MODULE.'
        )
    return kind, options


def check_part(config: PartConfig, registry: Registry, *offered: str) -> None:
    kind, options = resolve(config, registry)
    check_options(kind, options, kind.__name__, *offered)


def build_part(config: PartConfig, registry: Registry, **offered: Any) -> Any:
    kind, options = resolve(config, registry)
    try:
        if not issubclass(kind, EMAHook):
            return call(kind, options, kind.__name__, **offered)
        average = {key: value for key, value in options.items() if key not in EMA_OPTIONS}
        check_part(
            {**average, 'type': options.get('ema_type', 'ExponentialMovingAverage')},
            root.MODELS,
            'model',
        )
        return kind(**options)
    except (AssertionError, TypeError, ValueError) as error:
        raise UserError(f'{kind.__name__} cannot be built: {error}') from error


def build_hook(config: PartConfig, **offered: Any) -> Hook:
    options = dict(config)
    priority = options.pop('priority', None)
    hook = build_part(options, HOOKS, **offered)
    hook.priority = hook.priority if priority is None else priority
    return hook


def build_custom_hooks(configs: Sequence[PartConfig]) -> list[Hook]:
    if any('CheckpointHook' in resolve(config, HOOKS)[0].__name__ for config in configs):
        raise UserError('A run has one CheckpointHook. Set it in default_hooks.checkpoint.')
    return list(map(build_hook, configs))


def build_default_hooks(
    given: Mapping[str, PartConfig | None], **offered: Any
) -> dict[str, Hook | None]:
    """A hook that is None is left out. Without `offered` values, so is the checkpoint's."""
    hooks: dict[str, Hook | None] = {}
    for name in {**DEFAULT_HOOKS, **given}:
        config = given.get(name, {})
        if name not in DEFAULT_HOOKS and 'type' not in (config or ()):
            raise UserError(f'default_hooks has no hook {name!r}. {suggest(name, DEFAULT_HOOKS)}')
        is_unused = config is None or (name == 'checkpoint' and not offered)
        hooks[name] = (
            None
            if is_unused
            else build_hook({'type': DEFAULT_HOOKS.get(name), **(config or {})}, **offered)
        )
    if offered and not isinstance(hooks['checkpoint'], CheckpointHook):
        raise UserError('Training needs default_hooks.checkpoint to be a CheckpointHook.')
    return hooks


def build_evaluator(configs: PartConfig | Sequence[PartConfig]) -> Evaluator:
    return Evaluator([build_part(config, METRICS) for config in as_list(configs)])


def check_schedules(configs: PartConfig | Sequence[PartConfig] | None) -> None:
    for config in as_list(configs):
        options = {key: value for key, value in config.items() if key != 'convert_to_iter_based'}
        check_part(options, root.PARAM_SCHEDULERS, 'optimizer')


def check_visualizer(config: PartConfig) -> None:
    check_part({'type': 'Visualizer', **config}, root.VISUALIZERS)
    for backend in as_list(config.get('vis_backends')):
        check_part({key: x for key, x in backend.items() if key != 'name'}, root.VISBACKENDS)


def loop_config(config: PartConfig, usual: str) -> dict[str, Any]:
    """MMEngine's `ValLoop` or `TestLoop`, which is the `usual` name, stands for our own."""
    name = config.get('type', usual)
    own = {**config, 'type': f'Case{usual}' if name == usual else name}
    check_part(own, LOOPS, 'runner', 'dataloader', 'evaluator')
    return own | {'type': resolve(own, LOOPS)[0]}
