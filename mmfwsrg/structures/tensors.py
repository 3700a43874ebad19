"""The padded, batch-first tensors that pass between the parts of the model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from .cases import Case

PADDING = -1
IGNORED = -2
"""The label of a region that is neither lesion nor background."""


@dataclass
class Tensors:
    """Fields that share their first axis."""

    def map(self, function: Callable[[Tensor], Tensor]) -> Self:
        return replace(self, **{name: function(value) for name, value in vars(self).items()})

    def to(self, device: torch.device) -> Self:
        return self.map(lambda value: value.to(device, non_blocking=True))

    def __getitem__(self, index: Any) -> Self:
        return self.map(lambda value: value[index])

    @classmethod
    def cat(cls, parts: Sequence[Self]) -> Self:
        return cls(**{name: torch.cat([vars(p)[name] for p in parts]) for name in vars(parts[0])})


def batched_gather(values: Tensor, index: Tensor) -> Tensor:
    """Each row's own selection: (F, R, ...) at (F, K) gives (F, K, ...)."""
    trailing = values.shape[2:]
    index = index.view(*index.shape, *[1] * len(trailing))
    return values.gather(1, index.expand(-1, -1, *trailing))


@dataclass
class Targets(Tensors):
    boxes: Tensor  # (F, G, 4) in canvas pixels; G is at least 1
    labels: Tensor  # (F, G): a class, PADDING or IGNORED
    annotated: Tensor  # (F,)

    def draw(self, count: int) -> tuple[Tensor, Tensor]:
        """`count` random true boxes (F, count, 4), each of a frame's diseases as likely as the
        others however many boxes it has, and (F, 1) whether the frame has any."""
        lesions = self.labels >= 0
        peers = (self.labels[..., None] == self.labels[:, None]).sum(-1)
        keys = torch.rand(len(peers), count, peers.shape[1], device=peers.device) ** peers[:, None]
        index = torch.where(lesions[:, None], keys, -1).argmax(-1)
        return batched_gather(self.boxes, index), lesions.any(1, keepdim=True)

    def compact(self) -> 'Targets':
        """Without the padding that no frame needs."""
        absent = self.labels == PADDING
        order = absent.byte().argsort(dim=1, stable=True)[:, : max(1, int((~absent).sum(1).max()))]
        return Targets(
            batched_gather(self.boxes, order), batched_gather(self.labels, order), self.annotated
        )


@dataclass
class CaseBatch:
    """The frames of several cases, one case after another."""

    cases: Sequence[Case]
    frames: Tensor  # (F, 3, H, W), from 0 to 255
    truth: Targets | None = None
    altered: Tensor | None = None  # (B,): the frames no longer show what the report says
    extents: Tensor | None = None  # (F, 2): each frame's width and height on the canvas; None: all

    def to(self, device: torch.device) -> 'CaseBatch':
        frames = self.frames.to(device, non_blocking=True)
        return replace(self, frames=frames, truth=self.truth and self.truth.to(device))

    def slots(self, device: torch.device) -> Tensor:
        """(B, N): where each case's frames are in the batch, or PADDING."""
        runs = torch.arange(len(self.frames)).split([len(case.frames) for case in self.cases])
        return pad_sequence(list(runs), True, PADDING).to(device, non_blocking=True)

    def box_scales(self, device: torch.device) -> Tensor:
        """(F, 1, 4): from shares of a frame's width and height to canvas pixels."""
        extents = self.extents
        if extents is None:
            extents = torch.tensor(self.frames.shape[:1:-1]).expand(len(self.frames), 2)
        return extents.repeat(1, 2)[:, None].to(device, non_blocking=True)

    def shares(self, boxes: Tensor) -> Tensor:
        """(F, L, 4) boxes in canvas pixels, as shares of their frame's width and height."""
        return (boxes / self.box_scales(boxes.device)).clamp(0, 1)

    def highest(self, values: Tensor) -> Tensor:
        """(B, ...) from (F, ...): the maximum over each case's frames."""
        runs = values.split([len(case.frames) for case in self.cases])
        return torch.stack([run.amax(0) for run in runs])


@dataclass
class Detections(Tensors):
    """The lesions of each frame, best first. Padding has the score 0."""

    boxes: Tensor  # (F, L, 4) in canvas pixels
    labels: Tensor  # (F, L)
    scores: Tensor  # (F, L)
    is_top_class: Tensor  # (F, L): no better box of another disease lies on the same lesion
    counted: Tensor  # (F, L): the top class, and at or above the threshold
    features: Tensor  # (F, L, D)
    patches: Tensor  # (F, P, D): the whole frame on a coarse grid
    proposals: Tensor  # (F, R, 4): every region that was looked at; zeros for padding


@dataclass
class Evidence(Tensors):
    """What the extractor knows of each case. Its size does not depend on the number of frames."""

    patches: Tensor  # (B, phases, P, D): the mean frame of each equal stretch of the case
    phase_shares: Tensor  # (B, phases): the share of the frames in each
    boxes: Tensor  # (B, L, 4) as shares of the frame's width and height
    frames: Tensor  # (B, L)
    phases: Tensor  # (B, L)
    labels: Tensor  # (B, L)
    scores: Tensor  # (B, L), 0 for padding
    features: Tensor  # (B, L, D), of unit length
    counted: Tensor  # (B, L): as in Detections
    true_labels: Tensor  # (B, L): the class of the true box hit, for training; else PADDING


@dataclass
class Memory(Tensors):
    """What the report head attends to."""

    tokens: Tensor  # (B, M, D)
    mask: Tensor  # (B, M)
    labels: Tensor  # (B, M): the class of the lesions behind the token, or PADDING
    true_labels: Tensor  # (B, M): as in Evidence
