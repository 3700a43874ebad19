"""Optimiser groups and a schedule that follow the model and the length of training."""

from collections.abc import Mapping, Sequence
from typing import Any

from mmengine.optim import MultiStepLR, OptimWrapper
from mmengine.registry import OPTIM_WRAPPER_CONSTRUCTORS, OPTIM_WRAPPERS, OPTIMIZERS
from mmengine.registry import PARAM_SCHEDULERS as SCHEDULERS
from torch import nn

from mmfwsrg.errors import UserError


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class PartwiseOptimizer:
    """`paramwise_cfg` maps a part's name, such as `report_head`, to its options, such as `lr`.

    MMEngine's own constructor makes a group of every parameter, which defeats fused optimisers.
    """

    def __init__(
        self, optim_wrapper_cfg: Mapping[str, Any], paramwise_cfg: Mapping[str, Any] | None = None
    ) -> None:
        self.wrapper, self.parts = dict(optim_wrapper_cfg), paramwise_cfg or {}

    def __call__(self, model: nn.Module) -> OptimWrapper:
        groups: dict[str, list[nn.Parameter]] = {}
        for name, parameter in model.named_parameters():
            if parameter.requires_grad:
                part = next((part for part in self.parts if part in name.split('.')), '')
                groups.setdefault(part, []).append(parameter)
        params = [{'params': group, **self.parts.get(part, {})} for part, group in groups.items()]
        try:
            optimizer = OPTIMIZERS.build({**self.wrapper['optimizer'], 'params': params})
            self.check_parts(model, optimizer.defaults)
            wrapper = {'type': 'OptimWrapper', **self.wrapper, 'optimizer': optimizer}
            return OPTIM_WRAPPERS.build(wrapper)
        except (TypeError, KeyError, ValueError, AssertionError) as error:
            raise UserError(f'optim_wrapper cannot be built: {error}') from error

    def check_parts(self, model: nn.Module, defaults: Mapping[str, Any]) -> None:
        """An optimiser would take MMEngine's `custom_keys` or `lr_mult`, and ignore them."""
        parts = {word for name, _ in model.named_parameters() for word in name.split('.')}
        for part, options in self.parts.items():
            unknown = [key for key in options if key not in defaults] if part in parts else [part]
            if unknown:
                raise UserError(
                    f'optim_wrapper.paramwise_cfg has {unknown[0]!r}, which would have no effect. '
                    "It maps a part to the optimiser's options, as in backbone=dict(lr=1e-5)."
                )


@SCHEDULERS.register_module()
class StepAtSharesLR(MultiStepLR):
    """MultiStepLR with its milestones given as shares of the whole run."""

    def __init__(self, optimizer: Any, shares: Sequence[float], end: int, **options: Any) -> None:
        milestones = [max(1, round(share * end)) for share in shares]
        super().__init__(optimizer, milestones=milestones, end=end, **options)
