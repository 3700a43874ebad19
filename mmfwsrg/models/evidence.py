"""From the detections of frames to the evidence of cases."""

import torch
from mmdet.structures.bbox import bbox_overlaps
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from mmfwsrg.structures.tensors import PADDING, Detections, Evidence, batched_gather

PHASES = 4
MAX_LESIONS = 256


def rank_in_group(groups: Tensor, scores: Tensor) -> Tensor:
    """(B, L): how many entries of the same group score higher."""
    by_score = scores.argsort(dim=1, descending=True, stable=True)
    grouped, by_group = groups.gather(1, by_score).sort(dim=1, stable=True)
    rank = torch.arange(groups.shape[1], device=groups.device) - torch.searchsorted(
        grouped, grouped
    )
    return torch.empty_like(rank).scatter(1, by_score.gather(1, by_group), rank)


def best_by_class(scores: Tensor, labels: Tensor, classes: int) -> Tensor:
    """(B, C) from (B, L): each class's highest score, or 0."""
    return scores.new_zeros(len(scores), classes).scatter_reduce(1, labels, scores, 'amax')


def true_labels(boxes: Tensor, true_boxes: Tensor, labels: Tensor) -> Tensor:
    """(F, L): the label of the true box that each box hits, or PADDING."""
    overlaps = bbox_overlaps(boxes, true_boxes, eps=1e-12) * (labels >= 0)[:, None]
    overlap, nearest = overlaps.max(-1)
    return torch.where(overlap >= 0.5, labels.gather(1, nearest), PADDING)


def gather_evidence(found: Detections, slots: Tensor, boxes: Tensor, hits: Tensor) -> Evidence:
    """Keeps each case's top lesions, taking diseases and phases in turn so none is crowded out.

    `boxes` (F, L, 4) and `hits` (F, L) become `Evidence.boxes` and `Evidence.true_labels`.
    """
    (cases, length), per_frame = slots.shape, found.scores.shape[1]
    present = slots != PADDING
    places = torch.arange(length, device=slots.device)
    phase = (places * PHASES // present.sum(1, keepdim=True)).clamp(max=PHASES - 1)  # (B, N)

    scores = (found.scores[slots] * present[..., None]).flatten(1)
    counted = (found.counted[slots] & present[..., None]).flatten(1)
    groups = (found.labels[slots] * PHASES + phase[..., None]).flatten(1)
    turn = rank_in_group(groups, scores + counted)
    # In whole numbers, as float32 would lose the score beside the turn, and MPS has no float64.
    priority = (scores * 2**36).ceil().long() + counted * (scores.shape[1] - turn) * 2**36
    padding = priority.new_full((cases, MAX_LESIONS), -1)
    priority, chosen = torch.cat([priority, padding], 1).sort(descending=True, stable=True)
    real, chosen = priority[:, :MAX_LESIONS] > 0, chosen[:, :MAX_LESIONS]
    chosen = chosen * real
    frames = chosen // per_frame
    at = slots.gather(1, frames), chosen % per_frame

    weights = (one_hot(phase, PHASES) * present[..., None]).float()  # (B, N, phases)
    sizes = weights.sum(1)
    bins = torch.arange(cases, device=slots.device)[:, None] * PHASES + phase
    spread = weights.new_zeros(cases * PHASES, len(found.scores))
    spread.index_put_((bins, slots), present.float(), accumulate=True)
    patches = spread @ found.patches.flatten(1).float() / sizes.view(-1, 1).clamp(min=1)
    return Evidence(
        patches=patches.view(cases, PHASES, *found.patches.shape[1:]),
        phase_shares=sizes / sizes.sum(1, keepdim=True),
        boxes=boxes[at],
        frames=frames,
        phases=phase.gather(1, frames),
        labels=found.labels[at],
        scores=batched_gather(scores, chosen) * real,
        features=normalize(found.features[at].float(), dim=-1),
        counted=batched_gather(counted, chosen) & real,
        true_labels=torch.where(real, hits[at], PADDING),
    )
