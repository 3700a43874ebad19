"""What a phrase's predictor may look at. The disease's name is never among it."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from mmfwsrg.structures import Box, Frame

from ..findings import FindingMaker, Track


class Encode(Protocol):
    def __call__(self, frame: Frame, window: Box | None = None) -> Tensor:
        """The (H, W, D) grid of frozen features of a frame, or of a square window on it."""


WINDOW = 2.2
"""The side of the close-up of a lesion, over the longer side of its box."""
INSIDE, AROUND = (0.1, 0.1, 0.9, 0.9), (-0.3, -0.3, 1.3, 1.3)
BELOW, ABOVE, EVERYWHERE = (0, 1, 1, 1.6), (0, -0.6, 1, 0), (-1e4, -1e4, 1e4, 1e4)
"""Regions, in units of the lesion's box."""
MOST_FRAMES, MOST_VIEWS = 4, 12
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


def pool_regions(cells: Tensor, boxes: Tensor, regions: Sequence[Box]) -> Tensor:
    """(L, regions * D)."""
    origins, sides = boxes[:, None, :2], boxes[:, None, 2:] - boxes[:, None, :2]
    parts = origins.repeat(1, 1, 2) + sides.repeat(1, 1, 2) * torch.tensor(regions)
    return pool(cells, parts.flatten(0, 1)).view(len(boxes), -1)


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
        self.views: list[int] | None = None
        """Each frame's place among the views that every case of the site has."""
        self.shown = defaultdict(set)
        for track in tracks:
            self.shown[track.best.disease].add(track.best.frame)

    def only(self, indices: Sequence[int]) -> 'CaseInputs':
        """For these of its tracks, as a close-up of each of a hundred would cost too much."""
        part = CaseInputs(self.maker, [self.tracks[index] for index in indices], self.encode)
        part.views, part.shown = self.views, self.shown
        return part

    @cached_property
    def frames(self) -> Tensor:
        """The frames' mean, and how it changes across them, down them and between them."""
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
        stacked = torch.stack(summaries)
        return torch.cat([stacked.mean(0), stacked[:, : len(parts[0])].std(0, correction=0)])[None]

    @cached_property
    def size(self) -> Tensor:
        sides = (self.boxes[:, 2:] - self.boxes[:, :2]).clamp(min=1e-3).log2()
        return torch.cat([bumps(x, -7, 0, 11) for x in (sides.mean(1), sides.amax(1))], 1)

    @cached_property
    def means(self) -> Tensor:
        """(N, D), of every frame."""
        return torch.stack([self.encode(x).float().mean((0, 1)) for x in self.maker.case.frames])

    @property
    def order(self) -> Tensor:
        """Which of the site's views it is in. There is no column where that is not known."""
        if self.views is None:
            return torch.zeros(len(self.tracks), 0)
        views = [self.views[self.maker.indices[track.best.frame]] for track in self.tracks]
        return one_hot(torch.tensor(views), len(self.views)).float()

    @property
    def position(self) -> Tensor:
        """Where it lies in the frame. What is nasal in one eye is temporal in the other."""
        across, down = bumps((self.boxes[:, :2] + self.boxes[:, 2:]) / 2, 0.1, 0.9, KNOTS).unbind(1)
        spots = (across[:, :, None] * down[:, None]).flatten(1)
        return torch.cat([spots * side for side in [1, *self.sides.tolist()]], 1)

    @property
    def extent(self) -> Tensor:
        """Which frame it is in, and in how many frames its disease is."""
        counts = torch.tensor([[len(self.shown[x.best.disease])] for x in self.tracks])
        return torch.cat([self.order, counts > 1, counts > 2], 1)

    @cached_property
    def look(self) -> Tensor:
        """The features of a close-up: inside its box, around it, and below and above it."""
        rows = []
        for track in self.tracks:
            box = torch.tensor(track.best.bbox, dtype=torch.float)
            reach = max(2, float((box[2:] - box[:2]).max()) * WINDOW / 2)
            x, y = ((box[:2] + box[2:]) / 2).tolist()
            window = round(x - reach), round(y - reach), round(x + reach), round(y + reach)
            inner = (box - torch.tensor(window[:2] * 2)) / (2 * reach)
            cells = self.encode(self.maker.frame_of(track.best), window)
            rows.append(pool_regions(cells, inner[None], [INSIDE, AROUND, BELOW, ABOVE]))
        return torch.cat(rows)

    @cached_property
    def anatomy(self) -> Tensor:
        """The features of its neighbourhood, and of its whole frame."""
        names = [track.best.frame for track in self.tracks]
        rows: dict[int, Tensor] = {}
        for name in dict.fromkeys(names):
            own = [index for index, other in enumerate(names) if other == name]
            cells = self.encode(self.maker.frame_of(self.tracks[own[0]].best))
            rows |= dict(zip(own, pool_regions(cells, self.boxes[own], [AROUND, EVERYWHERE])))
        return torch.stack([rows[index] for index in range(len(names))])
