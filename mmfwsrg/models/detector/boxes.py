"""Suppression, assignment and sampling for all frames at once."""

from collections.abc import Sequence
from typing import Any

import torch
import torchvision
from mmdet.structures.bbox import bbox_overlaps
from torch import Tensor

from mmfwsrg.structures.tensors import IGNORED, PADDING, Targets, batched_gather

from ..hardware import has_fast_bfloat16, is_cuda

BACKGROUND = -1
CROWDED = 4
JITTER = 0.18
ROUNDS_PER_CHECK = 6


def nms(boxes: Tensor, valid: Tensor, threshold: float, groups: Tensor | None = None) -> Tensor:
    """(F, R): the boxes that greedy suppression keeps within each group. They come best first."""
    if groups is not None:
        boxes = boxes + groups[..., None] * (boxes.amax((1, 2), keepdim=True) + 1)
    return (nms_by_matrix if is_cuda(boxes) else nms_by_frame)(boxes, valid, threshold)


def nms_by_frame(boxes: Tensor, valid: Tensor, threshold: float) -> Tensor:
    keep = torch.zeros_like(valid)
    for frame, mask in enumerate(valid):
        index = mask.nonzero()[:, 0]
        keep[frame, index[torchvision.ops.nms(boxes[frame, index], -index.float(), threshold)]] = 1
    return keep


def nms_by_matrix(boxes: Tensor, valid: Tensor, threshold: float) -> Tensor:
    """A box stays if no kept, better box covers it. Repeating that rule reaches the greedy set."""
    x1, y1, x2, y2 = (side.contiguous() for side in boxes.unbind(-1))
    shared = shared_length(x1, x2).mul_(shared_length(y1, y2))
    # IoU > t, as intersection > t / (1 + t) * (sum of areas), in few passes over the matrix.
    bar = (x2 - x1) * (y2 - y1) * (threshold / (1 + threshold))
    dtype = torch.bfloat16 if has_fast_bfloat16(boxes.device) else torch.float16
    covers = shared.sub_(bar[:, None]).gt(bar[..., None]).triu_(1).to(dtype)
    keep = valid = valid[:, None]
    while True:
        for _ in range(ROUNDS_PER_CHECK):
            previous, keep = keep, valid & (keep.to(dtype) @ covers == 0)
        if torch.equal(previous, keep):
            return keep[:, 0]


def shared_length(low: Tensor, high: Tensor) -> Tensor:
    end = torch.minimum(high[:, None], high[..., None])
    return end.sub_(torch.maximum(low[:, None], low[..., None])).clamp_(min=0)


def topk(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    return scores.topk(min(count, scores.shape[1]), 1)


def decode(coder: Any, boxes: Tensor, deltas: Tensor, shape: Sequence[int]) -> Tensor:
    return coder.decode(boxes.reshape(-1, 4), deltas.reshape(-1, 4), shape).view_as(deltas)


def encode(coder: Any, boxes: Tensor, matches: Tensor, truth: Targets) -> Tensor:
    """The deltas to each box's matched true box; zeros where it has none."""
    targets = batched_gather(truth.boxes, matches.clamp(min=0))
    deltas = coder.encode(boxes.reshape(-1, 4), targets.reshape(-1, 4)).view_as(boxes)
    return torch.where(matches[..., None] >= 0, deltas, 0)


def assign(
    boxes: Tensor, truth: Targets, positive: float, negative: float, rescue: float | None = None
) -> Tensor:
    """(F, R): the index of each box's true box, BACKGROUND or IGNORED.

    As in MaxIoUAssigner, each true box also claims its best boxes from the IoU `rescue` up.
    """
    if len(boxes) > 1 and truth.labels.shape[1] > CROWDED and not is_cuda(boxes):
        # Frame by frame, a CPU skips the padding up to the most crowded frame.
        ends = ((truth.labels != PADDING) * torch.arange(truth.labels.shape[1])).amax(1) + 1
        rows = []
        for frame, end in enumerate(ends.tolist()):
            own = truth[frame, None]
            own = Targets(own.boxes[:, :end], own.labels[:, :end], own.annotated)
            rows.append(assign(boxes[frame, None], own, positive, negative, rescue))
        return torch.cat(rows)
    overlaps = bbox_overlaps(truth.boxes, boxes).masked_fill_((truth.labels < 0)[..., None], -1)
    overlap, nearest = overlaps.max(1)
    matches = torch.where(overlap < negative, BACKGROUND, IGNORED)
    matches = torch.where(overlap >= positive, nearest, matches)
    if rescue is not None:
        peak = overlaps.amax(2, keepdim=True)
        order = torch.arange(1, overlaps.shape[1] + 1, dtype=torch.int16, device=boxes.device)
        claim = ((overlaps == peak) * (order[:, None] * (peak >= rescue))).amax(1).long() - 1
        matches = torch.where(claim >= 0, claim, matches)
    crowds = Targets(
        truth.boxes, torch.where(truth.labels == IGNORED, IGNORED, PADDING), truth.annotated
    ).compact()
    inside = bbox_overlaps(boxes, crowds.boxes, 'iof') * (crowds.labels == IGNORED)[:, None]
    unsure = (inside.amax(2) > 0.5) & (matches < 0) | ~truth.annotated[:, None]
    return matches.masked_fill(unsure, IGNORED)


def sample(matches: Tensor, count: int, positive_share: float) -> tuple[Tensor, Tensor]:
    """`count` random boxes a frame, and their matches. What is short is filled with IGNORED."""
    keys = torch.rand(matches.shape, device=matches.device)
    top, positives = topk(torch.where(matches >= 0, keys + 1, -1), int(count * positive_share))
    keys = torch.where(matches == BACKGROUND, keys, -1)
    keys, index = topk(keys.scatter_reduce(1, positives, top, 'amax'), count)
    return index, torch.where(keys >= 0, matches.gather(1, index), IGNORED)


def jitter(truth: Targets, count: int, shape: Sequence[int]) -> tuple[Tensor, Tensor]:
    """`count` true boxes a frame, moved and resized at random, and which of them are real."""
    boxes, real = truth.draw(count)
    sides = (boxes[..., 2:] - boxes[..., :2]).repeat(1, 1, 2)
    boxes = (boxes + sides * JITTER * torch.randn_like(boxes)).clamp(min=0)
    boxes[..., 0::2].clamp_(max=shape[1])
    boxes[..., 1::2].clamp_(max=shape[0])
    return boxes, real & (boxes[..., 2:] > boxes[..., :2]).all(-1)
