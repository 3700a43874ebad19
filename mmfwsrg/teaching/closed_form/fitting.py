"""Fits one disease to its support, and settles every choice on examples left out in turn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from statistics import median

import torch
from scipy.optimize import nnls
from torch import Tensor

from mmfwsrg.structures import Frame, Lesion
from mmfwsrg.structures.boxes import iou

from ..assessment import Assessment, is_false, true_boxes
from ..support import Support
from .contrast import Contrast, contrast_rows
from .disease import Candidate, TaughtDisease
from .features import FeatureCache
from .grids import choose_side, coverage, lesion_size, pool, usable_cells
from .regression import Moments, apply_rows
from .settings import Settings
from .statistics import Statistics
from .thresholds import choose_thresholds

LONE_EXAMPLE = 0.5
"""Other patients answer about this share as strongly as the one example that was fitted."""


def fit_disease(
    support: Support,
    features: FeatureCache,
    statistics: Mapping[int, Statistics],
    settings: Settings,
) -> TaughtDisease:
    size = lesion_size(support.boxed, support.name)
    side = choose_side(support.boxed, size)
    nearest = min(statistics, key=lambda other: abs(other - side), default=0)
    return Fitting(support, features, statistics.get(nearest), settings, side, size).run()


@dataclass
class Fitting:
    support: Support
    features: FeatureCache
    statistics: Statistics | None
    settings: Settings
    side: int
    size: float

    def __post_init__(self) -> None:
        self.name, self.folds = self.support.name, self.support.folds()
        self.trust = 1 if len(self.folds) > 1 else LONE_EXAMPLE
        every = range(len(self.folds))
        # The folds that each row is fitted to: all but one in turn, and at last all of them.
        self.splits = [*([i for i in every if i != out] or [out] for out in every), list(every)]

    def run(self) -> TaughtDisease:
        rows, contrasts = self.borrow(self.solve()), self.contrasts()
        blank = Assessment.of(self.support, {}, ())
        *partial, whole = (
            TaughtDisease(self.support.disease, self.side, self.size, own, contrast, 0, [], blank)
            for own, contrast in zip(rows, contrasts)
        )
        left_out = {
            frame: disease.candidates(frame, self.features(frame, self.side))
            for disease, frames in zip(partial, self.folds)
            for frame in frames
        }
        whole = self.calibrate(whole, left_out)
        return replace(whole, assessment=self.assess(whole, left_out)) if self.trust == 1 else whole

    def examples(self, frame: Frame) -> tuple[Tensor, Tensor]:
        """The frame's cells (n, D), and how much of each (n,) the disease covers."""
        cells = self.features(frame, self.side).cells
        covered = coverage(frame, true_boxes(frame, self.name), cells.shape)
        known = coverage(frame, frame.rejected, cells.shape) + covered
        usable = usable_cells(frame, cells.shape) | (known > 0)
        return cells[usable], covered[usable]

    def solve(self) -> Tensor:
        """(splits, D + 1). Half the weight goes to the support, and half to the training cells."""
        by_fold = [
            reduce(add, (Moments.of(*self.examples(frame)) for frame in frames))
            for frames in self.folds
        ]
        rows = []
        for split in self.splits:
            moments = Moments.blend([by_fold[fold] for fold in split])
            if self.statistics is not None:
                moments = Moments.blend([moments, self.statistics.absence], [1, 1])
            rows.append(moments.solve(self.settings.ridge))
        return torch.stack(rows)

    def borrow(self, rows: Tensor) -> Tensor:
        """(splits, 2, D + 1): the rows that outline and that score.

        The first is the mix of the disease's own row and the seen lesions' that best predicts the
        left-out boxes. The second borrows half as much, as only the own row knows the disease.
        """
        if self.statistics is None:
            return torch.stack([rows, rows], 1)
        seen, maps, targets = self.statistics.lesion_row, [], []
        for own, frames in zip(rows, self.folds):
            for cells, covered in map(self.examples, frames):
                maps.append(apply_rows(cells, torch.stack([own, seen])))
                targets.append(covered)
        spreads = torch.cat(maps).std(0).nan_to_num().clamp(min=1e-9)
        weights = torch.tensor(nnls(torch.cat(maps) / spreads, torch.cat(targets))[0]).float()
        share = weights[1] / weights.sum().clamp(min=1e-12)
        seen = seen * spreads[0] / spreads[1]
        return torch.stack([rows.lerp(seen, share), rows.lerp(seen, share / 2)], 1)

    def contrasts(self) -> list[Contrast]:
        """One for each split, all with the separations of the left-out examples."""
        pooled = [self.pool_lesions(frames) for frames in self.folds]
        if self.statistics is None:
            return [Contrast.empty(pooled[0].shape[1])] * len(self.splits)
        means = [torch.cat([pooled[fold] for fold in split]).mean(0) for split in self.splits]
        rows = contrast_rows(torch.stack(means), self.statistics)
        gaps = torch.cat([apply_rows(x, own) for x, own in zip(pooled, rows)]).mean(0) * self.trust
        return [
            Contrast(self.statistics.diseases, self.statistics.rates, x.clone(), gaps) for x in rows
        ]

    def pool_lesions(self, frames: Sequence[Frame]) -> Tensor:
        """(n, D): for each boxed frame, the mean of its lesions' features."""
        means = []
        for frame in frames:
            if boxes := true_boxes(frame, self.name):
                cells = self.features(frame, self.side).cells
                means.append(torch.stack([pool(cells, frame, box) for box in boxes]).mean(0))
        return torch.stack(means)

    def calibrate(
        self, disease: TaughtDisease, left_out: Mapping[Frame, Sequence[Candidate]]
    ) -> TaughtDisease:
        true_peaks, false_peaks = [], []
        # Rejections are the worst boxes of many frames, so they tell nothing of the usual one.
        left_out = {frame: own for frame, own in left_out.items() if frame.annotated}
        for frame, candidates in left_out.items():
            boxes = true_boxes(frame, self.name)
            if hits := [x.peak for x in candidates if iou([x.box], boxes).any()]:
                true_peaks.append(max(hits) * self.trust)
            false_peaks += [
                x.peak
                for x in candidates
                if is_false(x.box, frame, self.name)
                and disease.is_distinct(x, 1, disease.contrast.diseases)
            ]
        given = len(left_out), disease.rows[1], self.statistics, self.settings.false_alarms
        usual = median(true_peaks or [0.0])
        thresholds = choose_thresholds(usual, false_peaks, *given)
        return replace(disease, usual_peak=usual, thresholds=thresholds)

    def assess(
        self, disease: TaughtDisease, left_out: Mapping[Frame, Sequence[Candidate]]
    ) -> Assessment:
        seen = disease.contrast.diseases
        lesions = {
            frame: [
                Lesion(0, frame.name, x.box, self.name, x.peak, disease.passes(x, 1, seen))
                for x in candidates
            ]
            for frame, candidates in left_out.items()
        }
        return Assessment.of(self.support, lesions, disease.contrast.confused_with)
