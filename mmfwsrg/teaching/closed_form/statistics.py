"""What a checkpoint remembers of the training frames' features, in place of the frames."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from mmfwsrg.progress import progress
from mmfwsrg.structures import Case, Frame

from ..assessment import true_boxes
from ..support import annotated_frames
from .features import FeatureCache
from .grids import USUAL_SIDE, coverage, pool, usable_cells
from .regression import Moments

MOST_FRAMES = 384
"""On the usual grid. Each finer one, which costs four times as much a frame, takes an eighth."""
LESIONS_PER_FRAME = 8
SAMPLED_CELLS, CLUSTERS, CELLS_PER_CLUSTER = 2**15, 384, 16


@dataclass(frozen=True)
class Statistics:
    """Those of one grid. Each is a mean or a covariance; no cell is kept."""

    mean: Tensor  # (D,), of all cells
    square: Tensor  # (D, D): their second moments
    lesion_row: Tensor  # (D + 1,): predicts how much of a cell any seen lesion covers

    clusters: Tensor  # (K, D): the kinds of cell outside the lesions
    cluster_counts: Tensor  # (K,): cells a frame
    cluster_covariance: Tensor  # (D, D): of those cells around their cluster's mean

    diseases: list[str]
    rates: Tensor  # (C,): the share of frames with each seen disease
    lesion_means: Tensor  # (2, C, D): of the lesions' pooled features, in two halves of patients
    lesion_covariances: Tensor  # (2, D, D): of those features around their disease's mean

    @property
    def absence(self) -> Moments:
        """The training cells as examples of a new disease's absence."""
        return Moments(0, self.mean, self.square, torch.zeros_like(self.mean), torch.zeros(()))


def measure(cases: Sequence[Case], features: FeatureCache, side: int, ridge: float) -> Statistics:
    everything = annotated_frames(cases)
    frames = choose_frames(cases, int(MOST_FRAMES * min(1, (USUAL_SIDE / side) ** 3)))
    patients = {frame: case.patient for case in cases for frame in case.frames}
    generator, sampled, background = torch.Generator().manual_seed(0), [], 0
    moments: list[Moments] = []
    lesions: dict[str, dict[str, list[Tensor]]] = defaultdict(lambda: defaultdict(list))
    for frame in progress(frames, 'Measuring the frozen features'):
        cells = features(frame, side).cells
        usable = usable_cells(frame, cells.shape)
        covered = coverage(frame, (x.bbox for x in frame.boxes if not x.ignore), cells.shape)
        moments = [Moments.blend([*moments, Moments.of(cells[usable], covered[usable])])]
        outside = cells[usable & (covered == 0)]
        background += len(outside)
        order = torch.randperm(len(outside), generator=generator)
        sampled.append(outside[order[: SAMPLED_CELLS // len(frames)]])
        for name in sorted(frame.diseases):
            boxes = true_boxes(frame, name)[:LESIONS_PER_FRAME]
            lesions[name][patients[frame]] += [pool(cells, frame, box) for box in boxes]
    [total], names = moments, sorted(lesions)
    clusters, shares, covariance = cluster(torch.cat(sampled).float(), generator)
    means, covariances = describe_halves([list(lesions[name].values()) for name in names])
    rates = [sum(name in f.diseases for f in everything) / len(everything) for name in names]
    return Statistics(
        total.x,
        total.xx,
        total.solve(ridge),
        clusters.half(),
        shares * background / len(frames),
        covariance.half(),
        names,
        torch.tensor(rates),
        means,
        covariances.half(),
    )


def choose_frames(cases: Sequence[Case], count: int) -> list[Frame]:
    """Takes frames of each disease, and frames without any, in turn."""
    frames, kinds = annotated_frames(cases), defaultdict(list)
    for frame in random.Random(0).sample(frames, len(frames)):
        for name in sorted(frame.diseases) or ['']:
            kinds[name].append(frame)
    in_turn = chain.from_iterable(zip_longest(*(kinds[name] for name in sorted(kinds)[::-1])))
    return list(dict.fromkeys(filter(None, in_turn)))[:count]


def cluster(cells: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor, Tensor]:
    """k-means: the means, the share of cells in each, and the covariance around them."""
    count = min(CLUSTERS, max(1, len(cells) // (2 * CELLS_PER_CLUSTER)))
    means = cells[torch.randperm(len(cells), generator=generator)[:count]]
    if not len(cells):
        return means, torch.zeros(0), cells.T @ cells
    for _ in range(6):
        members = one_hot(torch.cdist(cells, means).argmin(1), len(means)).float()
        sizes = members.sum(0)
        # A small cluster would be a copy of one patient's cells.
        kept = sizes >= min(CELLS_PER_CLUSTER, len(cells))
        means, sizes = (members.T @ cells)[kept] / sizes[kept, None], sizes[kept]
    residuals = cells - means[torch.cdist(cells, means).argmin(1)]
    return means, sizes / sizes.sum(), residuals.T @ residuals / len(cells)


def describe_halves(diseases: Sequence[Sequence[list[Tensor]]]) -> tuple[Tensor, Tensor]:
    """From each disease's lesions by patient, the means and the covariance of each half."""
    means, covariances = [], []
    for half in (0, 1):
        groups = [torch.stack([*chain(*(own[half::2] or own))]) for own in diseases]
        residuals = torch.cat([group - group.mean(0) for group in groups])
        means.append(torch.stack([group.mean(0) for group in groups]))
        covariances.append(residuals.T @ residuals / max(1, len(residuals) - len(groups)))
    return torch.stack(means), torch.stack(covariances)
