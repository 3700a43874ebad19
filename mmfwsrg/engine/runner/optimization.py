"""Optimiser groups and schedules that follow the model and the length of training."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from mmengine.optim import (
    DefaultOptimWrapperConstructor,
    MultiStepLR,
    OptimWrapper,
    _ParamScheduler,
)
from mmengine.optim.optimizer.builder import register_transformers_optimizers
from mmengine.registry import OPTIM_WRAPPER_CONSTRUCTORS, OPTIM_WRAPPERS, OPTIMIZERS
from mmengine.registry import PARAM_SCHEDULERS as SCHEDULERS
from torch import nn

from mmfwsrg.errors import UserError, suggest
from mmfwsrg.options import check_options

MULTIPLIERS = ('lr_mult', 'decay_mult')
MMENGINE_KEYS = (
    *('custom_keys', 'bias_lr_mult', 'bias_decay_mult', 'norm_decay_mult', 'dwconv_decay_mult'),
    *('flat_decay_mult', 'bypass_duplicate'),
)


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class PartwiseOptimizer:
    """`paramwise_cfg` is as in MMEngine, or maps a part such as `backbone` to its own options.

    MMEngine's own constructor makes a group of every parameter, which defeats fused optimisers.
    """

    def __init__(
        self, optim_wrapper_cfg: Mapping[str, Any], paramwise_cfg: Mapping[str, Any] | None = None
    ) -> None:
        self.wrapper, given = {'type': 'OptimWrapper', **optim_wrapper_cfg}, paramwise_cfg or {}
        self.rules = {key: value for key, value in given.items() if key in MMENGINE_KEYS}
        self.parts = {key: value for key, value in given.items() if key not in MMENGINE_KEYS}

    def __call__(self, model: nn.Module) -> OptimWrapper:
        if (
            self.wrapper.get('optimizer', {}).get('type') == 'Adafactor'
            and 'Adafactor' not in OPTIMIZERS
        ):
            register_transformers_optimizers()  # `compat.imports` put this off.
        trained = {name: x for name, x in model.named_parameters() if x.requires_grad}
        try:
            self.check(list(trained))
            groups: dict[str, dict[str, Any]] = {}
            for parameter, options in self.options_of(model, trained):
                groups.setdefault(repr(options), {**options, 'params': []})['params'].append(
                    parameter
                )
            params = list(groups.values())
            optimizer = OPTIMIZERS.build({**self.wrapper['optimizer'], 'params': params})
            return OPTIM_WRAPPERS.build({**self.wrapper, 'optimizer': optimizer})
        except (AssertionError, AttributeError, KeyError, TypeError, ValueError) as error:
            raise UserError(f'optim_wrapper cannot be built: {error}') from error

    def options_of(
        self, model: nn.Module, trained: Mapping[str, nn.Parameter]
    ) -> Iterator[tuple[nn.Parameter, dict[str, Any]]]:
        by_rules: list[dict[str, Any]] = []
        if self.rules:
            DefaultOptimWrapperConstructor(self.wrapper, self.rules).add_params(by_rules, model)
        ruled = {group.pop('params')[0]: group for group in by_rules}
        for name, parameter in trained.items():
            own: Any = next(
                (self.parts[part] for part in self.parts if part in name.split('.')), {}
            )
            options = {k: v for k, v in ruled.get(parameter, {}).items() if k not in MULTIPLIERS}
            yield parameter, {**options, **own}

    def check(self, names: Sequence[str]) -> None:
        """An optimiser takes any option for a group, and ignores those that it does not know."""
        _check(self.wrapper, OPTIM_WRAPPERS, 'optim_wrapper')
        valid = _check(self.wrapper['optimizer'], OPTIMIZERS, 'optim_wrapper.optimizer')
        clipping = self.wrapper.get('clip_grad') or {}
        clip = (
            nn.utils.clip_grad_value_
            if clipping.get('type') == 'value'
            else nn.utils.clip_grad_norm_
        )
        check_options(clip, {k: v for k, v in clipping.items() if k != 'type'}, 'clip_grad')
        parts = {word for name in names for word in name.split('.')}
        for part, options in self.parts.items():
            _check_rule(part, part in parts, [*parts, *MMENGINE_KEYS], options, valid)
        for key, options in self.rules.get('custom_keys', {}).items():
            _check_rule(key, any(key in x for x in names), parts, options, {*valid, *MULTIPLIERS})


def _check(config: Mapping[str, Any], registry: Any, where: str) -> set[str]:
    if (kind := registry.get(name := str(config.get('type')))) is None:
        raise UserError(
            f'{where} has the unknown type {name!r}. {suggest(name, registry.module_dict)}'
        )
    return check_options(kind, {k: v for k, v in config.items() if k != 'type'}, where)


def _check_rule(key: str, matches: bool, keys: Any, options: Any, valid: set[str]) -> None:
    start = 'optim_wrapper.paramwise_cfg has'
    if not matches:
        raise UserError(
            f'{start} {key!r}, which would have no effect: this stage trains no such part. '
            f'{suggest(key, keys)} A decoder that trains on its own is set in report_cfg.'
        )
    for option in (option for option in options if option not in valid):
        hint = 'Put it under custom_keys.' if option in MULTIPLIERS else suggest(option, valid)
        raise UserError(f'{start} {option!r}, which would have no effect. {hint}')


@SCHEDULERS.register_module()
class TrapezoidLR(_ParamScheduler):
    """Rises over `warmup` steps, and falls to zero over the last share `decay` of the run."""

    def __init__(self, optimizer: Any, warmup: float, decay: float = 1, **options: Any) -> None:
        self.warmup, self.decay = warmup, decay
        super().__init__(optimizer, 'lr', **options)

    def _get_value(self) -> list[float]:
        step, steps = self.last_step, self.end - self.begin
        factor = min((step + 1) / self.warmup, (1 - step / steps) / self.decay, 1)
        return [factor * base for base in self.base_values]


@SCHEDULERS.register_module()
class StepAtSharesLR(MultiStepLR):
    """MultiStepLR with its milestones given as shares of the whole run."""

    def __init__(self, optimizer: Any, shares: Sequence[float], end: int, **options: Any) -> None:
        milestones = [max(1, round(share * end)) for share in shares]
        super().__init__(optimizer, milestones=milestones, end=end, **options)
