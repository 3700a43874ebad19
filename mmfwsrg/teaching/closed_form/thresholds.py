"""The peak from which a taught disease counts, for a case of any length."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from .regression import apply_rows
from .statistics import Statistics

CASE_LENGTHS = 2.0 ** np.arange(12)
"""The numbers of frames for which a threshold is stored."""
TAIL_PEAKS = 5
LOWEST_SHARE = 0.5
"""Of the usual true peak. It holds where the examples' own background is unusually quiet."""
RELATIVE_SPREAD = 0.3
"""A kind of cell that answers to a row also varies more under it, by this share of its answer."""


def choose_thresholds(
    usual_peak: float,
    false_peaks: Sequence[float],
    frames: int,
    row: Tensor,
    statistics: Statistics | None,
    false_alarms: float,
) -> list[float]:
    """One for each of `CASE_LENGTHS`: a case's allowance of false alarms is divided among its
    frames. The peaks are those of `frames` left-out frames."""
    allowed = false_alarms / CASE_LENGTHS
    thresholds = extrapolate_tail(false_peaks, frames, allowed)
    if statistics is not None:
        # The first rests on a few frames of ill patients and runs high; this one runs low.
        trained = training_tail(row, statistics, allowed)
        thresholds = np.maximum((thresholds + trained) / 2, trained)
    lowest = max(1e-4, LOWEST_SHARE * usual_peak)
    return thresholds.clip(min=lowest).tolist()


def extrapolate_tail(peaks: Sequence[float], frames: int, allowed: np.ndarray) -> np.ndarray:
    """The levels that `allowed` peaks a frame pass, if the highest fall off exponentially.

    So few peaks leave that rate uncertain. Averaging over it gives a Lomax tail, which is heavier.
    """
    *highest, base = sorted([*peaks, *[0.0] * (TAIL_PEAKS + 1)], reverse=True)[: TAIL_PEAKS + 1]
    rarity = TAIL_PEAKS / frames / allowed
    return base + (sum(highest) - TAIL_PEAKS * base) * (rarity ** (1 / TAIL_PEAKS) - 1)


def training_tail(row: Tensor, statistics: Statistics, allowed: np.ndarray) -> np.ndarray:
    """The levels that `allowed` training cells a frame would pass, as a mixture of Gaussians.

    The examples cannot show this where the row answers to anatomy that they all have boxed.
    """
    if not len(statistics.clusters):
        return np.zeros_like(allowed)
    means, weights = apply_rows(statistics.clusters, row[None])[:, 0].double(), row[:-1]
    variance = (weights @ statistics.cluster_covariance.float() @ weights).clamp(1e-12)
    spreads = (variance + (RELATIVE_SPREAD * means.clamp(min=0)) ** 2).sqrt()
    levels = torch.linspace(float((means + 8 * spreads).max().clamp(min=0)), 0, 512)
    passing = torch.special.ndtr((means - levels[:, None]) / spreads)
    return np.interp(allowed, passing @ statistics.cluster_counts.double(), levels)


def threshold_for(thresholds: Sequence[float], frames: int) -> float:
    return float(np.interp(math.log(frames), np.log(CASE_LENGTHS), thresholds))
