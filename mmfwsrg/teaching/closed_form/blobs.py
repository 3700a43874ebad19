"""From a map of a disease to boxes."""

from collections.abc import Iterator
from itertools import islice

import cv2
import numpy as np
from torch import Tensor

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


def upsample(maps: Tensor, grey: np.ndarray, size: float) -> list[np.ndarray]:
    """Each of (H, W, n) maps on the fine grid, drawn part of the way towards the edges of the
    frame by a guided filter (He et al., ECCV 2010). `size` is that of the usual lesion."""
    window = 2 * max(2, round(GUIDE_RADIUS * size * max(grey.shape))) + 1

    def blur(values: np.ndarray) -> np.ndarray:
        return cv2.blur(values, (window, window))

    mean = blur(grey)
    variance = blur(grey * grey) - mean * mean
    lit = variance[mean > 0.05]  # The black surround of a scan is not part of the picture.
    variance += GUIDE_SMOOTHING * (np.median(lit) if lit.size else 0) + 1e-6
    upsampled = []
    for coarse in maps.permute(2, 0, 1).contiguous().numpy():
        heat = cv2.resize(coarse, grey.shape[::-1], interpolation=cv2.INTER_CUBIC)
        slope = (blur(grey * heat) - mean * (local := blur(heat))) / variance
        guided = blur(slope) * grey + blur(local - slope * mean)
        upsampled.append((1 - GUIDE_SHARE) * heat + GUIDE_SHARE * guided)
    return upsampled


def find_blobs(
    outline: np.ndarray, evidence: np.ndarray, frame: Frame
) -> Iterator[tuple[Box, float]]:
    """For each high peak of `outline`, the box of the blob that stays above half of it, and the
    highest `evidence` in that blob. A peak on the slope of a higher one has no blob."""
    height, width = outline.shape
    is_peak = outline == cv2.dilate(outline, np.ones((FINE + 1, FINE + 1), np.uint8))
    peaks = np.argwhere(is_peak & (outline > max(0, WEAKEST_PEAK * outline.max())))
    order = np.argsort(-outline[tuple(peaks.T)], kind='stable')
    most = MOST_PEAKS * max(1, round(outline.size / (32 * FINE) ** 2))
    scale = np.array([frame.width / width, frame.height / height] * 2)
    taken = np.zeros_like(is_peak)
    for y, x in islice(((y, x) for y, x in peaks[order].tolist() if not taken[y, x]), most):
        peak, mask = float(outline[y, x]), np.zeros((height + 2, width + 2), np.uint8)
        flags = 4 | cv2.FLOODFILL_FIXED_RANGE | cv2.FLOODFILL_MASK_ONLY
        limits = [peak * (1 - LEVEL)], [np.inf]
        *_, (left, top, wide, high) = cv2.floodFill(outline, mask, (x, y), [0], *limits, flags)
        area = np.s_[top : top + high, left : left + wide]
        blob = mask[1:, 1:][area] > 0
        taken[area] |= blob
        if outline[area][blob].max() <= peak and (score := evidence[area][blob].max()) > 0:
            corners = without_blur(np.array([left, top]), np.array([wide, high]))
            x1, y1, x2, y2 = (scale * corners).round(2).tolist()
            yield (x1, y1, x2, y2), float(score)


def without_blur(start: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """The corners of the lesion behind a blob, on the fine grid."""
    true = np.sqrt(np.maximum(sides**2 - (BLUR * FINE) ** 2, sides**2 / 4))
    return np.concatenate([start + (sides - true) / 2, start + (sides + true) / 2])
