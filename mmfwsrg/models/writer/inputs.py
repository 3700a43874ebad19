"""What a phrase's predictor may look at. The disease's name is never among it."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from mmfwsrg.structures import Frame

from ..findings import FindingMaker, Track

Encode = Callable[[Frame], Tensor]
"""A frame's (H, W, D) grid of frozen features."""

MOST_FRAMES = 4
KNOTS = 5
"""Along each side of the frame."""
SEES_THE_LESION = frozenset(['look', 'anatomy'])
"""What these learned may hold for the seen diseases alone."""


def spread(items: Sequence[Frame], count: int) -> list[Frame]:
    """Up to `count` of them, evenly spaced."""
    places = np.linspace(0, len(items) - 1, min(count, len(items)))
    return [items[index] for index in places.round().astype(int)]


def pool(cells: Tensor, boxes: Tensor) -> Tensor:
    """(L, D): the mean of (H, W, D) cells under each of (L, 4) boxes, given as shares."""
    weights = []
    for axis, count in ((1, cells.shape[0]), (0, cells.shape[1])):
        edges = torch.linspace(0, 1, count + 1)
        low = boxes[:, axis, None].clamp(0, 1 - 1e-3)
        high = boxes[:, axis + 2, None].maximum(low + 1e-3)
        covered = (high.minimum(edges[1:]) - low.maximum(edges[:-1])).clamp(min=0)
        weights.append(covered / covered.sum(1, keepdim=True))
    return (weights[0][:, :, None] * weights[1][:, None]).flatten(1) @ cells.flatten(0, 1).float()


def bumps(values: Tensor, low: float, high: float, count: int) -> Tensor:
    """(..., count): overlapping hats, so that a linear predictor can draw any curve."""
    at = (values.clamp(low, high) - low) / (high - low) * (count - 1)
    return (1 - (at[..., None] - torch.arange(count)).abs()).clamp(min=0)


class CaseInputs:
    """Each family of inputs is a method, and gives a row for each track or one for the case."""

    def __init__(
        self,
        maker: FindingMaker,
        tracks: Sequence[Track],
        encode: Encode,
        unread: Collection[str] = (),
    ) -> None:
        self.maker, self.tracks, self.encode = maker, tracks, encode
        self.read = [frame for frame in maker.case.frames if frame.name not in unread]
        shares = np.reshape([maker.shares(track.best) for track in tracks], (-1, 4))
        self.boxes = torch.from_numpy(shares).float()
        self.sides = torch.zeros(0)
        """(K,): what the case's sentences on its side or view predict, from -1 to 1."""

    @cached_property
    def frames(self) -> Tensor:
        """The frames' mean, and how it changes across and down them."""
        summaries = []
        for frame in spread(self.read, MOST_FRAMES):
            cells = self.encode(frame).float()
            down, across = (torch.linspace(-1, 1, count)[:, None] for count in cells.shape[:2])
            parts = (
                cells.mean((0, 1)),
                (cells.mean(0) * across).mean(0),
                (cells.mean(1) * down).mean(0),
            )
            summaries.append(torch.cat(parts))
        return torch.stack(summaries).mean(0, keepdim=True)

    @cached_property
    def size(self) -> Tensor:
        sides = (self.boxes[:, 2:] - self.boxes[:, :2]).clamp(min=1e-3).log2()
        return torch.cat([bumps(x, -7, 0, 11) for x in (sides.mean(1), sides.amax(1))], 1)

    @cached_property
    def order(self) -> Tensor:
        """Which frame it is in. It has a column for each frame, so it fits cases of one length."""
        indices = torch.tensor([self.maker.indices[track.best.frame] for track in self.tracks])
        return one_hot(indices, len(self.maker.case.frames)).float()

    @property
    def position(self) -> Tensor:
        """Where it lies in the frame. What is nasal in one eye is temporal in the other."""
        across, down = bumps((self.boxes[:, :2] + self.boxes[:, 2:]) / 2, 0.1, 0.9, KNOTS).unbind(1)
        spots = (across[:, :, None] * down[:, None]).flatten(1)
        return torch.cat([spots * side for side in [1, *self.sides.tolist()]], 1)

    @cached_property
    def look(self) -> Tensor:
        """The features inside its box, around it, and above and below it."""
        return self._pooled(
            [(0.1, 0.1, 0.9, 0.9), (-0.3, -0.3, 1.3, 1.3), (0, 1, 1, 1.6), (0, -0.6, 1, 0)]
        )

    @cached_property
    def anatomy(self) -> Tensor:
        """The features of its neighbourhood, and of its whole frame."""
        return self._pooled([(-0.3, -0.3, 1.3, 1.3), (-1e4, -1e4, 1e4, 1e4)])

    def _pooled(self, regions: Sequence[tuple[float, ...]]) -> Tensor:
        """A region is a box in units of the lesion's own."""
        origins, sides = self.boxes[:, :2], self.boxes[:, 2:] - self.boxes[:, :2]
        boxes = origins.repeat(1, 2)[:, None] + sides.repeat(1, 2)[:, None] * torch.tensor(regions)
        frames = [self.maker.frame_of(track.best) for track in self.tracks]
        rows: dict[int, Tensor] = {}
        for frame in dict.fromkeys(frames):
            own = [index for index, other in enumerate(frames) if other is frame]
            pooled = pool(self.encode(frame), boxes[own].flatten(0, 1)).view(len(own), -1)
            rows |= dict(zip(own, pooled))
        return torch.stack([rows[index] for index in range(len(frames))])
