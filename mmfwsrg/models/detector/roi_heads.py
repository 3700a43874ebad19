"""From maps and (F, R, 4) boxes to (F, R, D) region features, the paper's F_vis."""

from collections.abc import Sequence
from typing import Any

import torch
from mmdet.models.roi_heads.shared_heads import ResLayer
from torch import Tensor, nn
from torch.nn.functional import conv2d

from mmfwsrg.registry import MODELS

from ..backbones.resnet import FROZEN_NORM, Folding
from ..hardware import is_cuda
from .roi_align import align_by_lookup, align_by_matrix, align_weights


@MODELS.register_module()
class Res5RoIHead(Folding, ResLayer):
    """The C4 design: ResNet's last stage runs on every region."""

    layer4: Any

    def __init__(self, depth: int, strides: Sequence[int], bins: int = 7, samples: int = 2) -> None:
        ResLayer.__init__(self, depth, norm_cfg=FROZEN_NORM)
        self.stride, self.bins, self.samples = strides[-1], bins, samples
        self.width = self.layer4[0].downsample[0].out_channels
        self.start_folding()

    def forward(self, maps: Sequence[Tensor], boxes: Tensor) -> Tensor:
        if is_cuda(boxes) or self.training:
            return self.roi_features(maps[-1], boxes)
        return torch.cat(
            [self.roi_features(*frame) for frame in zip(maps[-1].split(1), boxes.split(1))]
        )

    def roi_features(self, x: Tensor, boxes: Tensor) -> Tensor:
        first = self.layer4[0]
        weights = align_weights(boxes / self.stride, x.shape[2:], self.bins, self.samples, x.dtype)
        # A 1x1 convolution commutes with RoIAlign, so it runs once a frame, not once a region.
        conv, norm = first.downsample
        shortcut = conv2d(x, *self.fold(conv, norm, x.dtype))
        shortcut = align_by_matrix(shortcut, weights[:, :, ::2, ::2])
        if first.conv1.kernel_size == (1, 1):
            x = align_by_matrix(self.conv(x, first.conv1, first.norm1), weights).relu_()
        else:
            x = self.conv_relu(align_by_matrix(x, weights), first.conv1, first.norm1)
        x = self.run_blocks(list(self.layer4)[1:], self.finish_block(first, x, shortcut))
        return x.flatten(2).mT.sum(1).view(*boxes.shape[:2], -1) / (x.shape[2] * x.shape[3])


@MODELS.register_module()
class PyramidRoIHead(nn.Module):
    """Two linear layers on RoIAlign. Boxes under twice `finest_scale` read the finest level."""

    def __init__(
        self,
        in_channels: int,
        strides: Sequence[int],
        width: int = 1024,
        bins: int = 7,
        samples: int = 2,
        finest_scale: float = 56,
    ) -> None:
        super().__init__()
        self.strides, self.width, self.finest_scale = strides, width, finest_scale
        self.bins, self.samples = bins, samples
        self.layers = nn.Sequential(
            nn.Linear(in_channels * bins**2, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        )

    def forward(self, maps: Sequence[Tensor], boxes: Tensor) -> Tensor:
        sides = (boxes[..., 2:] - boxes[..., :2]).prod(-1).sqrt()
        levels = torch.log2(sides / self.finest_scale + 1e-6).floor().nan_to_num()
        levels = levels.clamp(0, len(maps) - 1).long()
        return self.layers(
            align_by_lookup(maps, self.strides, boxes, levels, self.bins, self.samples)
        )
