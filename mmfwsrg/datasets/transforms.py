"""Augmentation of a whole batch, on the model's device."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from mmfwsrg.options import Count, PartConfig, Positive
from mmfwsrg.registry import TRANSFORMS, build
from mmfwsrg.structures.tensors import IGNORED, PADDING, CaseBatch, Targets


class Augment:
    def __init__(self, transforms: Sequence[PartConfig]) -> None:
        self.transforms = [build(transform, TRANSFORMS) for transform in transforms]

    def __call__(self, batch: CaseBatch) -> CaseBatch:
        for transform in self.transforms:
            batch = transform(batch)
        return batch


def signed(like: Tensor, *shape: int) -> Tensor:
    """Uniform between -1 and 1, for each frame."""
    return torch.rand(len(like), *shape, device=like.device) * 2 - 1


@TRANSFORMS.register_module()
@dataclass
class Relight:
    """Changes exposure, contrast and colour balance, which leaves a report true."""

    brightness: float = 0.2
    contrast: float = 0.0
    colour: float = 0.0

    def __call__(self, batch: CaseBatch) -> CaseBatch:
        frames = batch.frames.float()
        gain = 1 + self.brightness * signed(frames, 1, 1, 1) + self.colour * signed(frames, 3, 1, 1)
        contrast = self.contrast * signed(frames, 1, 1, 1)
        shift = -contrast * frames.mean((1, 2, 3), keepdim=True) * gain
        frames = torch.addcmul(shift, frames, gain * (1 + contrast)).clamp_(0, 255)
        return replace(batch, frames=frames)


@TRANSFORMS.register_module()
@dataclass
class Reframe:
    """Mirrors, zooms and crops a share of the cases, which then give no report loss.

    `zoom` is the largest factor in or out. A canvas larger than `crop` is always cropped, around
    a random lesion with the chance `on_lesion`.
    """

    share: float = 1.0
    upside_down: bool = False
    zoom: Positive = 1.0
    crop: Count | None = None
    on_lesion: float = 0.7

    def __call__(self, batch: CaseBatch) -> CaseBatch:
        assert batch.truth is not None
        frames, device = batch.frames, batch.frames.device
        source = frames.shape[3], frames.shape[2]
        target = [min(side, self.crop or side) for side in source]
        altered = (torch.rand(len(batch.cases)) < self.share) | (target != list(source))
        lengths = torch.tensor([len(case.frames) for case in batch.cases])
        moved = altered.repeat_interleave(lengths)[:, None].to(device, non_blocking=True)
        outer, inner = torch.tensor([source, target]).float().to(device, non_blocking=True)

        # An output pixel at `offset` from the middle shows the source at centre + step * offset.
        step = (math.log(self.zoom) * (signed(frames, 1) + signed(frames, 2) / 4) / 1.25).exp()
        centre = self.centres(batch.truth, outer, inner * step)
        mirror = signed(frames, 2) < 0
        mirror[:, 1] &= self.upside_down
        step = torch.where(moved, torch.where(mirror, -step, step), 1)
        centre = torch.where(moved, centre, outer / 2)

        x, y = (
            (centre[:, i, None] + step[:, i, None] * (torch.arange(n, device=device) + 0.5 - n / 2))
            * (2 / source[i])
            - 1
            for i, n in enumerate(target)
        )
        grid = torch.stack(torch.broadcast_tensors(x[:, None], y[..., None]), -1)
        frames = grid_sample(frames.float(), grid, align_corners=False)
        altered = altered if batch.altered is None else altered | batch.altered
        truth = move(batch.truth, centre, step, inner)
        return replace(batch, frames=frames, truth=truth, altered=altered)

    def centres(self, truth: Targets, outer: Tensor, window: Tensor) -> Tensor:
        """(F, 2). A window stays inside the frame, or around it if it is the larger."""
        slack = (outer - window).abs() / 2
        anywhere = outer / 2 + slack * signed(window, 2)
        box, real = truth.draw(1)
        box = box[:, 0]
        room = (window - (box[:, 2:] - box[:, :2])).clamp(min=0) / 2
        near = (box[:, :2] + box[:, 2:]) / 2 + room * signed(window, 2)
        use = real & (torch.rand_like(window[:, :1]) < self.on_lesion)
        return torch.where(use, near.clamp(outer / 2 - slack, outer / 2 + slack), anywhere)


def move(truth: Targets, centre: Tensor, step: Tensor, size: Tensor) -> Targets:
    """A box that loses half its area to the border is ignored, and one that loses all is gone."""
    corners = (truth.boxes.unflatten(-1, (2, 2)) - centre[:, None, None]) / step[:, None, None]
    corners = (corners + size / 2).sort(2).values
    clipped = corners.clamp(min=0).clamp(max=size)
    whole, visible = (c.diff(dim=2).prod(-1)[..., 0] for c in (corners, clipped))
    labels = torch.where(visible < whole / 2, IGNORED, truth.labels)
    labels = torch.where((visible > 0) & (truth.labels != PADDING), labels, PADDING)
    return Targets(clipped.flatten(2), labels, truth.annotated).compact()
