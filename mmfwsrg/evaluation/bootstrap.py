"""Resampling patients. A metric takes `weights` (S, B) and returns its S values, NaN for none.

Row 0 weighs every case once and gives the score itself. Each later row says how often a case's
patient was drawn in that resample.
"""

import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

Samples = dict[str, np.ndarray]
RESAMPLES, LEVEL = 1000, 95


class Resampler:
    """The same patients always get the same resamples, which is what pairs two runs."""

    def __init__(self, patients: Iterable[str]) -> None:
        self._columns = {patient: column for column, patient in enumerate(sorted(set(patients)))}
        count = len(self._columns)
        self._weights = np.ones((1 + RESAMPLES, count))
        if count > 1:
            # Unlike the newer generators, this one keeps its stream across NumPy releases.
            random = np.random.RandomState(0)
            self._weights[1:] = random.multinomial(count, np.full(count, 1 / count), RESAMPLES)
        else:
            self._weights[1:] = 0

    def weights(self, patients: Iterable[str]) -> np.ndarray:
        return self._weights[:, [self._columns[patient] for patient in patients]]


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    undefined = np.full(np.broadcast(numerator, denominator).shape, np.nan)
    return np.divide(numerator, denominator, out=undefined, where=denominator > 0)


def mean_of_defined(values: np.ndarray | Sequence[np.ndarray], axis: int = 0) -> np.ndarray:
    return ratio(np.nansum(values, axis), np.isfinite(np.asarray(values)).sum(axis))


def mean_over_draws(draws: Sequence[Samples]) -> Samples:
    return {key: mean_of_defined([draw[key] for draw in draws]) for key in draws[0]}


def mean_count(counts: Sequence[Any]) -> float | None:
    """A whole number stays one."""
    if not counts:
        return None
    mean = sum(counts) / len(counts)
    return int(mean) if mean.is_integer() else mean


def with_spread(runs: Sequence[np.ndarray], name: str) -> np.ndarray:
    """The mean of several runs, whose resamples also vary as much as that mean is uncertain.

    Resampling three runs would understate their spread, so it is drawn from Student's t.
    """
    mean, scores = mean_of_defined(runs), np.array([run[0] for run in runs])
    if (count := int(np.isfinite(scores).sum())) > 1:
        draws = np.random.RandomState(zlib.crc32(name.encode())).standard_t(
            count - 1, len(mean) - 1
        )
        mean[1:] += draws * np.nanstd(scores, ddof=1) / count**0.5
    return mean


def estimate(samples: np.ndarray) -> float | None:
    return None if np.isnan(samples[0]) else float(samples[0])


def interval(samples: np.ndarray) -> tuple[float, float] | None:
    """The percentile interval over the resamples in which the score is defined."""
    if not (defined := _resampled(samples)).size:
        return None
    low, high = np.percentile(defined, [50 - LEVEL / 2, 50 + LEVEL / 2])
    return float(low), float(high)


def p_value(differences: np.ndarray) -> float | None:
    """Two-sided: twice the share of resamples on the rarer side of zero, and never 0."""
    if not (defined := _resampled(differences)).size:
        return None
    rarer = min((defined <= 0).sum(), (defined >= 0).sum())
    return min(1.0, float(2 * (rarer + 1) / (defined.size + 1)))


def _resampled(samples: np.ndarray) -> np.ndarray:
    resamples = samples[1:]
    is_defined = np.isfinite(resamples)
    return resamples[is_defined]
