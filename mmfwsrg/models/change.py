"""How a lesion's area and brightness change between two frames, from their pixels.

Boxes are too coarse for this: their sides jitter by more than most lesions grow.
"""

import cv2
import numpy as np

from mmfwsrg.structures import Change

POINTS = 48
WINDOW = 1.5
"""The side of the patch that is looked at, over that of the larger box."""
SAME_PICTURE = 1.5
"""In grey levels. Saving a picture again moves it by less, and a new exposure by more."""
FAINTEST = 0.05

_GRID = np.linspace(-1, 1, POINTS, dtype=np.float32)
_RADIUS = np.maximum(*np.abs(np.meshgrid(_GRID, _GRID)))

Sighting = tuple[np.ndarray, np.ndarray]
"""A grey picture, and the lesion's box as shares of its width and height."""


def measure_change(first: Sighting, last: Sighting) -> Change | None:
    """None if the frames are one picture, or the lesion does not stand out in both."""
    if first[0].shape == last[0].shape and np.abs(first[0] - last[0]).mean() < SAME_PICTURE:
        return None
    sides: list[np.ndarray] = [box[2:] - box[:2] for _, box in (first, last)]
    largest: np.ndarray = np.max(sides, 0)
    reach = WINDOW / 2 * largest
    patches = [_patch(*sighting, reach) for sighting in (first, last)]
    # Each as a multiple of its surroundings, so that exposure and bit depth do not count.
    relative = np.stack([(x + 1) / (np.median(x[_RADIUS > 0.8]) + 1) for x in patches])
    low, high = np.quantile(relative[:, _RADIUS < 0.7], [0.03, 0.97], axis=1)
    dark = bool(np.prod(low * high) < 1)
    peaks = low if dark else high
    if ((1 - peaks if dark else peaks - 1) < FAINTEST).any():
        return None
    heights = (relative[:, _RADIUS < 0.85] - 1) / (peaks[:, None] - 1)
    areas = (4 * (heights - 0.5) + 0.5).clip(0, 1).sum(1)  # At half its height, with a soft edge.
    area, brightness = (round(float((x[1] + 1e-3) / (x[0] + 1e-3)), 6) for x in (areas, peaks))
    return Change(area, brightness, dark)


def _patch(picture: np.ndarray, box: np.ndarray, reach: np.ndarray) -> np.ndarray:
    centre, sides = (box[:2] + box[2:]) / 2, picture.shape[::-1]
    axes = [np.float32((c + r * _GRID) * side - 0.5) for c, r, side in zip(centre, reach, sides)]
    columns, rows = np.meshgrid(*axes)
    return cv2.remap(picture, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
