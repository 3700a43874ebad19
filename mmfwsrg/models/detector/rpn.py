"""The region proposal network."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from mmfwsrg.options import Count, PartConfig
from mmfwsrg.registry import MODELS, TASK_UTILS, build
from mmfwsrg.structures.tensors import IGNORED, Targets, batched_gather

from ..extractor import LossSums
from ..losses import box_loss
from .boxes import assign, decode, encode, nms, sample, topk

RPNOutput = tuple[Tensor, Tensor, Tensor]
"""Anchors (A, 4), their logits (F, A) and their deltas (F, A, 4)."""


def anchor_sides(lesion_sides: Sequence[float], strides: Sequence[int], count: int) -> np.ndarray:
    """(levels, count): even steps in log size over the training lesions."""
    low, high = lesion_sides
    if len(strides) > 1:  # A pyramid's outer levels stay useful for diseases of other sizes.
        low, high = min(low, 4 * strides[0]), max(high, 3 * strides[-1])
    return np.geomspace(low, high, len(strides) * count).reshape(len(strides), count)


@MODELS.register_module()
class BatchedRPNHead(nn.Module):
    """Each level's best `candidates` go through NMS, and the best `proposals` of all remain."""

    def __init__(
        self,
        in_channels: int,
        strides: Sequence[int],
        lesion_sides: Sequence[float],
        anchor_generator: PartConfig,
        bbox_coder: PartConfig,
        loss_cls: PartConfig,
        loss_bbox: PartConfig,
        width: Count = 256,
        sides_per_level: Count = 1,
        candidates: Count = 1000,
        proposals: Count = 300,
        nms_iou: float = 0.7,
        assigner: Sequence[float] = (0.7, 0.3, 0.1),
        samples: int | None = 256,
    ) -> None:
        super().__init__()
        sides = anchor_sides(lesion_sides, strides, sides_per_level)
        self.anchor_options = dict(
            strides=list(strides),
            base_sizes=sides[:, 0].tolist(),
            scales=(sides[0] / sides[0, 0]).tolist(),
            centers=[(stride / 2, stride / 2) for stride in strides],
        )
        self.anchor_generator = build(anchor_generator, TASK_UTILS, **self.anchor_options)
        self.bbox_coder = build(bbox_coder, TASK_UTILS)
        self.loss_cls, self.loss_bbox = build(loss_cls), build(loss_bbox)
        self.candidates, self.proposals, self.nms_iou = candidates, proposals, nms_iou
        self.assigner, self.samples = assigner, samples
        self.per_cell = self.anchor_generator.num_base_priors[0]
        self.conv = nn.Conv2d(in_channels, width, 3, padding=1)
        self.out = nn.Linear(width, 5 * self.per_cell)
        for layer in (self.conv, self.out):
            nn.init.normal_(layer.weight, std=0.01)
            nn.init.zeros_(layer.bias)  # type: ignore[arg-type]
        if samples is None:  # All anchors count, and nearly all are background.
            self.out.bias.data[::5] = -4
        self.grids: dict[tuple[object, ...], list[Tensor]] = {}

    def anchors(self, maps: Sequence[Tensor]) -> list[Tensor]:
        shapes, device = [level.shape[2:] for level in maps], maps[0].device
        if (key := (*shapes, device)) not in self.grids:
            self.grids[key] = self.anchor_generator.grid_priors(shapes, device=device)
        return self.grids[key]

    def forward(self, maps: Sequence[Tensor]) -> list[RPNOutput]:
        levels = []
        for anchors, level in zip(self.anchors(maps), maps):
            hidden = self.conv(level).relu_().flatten(2).mT
            # In bfloat16 many logits would tie, and their order would be left to chance.
            with torch.autocast(level.device.type, enabled=False):
                out = linear(hidden.float(), self.out.weight, self.out.bias).view(len(level), -1, 5)
            levels.append((anchors, out[..., 0], out[..., 1:]))
        return levels

    @torch.no_grad()
    def propose(
        self, levels: Sequence[RPNOutput], shape: Sequence[int], tiles: int = 1
    ) -> tuple[Tensor, Tensor]:
        """Boxes (F, R, 4), best first, and which of them are not padding."""
        tops = [topk(logits, tiles * self.candidates) for _, logits, _ in levels]
        anchors = torch.cat([level[0][index] for level, (_, index) in zip(levels, tops)], 1)
        deltas = torch.cat(
            [batched_gather(level[2], index) for level, (_, index) in zip(levels, tops)], 1
        )
        boxes = decode(self.bbox_coder, anchors, deltas, shape)
        valid = (boxes[..., 2:] > boxes[..., :2]).all(-1)
        sizes = [index.shape[1] for _, index in tops]
        by_level = zip(boxes.split(sizes, 1), valid.split(sizes, 1))
        keep = torch.cat([nms(*level, self.nms_iou) for level in by_level], 1)
        logits = torch.cat([logits for logits, _ in tops], 1).masked_fill(~keep, -torch.inf)
        logits, index = topk(logits, tiles * self.proposals)
        return batched_gather(boxes, index).nan_to_num(), logits > -torch.inf

    def loss(self, levels: Sequence[RPNOutput], truth: Targets) -> LossSums:
        anchors, logits, deltas = (
            torch.cat(parts, axis) for parts, axis in zip(zip(*levels), (0, 1, 1))
        )
        anchors = anchors.expand(len(logits), -1, -1)
        matches = assign(anchors, truth, *self.assigner)
        if self.samples:
            index, matches = sample(matches, self.samples, 0.5)
            anchors, logits, deltas = (batched_gather(x, index) for x in (anchors, logits, deltas))
        targets = encode(self.bbox_coder, anchors, matches, truth).flatten(0, 1)
        used, positive = ((matches != IGNORED).view(-1, 1), (matches >= 0).view(-1, 1))
        total = dict(reduction_override='sum')
        loss_cls = self.loss_cls(logits.reshape(-1, 1), positive.float(), used.float(), **total)
        loss_bbox = box_loss(
            self.loss_bbox,
            self.bbox_coder,
            anchors.flatten(0, 1),
            deltas.flatten(0, 1),
            targets,
            positive,
        )
        count = (used if self.samples else positive).sum()
        return {'loss_rpn_cls': (loss_cls, count), 'loss_rpn_bbox': (loss_bbox, count)}
