"""A case's frames as the pictures that a page holds."""

import base64
import io
import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from PIL import Image, ImageOps

from mmfwsrg.io.images.reader import read_frame
from mmfwsrg.structures import Box, Case, CaseReport, Frame, Lesion
from mmfwsrg.structures.boxes import iou

from .highlights import best_frame, best_of_each_disease, best_of_each_sentence
from .overlays import READABLE_SIDE

LARGEST_SIDE = 1280
PIXELS_PER_PAGE = 64_000_000
"""The frames of a long case share this budget. Those that the report rests on stay large."""
READERS = 4
"""Bounds memory, as each thread may hold a full-size frame."""
MOST_DETAILS, DETAIL_MARGIN = 48, 160
"""A detail is the full-size part of a reduced frame, with so many pixels around a lesion."""


def embed_frames(case: Case, report: CaseReport) -> list[tuple[str, list[dict[str, Any]]]]:
    """Each frame's picture, and its details."""
    cited = [x for own in best_of_each_sentence(report) for x in own]
    evidence = [*cited, *best_of_each_disease(report.counted)]
    large = {best_frame(case, report).name, *(lesion.frame for lesion in evidence)}
    detailed = list(dict.fromkeys([*evidence, *report.counted]))[:MOST_DETAILS]
    share = min(LARGEST_SIDE, math.isqrt(PIXELS_PER_PAGE // len(case.frames)))

    def embed(frame: Frame) -> tuple[str, list[dict[str, Any]]]:
        limit, own = LARGEST_SIDE if frame.name in large else share, max(frame.width, frame.height)
        # A browser's own enlargement of a small frame is blocky.
        side = min(limit, max(own, READABLE_SIDE))
        lesions = [x for x in detailed if x.frame == frame.name and side < own]
        image = read_frame(frame, None if lesions else side)
        details = [
            {'box': box, 'src': as_data_url(_cut(image, box), quality=92)}
            for box in _surroundings(lesions, frame)
        ]
        return as_data_url(ImageOps.contain(image, (side, side))), details

    with ThreadPoolExecutor(READERS) as pool:
        return list(pool.map(embed, case.frames))


def _surroundings(lesions: Sequence[Lesion], frame: Frame) -> Iterator[Box]:
    covered: list[Box] = []
    for lesion in lesions:
        if iou([lesion.bbox], covered, crowd=True).max(initial=0) < 1:
            x1, y1, x2, y2 = map(round, lesion.bbox)
            start = max(0, x1 - DETAIL_MARGIN), max(0, y1 - DETAIL_MARGIN)
            end = min(frame.width, x2 + DETAIL_MARGIN), min(frame.height, y2 + DETAIL_MARGIN)
            covered.append(box := (*start, *end))
            yield box


def _cut(image: Image.Image, box: Box) -> Image.Image:
    (part := image.crop(box)).thumbnail((LARGEST_SIDE, LARGEST_SIDE))
    return part


def as_data_url(picture: Image.Image, quality: int = 82) -> str:
    picture.save(jpeg := io.BytesIO(), 'JPEG', quality=quality)
    return 'data:image/jpeg;base64,' + base64.b64encode(jpeg.getvalue()).decode()
