"""From a map of a disease to boxes."""

import math
from collections.abc import Iterator
from itertools import islice

import cv2
import numpy as np

from mmfwsrg.structures import Box, Frame

from .grids import FINE

MOST_PEAKS = 12
"""On a grid of 32 by 32 cells or fewer; a finer one may have more."""
WEAKEST_PEAK = 0.15
"""As a share of the frame's highest."""
LEVEL = 0.5
BLUR = 0.75
"""In cells: the grid widens a lesion's blob as a blur of this width would."""
GUIDE_RADIUS, GUIDE_SHARE, GUIDE_SMOOTHING = 0.08, 0.5, 0.3


class Upsampler:
    """Brings a map to the fine grid, drawn part of the way towards the edges of the frame by a
    guided filter (He et al., ECCV 2010)."""

    def __init__(self, grey: np.ndarray) -> None:
        self.grey, self.guides = grey, dict[int, tuple[np.ndarray, np.ndarray]]()

    def __call__(self, coarse: np.ndarray, size: float) -> np.ndarray:
        """`size` is that of the usual lesion."""
        grey, window = self.grey, 2 * max(2, round(GUIDE_RADIUS * size * max(self.grey.shape))) + 1

        def blur(values: np.ndarray) -> np.ndarray:
            return cv2.blur(values, (window, window))

        if window not in self.guides:
            mean = blur(grey)
            variance = blur(grey * grey) - mean * mean
            lit = variance[mean > 0.05]  # The black surround of a scan is not part of the picture.
            variance += GUIDE_SMOOTHING * (np.median(lit) if lit.size else 0) + 1e-6
            self.guides[window] = mean, variance
        mean, variance = self.guides[window]
        heat = cv2.resize(coarse, grey.shape[::-1], interpolation=cv2.INTER_CUBIC)
        slope = (blur(grey * heat) - mean * (local := blur(heat))) / variance
        guided = blur(slope) * grey + blur(local - slope * mean)
        return (1 - GUIDE_SHARE) * heat + GUIDE_SHARE * guided


def find_blobs(
    outline: np.ndarray, evidence: np.ndarray, frame: Frame
) -> Iterator[tuple[Box, float]]:
    """For each high peak of `outline`, the box of the blob that stays above half of it, and the
    highest `evidence` in that blob. A peak on the slope of a higher one has no blob."""
    height, width = outline.shape
    is_peak = outline == cv2.dilate(outline, np.ones((FINE + 1, FINE + 1), np.uint8))
    peaks = np.flatnonzero(is_peak & (outline > max(0, WEAKEST_PEAK * outline.max())))
    peaks = peaks[np.argsort(-outline.flat[peaks], kind='stable')].tolist()
    most = MOST_PEAKS * max(1, round(outline.size / (32 * FINE) ** 2))
    taken, mask = np.zeros_like(is_peak), np.zeros((height + 2, width + 2), np.uint8)
    flags = 4 | cv2.FLOODFILL_FIXED_RANGE | cv2.FLOODFILL_MASK_ONLY
    for y, x in islice((divmod(at, width) for at in peaks if not taken.item(at)), most):
        peak = outline.item(y, x)
        limits = [peak * (1 - LEVEL)], [np.inf]
        *_, (left, top, wide, high) = cv2.floodFill(outline, mask, (x, y), [0], *limits, flags)
        area = np.s_[top : top + high, left : left + wide]
        blob = mask[1:, 1:][area] > 0
        mask[1:, 1:][area] = 0
        taken[area] |= blob
        if outline[area][blob].max() <= peak and (score := float(evidence[area][blob].max())) > 0:
            x1, x2 = without_blur(left, wide, frame.width / width)
            y1, y2 = without_blur(top, high, frame.height / height)
            yield (x1, y1, x2, y2), score


def without_blur(start: int, side: int, scale: float) -> tuple[float, float]:
    """Along one axis, from a blob on the fine grid to the lesion behind it in the frame."""
    true = math.sqrt(max(side**2 - (BLUR * FINE) ** 2, side**2 / 4))
    return round(scale * (start + (side - true) / 2), 2), round(
        scale * (start + (side + true) / 2), 2
    )
