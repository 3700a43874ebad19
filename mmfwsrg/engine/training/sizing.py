"""What the training cases settle: the canvas, the anchors, the contrast and the text's length."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mmfwsrg.datasets.cache import FrameCache
from mmfwsrg.errors import UserError
from mmfwsrg.io.limits import MAX_TOKENS
from mmfwsrg.models.extractor import surroundings
from mmfwsrg.options import Count
from mmfwsrg.structures import Case
from mmfwsrg.text.tokenizer import tokenize

STRIDE = 32
MAX_GAIN = 5
MAX_TILES = 4
"""Along the canvas's long side."""


def box_shares(cases: Sequence[Case]) -> np.ndarray:
    """Each true box's side as a share of its frame's, by area."""
    shares = [
        ((b.bbox[2] - b.bbox[0]) * (b.bbox[3] - b.bbox[1]) / (f.width * f.height)) ** 0.5
        for case in cases
        for f in case.frames
        for b in f.boxes
        if not b.ignore
    ]
    if not shares:
        raise UserError('No training case has a box. `mmfwsrg check DATA` shows what is left out.')
    return np.array(shares)


def choose_canvas(
    cases: Sequence[Case],
    size: Count,
    max_size: int | None = None,
    lesion_size: float = 8,
    square: bool = False,
) -> list[int]:
    """The usual frame's shape, with a long side of at most `size`, or with `square` just that.

    The long side grows towards `max_size` until nine lesions in ten are `lesion_size` px across.
    Frames larger than that stay as large as their lesions need, and are then tiled.
    """
    usual = np.median([(f.height, f.width) for case in cases for f in case.frames], 0)
    usual = np.array([size, size], float) if square else usual
    shape = usual / usual.max()
    needed = lesion_size / np.quantile(box_shares(cases), 0.1) / shape.prod() ** 0.5
    largest = np.clip(usual.max(), max_size, MAX_TILES * max_size) if max_size else 0
    long_side = max(min(size, usual.max()), min(needed, largest))
    return [max(2, round(side / STRIDE)) * STRIDE for side in shape * long_side]


def choose_gain(cases: Sequence[Case], canvas: Sequence[int], contrast: float) -> float:
    """The factor that brings the frames' usual local contrast up to `contrast` grey levels."""
    frames = [case.frames[len(case.frames) // 2] for case in cases[:: max(1, len(cases) // 16)]]
    pixels = FrameCache(canvas, keep=False).load(frames).float()
    # The black surround of a scan is not part of the picture.
    detail = (pixels - surroundings(pixels)).abs()[pixels > 10]
    gain = contrast / max(float(detail.median()), 1e-3) if len(detail) else 1
    return min(round(gain), MAX_GAIN) if gain >= 2 else 1


def model_sizes(
    cases: Sequence[Case], canvas: Sequence[int], contrast: float, max_size: int | None
) -> dict[str, Any]:
    sides = np.quantile(box_shares(cases), [0.05, 0.99]) * np.prod(canvas) ** 0.5
    longest = max(len(tokenize(case.report)) + case.report.count('\n') for case in cases)
    tile = max_size and -(-max_size // STRIDE) * STRIDE
    return {
        **({'tile': tile} if tile and max(canvas) > max(tile, 2 * STRIDE) else {}),
        'lesion_sides': [round(sides[0], 1), round(max(sides[1], 2 * sides[0]), 1)],
        'detail_gain': choose_gain(cases, canvas, contrast) if contrast else 1,
        # Room for a report that tells of more diseases than any training report does.
        'max_length': min(MAX_TOKENS, longest + max(16, longest // 4)),
    }
