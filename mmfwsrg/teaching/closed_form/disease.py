"""A taught disease: a few rows over the frozen features, and the numbers that go with them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from mmfwsrg.structures import Box, Disease, Frame

from ..assessment import Assessment
from .blobs import Upsampler, find_blobs
from .contrast import Contrast
from .features import Features
from .grids import pool
from .regression import apply_rows
from .thresholds import threshold_for

SHARPNESS = 3
"""A score's odds grow with this power of the peak."""


@dataclass(frozen=True)
class Candidate:
    """A blob of a taught disease's map."""

    box: Box
    peak: float
    seen_odds: dict[str, float]
    """The odds that it is a lesion of each seen disease instead. Empty where the peak is too low
    to count in any case."""


@dataclass(frozen=True)
class TaughtDisease:
    disease: Disease
    side: int
    size: float
    """The usual lesion's side, as a share of the frame's longer side."""
    rows: Tensor  # (2, D + 1): of the map that outlines a lesion, and of the one that scores it
    contrast: Contrast
    usual_peak: float
    """That of its lesions on the left-out frames."""
    thresholds: list[float]
    assessment: Assessment

    def candidates(self, frame: Frame, features: Features) -> list[Candidate]:
        return find_candidates([self], frame, features)[0]

    def candidate(self, box: Box, peak: float, frame: Frame, cells: Tensor) -> Candidate:
        if self.thresholds and peak < min(self.thresholds):
            return Candidate(box, peak, {})
        values = apply_rows(pool(cells, frame, box), self.contrast.rows)
        return Candidate(box, peak, self.contrast.seen_odds(values))

    def is_distinct(self, candidate: Candidate, frames: int, seen: Collection[str]) -> bool:
        """Whether it is more than a case of so many frames can expect from the `seen` diseases."""
        rates = zip(self.contrast.diseases, self.contrast.rates.tolist())
        return frames * sum(r * candidate.seen_odds[name] for name, r in rates if name in seen) < 1

    def passes(self, candidate: Candidate, frames: int, seen: Collection[str]) -> bool:
        if candidate.peak < min(self.thresholds):
            return False
        high = candidate.peak >= threshold_for(self.thresholds, frames)
        return high and self.is_distinct(candidate, frames, seen)

    def score(self, peak: float, threshold: float) -> float:
        """From 0 to 1. It is `threshold` for the lowest peak that counts in a single frame."""
        odds = threshold * (peak / self.thresholds[0]) ** SHARPNESS
        return round(odds / (odds + 1 - threshold), 6)

    def to_plain(self) -> dict[str, Any]:
        return vars(self) | {
            'disease': [self.disease.name, list(self.disease.aliases)],
            'contrast': vars(self.contrast),
            'assessment': self.assessment.to_json(),
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> 'TaughtDisease':
        name, aliases = plain['disease']
        return replace(
            cls(**plain),
            disease=Disease(name, tuple(aliases)),
            contrast=Contrast(**plain['contrast']),
            assessment=Assessment(**plain['assessment']),
        )


def find_candidates(
    diseases: Sequence[TaughtDisease], frame: Frame, features: Features
) -> list[list[Candidate]]:
    """Those of each disease, all of which use the grid of these features."""
    cells, upsample, found = features.cells.float(), Upsampler(features.grey), []
    for disease in diseases:
        # A product of its own, as one for all would let a disease move another's last bits.
        maps = (torch.matmul(cells, row[:-1]).add_(row[-1]).numpy() for row in disease.rows)
        outline, evidence = (upsample(x, disease.size) for x in maps)
        blobs = find_blobs(outline, evidence, frame)
        found.append([disease.candidate(box, peak, frame, cells) for box, peak in blobs])
    return found
