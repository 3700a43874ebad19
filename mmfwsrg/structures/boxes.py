"""The overlap of plain boxes."""

from collections.abc import Sequence

import numpy as np
from pycocotools import mask

from .cases import Box


def iou(
    boxes: Sequence[Box] | np.ndarray, others: Sequence[Box], crowd: bool = False
) -> np.ndarray:
    """(boxes, others). For a crowd it is the share of each box that lies inside the other."""
    if not len(boxes) or not len(others):
        return np.zeros((len(boxes), len(others)))
    first, second = (np.array(corners, dtype=float) for corners in (boxes, others))
    first[:, 2:] -= first[:, :2]
    second[:, 2:] -= second[:, :2]
    return mask.iou(first, second, [int(crowd)] * len(others))
