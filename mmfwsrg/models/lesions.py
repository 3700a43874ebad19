"""Between the detector's tensors and plain lesions, which anyone may add to or edit."""

from collections.abc import Sequence

import numpy as np
import torch

from mmfwsrg.structures import Lesion
from mmfwsrg.structures.tensors import CaseBatch, Detections, batched_gather

Lesions = tuple[Lesion, ...]
"""Those of one case, best first, in the pixels of its frames."""

SAME_BOX = 0.02
"""In a frame's pixels: a little more than rounding moves a corner."""


def frame_sizes(batch: CaseBatch) -> torch.Tensor:
    """(F, 1, 4): from shares of a frame's width and height to its own pixels."""
    sizes = [[frame.width, frame.height] * 2 for case in batch.cases for frame in case.frames]
    return torch.tensor(sizes)[:, None]


def list_lesions(batch: CaseBatch, found: Detections, names: Sequence[str]) -> list[Lesions]:
    boxes = (batch.shares(found.boxes).cpu().double() * frame_sizes(batch)).round(decimals=2)
    facts = torch.stack([found.scores, found.labels, found.counted], -1).cpu().double()
    tables = torch.cat([facts, boxes], -1).split([len(case.frames) for case in batch.cases])
    listed = []
    for case, table in zip(batch.cases, tables):
        scores, order = table[..., 0].flatten().sort(descending=True, stable=True)
        order = order[scores > 0]
        frames = (case.frames[index].name for index in (order // table.shape[1]).tolist())
        rows = enumerate(zip(frames, table.flatten(0, 1)[order].tolist()))
        listed.append(
            tuple(
                Lesion(id, frame, (x1, y1, x2, y2), names[int(label)], round(score, 6), counts > 0)
                for id, (frame, (score, label, counts, x1, y1, x2, y2)) in rows
            )
        )
    return listed


def as_detections(
    batch: CaseBatch, lesions: Sequence[Lesions], names: Sequence[str], found: Detections
) -> Detections:
    """`lesions` as tensors. A box that is not among `found` has zeros for its features."""
    label_of = {name: label for label, name in enumerate(names)}
    by_frame: list[list[tuple[float, ...]]] = []
    for case, own in zip(batch.cases, lesions):
        rows: dict[str, list[tuple[float, ...]]] = {frame.name: [] for frame in case.frames}
        for x in own:
            rows[x.frame].append((*x.bbox, label_of[x.disease], x.score, x.counted))
        by_frame += rows.values()
    table = np.zeros((len(by_frame), max(1, *map(len, by_frame)), 7), np.float32)
    for padded, values in zip(table, by_frame):
        padded[: len(values)] = np.reshape(values, (-1, 7))
    device = found.boxes.device
    boxes, facts = torch.from_numpy(table).to(device).split([4, 3], -1)
    labels, scores, counted = facts[..., 0].long(), facts[..., 1], facts[..., 2] > 0
    to_canvas = batch.box_scales(device) / frame_sizes(batch).to(device)
    distance, nearest = torch.cdist(boxes, found.boxes / to_canvas, torch.inf).min(-1)
    features = batched_gather(found.features, nearest) * (distance < SAME_BOX)[..., None]
    return Detections(
        boxes * to_canvas,
        labels,
        scores,
        counted,
        counted,
        features,
        found.patches,
        found.proposals,
    )
