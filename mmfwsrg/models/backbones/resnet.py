"""MMDetection's ResNet with its frozen BatchNorm folded away. Names and weights are unchanged."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import torch
from mmdet.models.backbones import ResNet
from torch import Tensor, nn
from torch.nn.functional import conv2d

from mmfwsrg.registry import MODELS

from ..hardware import has_cudnn


class FusedConvReLU(torch.autograd.Function):
    """Convolution, frozen bias, shortcut and ReLU as one cuDNN kernel, which has no backward."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, shortcut: Tensor | None, conv: nn.Conv2d
    ) -> Tensor:
        ctx.shape = shape = conv.stride, conv.padding, conv.dilation
        if shortcut is None:
            out = torch.cudnn_convolution_relu(x, weight, bias, *shape, 1)  # type: ignore[arg-type]
        else:
            out = torch.cudnn_convolution_add_relu(x, weight, shortcut, 1, bias, *shape, 1)  # type: ignore[arg-type]
        ctx.save_for_backward(x, weight, out)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, out = ctx.saved_tensors
        grad = torch.ops.aten.threshold_backward(grad, out, 0)
        needs = ctx.needs_input_grad
        grad_x, grad_weight, _ = torch.ops.aten.convolution_backward(
            grad, x, weight, None, *ctx.shape, False, (0, 0), 1, (needs[0], needs[1], False)
        )
        return grad_x, grad_weight, None, grad if needs[3] else None, None


class Folding(nn.Module):
    """Runs residual blocks with folded weights, which it keeps for as long as they are fixed."""

    def start_folding(self) -> None:
        self.folded: dict[tuple[nn.Module, torch.dtype], tuple[Tensor, Tensor, Tensor]] = {}
        self.register_load_state_dict_post_hook(Folding.forget)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forget(self, *_: object) -> None:
        self.folded = {}

    def train(self, mode: bool = True) -> Self:
        self.forget()
        super().train(mode)
        return self

    def _apply(self, fn: Callable[..., Any], recurse: bool = True) -> Self:
        self.forget()
        return super()._apply(fn, recurse)

    def fold(self, conv: nn.Conv2d, norm: Any, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        if (conv, dtype) not in self.folded:
            with torch.no_grad():
                scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
                bias, scale = norm.bias - norm.running_mean * scale, scale.view(-1, 1, 1, 1)
                self.folded[conv, dtype] = (conv.weight * scale).to(dtype), bias.to(dtype), scale
        weight, bias, scale = self.folded[conv, dtype]
        learning = self.training and conv.weight.requires_grad
        return (conv.weight * scale).to(dtype) if learning else weight, bias

    def conv(self, x: Tensor, conv: nn.Conv2d, norm: nn.Module) -> Tensor:
        return conv2d(x, *self.fold(conv, norm, x.dtype), conv.stride, conv.padding, conv.dilation)

    def conv_relu(
        self, x: Tensor, conv: nn.Conv2d, norm: nn.Module, shortcut: Tensor | None = None
    ) -> Tensor:
        if has_cudnn(x) and x.dtype == torch.bfloat16 and conv.in_channels % 8 == 0:
            return FusedConvReLU.apply(x, *self.fold(conv, norm, x.dtype), shortcut, conv)
        x = self.conv(x, conv, norm)
        return (x if shortcut is None else x.add_(shortcut)).relu_()

    def finish_block(self, block: Any, x: Tensor, shortcut: Tensor) -> Tensor:
        """All of a block that follows its first convolution."""
        if not hasattr(block, 'conv3'):
            return self.conv_relu(x, block.conv2, block.norm2, shortcut)
        x = self.conv_relu(x, block.conv2, block.norm2)
        return self.conv_relu(x, block.conv3, block.norm3, shortcut)

    def run_blocks(self, blocks: Sequence[Any], x: Tensor) -> Tensor:
        for block in blocks:
            shortcut = x if block.downsample is None else self.conv(x, *block.downsample)
            x = self.finish_block(block, self.conv_relu(x, block.conv1, block.norm1), shortcut)
        return x


FROZEN_NORM = dict(type='BN', requires_grad=False)


@MODELS.register_module()
class FoldedResNet(Folding, ResNet):
    """Has only the stages up to the last of `out_indices`."""

    __getattr__: Any

    def __init__(
        self, depth: int, out_indices: Sequence[int] = (0, 1, 2, 3), frozen_stages: int = 1
    ) -> None:
        stages = max(out_indices) + 1
        ResNet.__init__(
            self,
            depth,
            num_stages=stages,
            strides=(1, 2, 2, 2)[:stages],
            dilations=(1,) * stages,
            out_indices=out_indices,
            frozen_stages=frozen_stages,
            norm_cfg=FROZEN_NORM,
        )
        self.out_strides = [4 * 2**index for index in out_indices]
        self.out_channels = [64 * self.block.expansion * 2**index for index in out_indices]
        self.start_folding()

    def forward(self, x: Tensor) -> list[Tensor]:
        if torch.is_autocast_enabled(x.device.type):
            x = x.to(torch.get_autocast_dtype(x.device.type))
        x = self.maxpool(self.conv(x, self.conv1, self.norm1)).relu_()
        maps = []
        for name in self.res_layers:
            x = self.run_blocks(getattr(self, name), x)
            maps.append(x)
        return [maps[index] for index in self.out_indices]
