"""Brings deep pixels to 8 bits."""

import numpy as np

DEPTHS = (8, 10, 12, 14, 16)


def window(values: np.ndarray, low: float, high: float) -> np.ndarray:
    scaled = (values.astype(np.float32) - low) * (255 / max(high - low, 1e-6))
    return scaled.clip(0, 255).round().astype(np.uint8)


def to_8_bits(values: np.ndarray) -> np.ndarray:
    """Scales by the sensor depth that the values imply.

    Stretching each frame to its own range would make the dark early phase of an angiogram as
    bright as the late one, so that is left for values that fit no depth.
    """
    values = np.nan_to_num(values, posinf=0, neginf=0)
    low, high = float(values.min()), float(values.max())
    whites = [1] * (values.dtype.kind == 'f') + [2**depth - 1 for depth in DEPTHS]
    if low < 0 or high > whites[-1]:
        return window(values, low, high)
    return window(values, 0, next(white for white in whites if high <= white))
