"""Brings deep pixels to 8 bits."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

DEPTHS = (8, 10, 12, 14, 16)
Extremes = tuple[float, float]
Scale = Callable[[np.ndarray, float, float], np.ndarray]
"""Takes values, and those among them that are black and white."""


def linear(values: np.ndarray, low: float, high: float) -> np.ndarray:
    return (values.astype(np.float32) - low) * (255 / max(high - low, 1e-6))


def window(values: np.ndarray, low: float, high: float) -> np.ndarray:
    return linear(values, low, high).clip(0, 255).round().astype(np.uint8)


@dataclass(frozen=True)
class Unscaled:
    """Pixels whose file does not say which values are black and white."""

    values: np.ndarray
    inverted: bool = False
    padding: np.ndarray | None = None
    """Where there is no picture."""

    def extremes(self) -> Extremes:
        values = self.values if self.padding is None else self.values[~self.padding]
        values = values[np.isfinite(values)]
        return (float(values.min()), float(values.max())) if values.size else (0, 0)

    def to_8_bits(self, low: float, high: float, scale: Scale = window) -> np.ndarray:
        """Scales by the sensor depth that the extremes of the whole case imply.

        Stretching to those extremes would make a dark case look bright, so that is left for
        values that fit no depth.
        """
        whites = [1] * (self.values.dtype.kind == 'f') + [2**depth - 1 for depth in DEPTHS]
        if low >= 0 and high <= whites[-1]:
            low, high = 0, next(white for white in whites if high <= white)
        shown = scale(np.nan_to_num(self.values, posinf=0, neginf=0), low, high)
        return finished(shown, self.inverted, self.padding)


def finished(shown: np.ndarray, inverted: bool, padding: np.ndarray | None) -> np.ndarray:
    shown = 255 - shown if inverted else shown
    return shown if padding is None else np.where(padding, np.uint8(0), shown)
