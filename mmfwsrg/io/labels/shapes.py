"""The box around a shape, as annotation tools really write them."""

import math
from collections.abc import Sequence
from typing import Any

from pycocotools import mask as masks

from mmfwsrg.structures import Box

from ..images.headers import Size
from ..values import as_number

Item = dict[str, Any]
NO_AREA = (0.0, 0.0, 0.0, 0.0)


def corners(x1: float, y1: float, x2: float, y2: float) -> Box:
    """A box may have been dragged from any of its corners."""
    return min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)


def is_cvat_mask(item: Item) -> bool:
    """CVAT marks every ellipse and brush mask `iscrowd`, only because it stores them as runs."""
    attributes = item.get('attributes')
    has_runs = isinstance(item.get('segmentation'), dict)
    return has_runs and isinstance(attributes, dict) and 'occluded' in attributes


def box_of(item: Item) -> Box:
    """From its `bbox`, or where that is empty, around its outline. A point has no area."""
    outline, bbox = item.get('segmentation'), item.get('bbox')
    if not bbox and (outline or item.get('keypoints')):
        return _around(outline) if outline else NO_AREA
    if not isinstance(item['bbox'], list) or len(item['bbox']) != 4:
        raise ValueError(f'bbox must be [x, y, width, height], but is {bbox!r:.60}')
    x, y, width, height = map(as_number, item['bbox'])
    if outline and not (width and height):
        return _around(outline)
    # CVAT exports a tilted box as it was before the tilt, with the angle beside it. A tilted
    # ellipse has the angle too, but its box is already that of its mask.
    box, attributes = corners(x, y, x + width, y + height), item.get('attributes')
    if isinstance(attributes, dict) and attributes.get('rotation') and not is_cvat_mask(item):
        return around_tilted(box, as_number(attributes['rotation']))
    return box


def around_tilted(box: Box, degrees: float) -> Box:
    """The upright box around one that is turned about its centre."""
    x1, y1, x2, y2 = box
    cos, sin = (abs(function(math.radians(degrees))) for function in (math.cos, math.sin))
    width, height = x2 - x1, y2 - y1
    return centred(
        (x1 + x2) / 2, (y1 + y2) / 2, width * cos + height * sin, width * sin + height * cos
    )


def centred(x: float, y: float, width: float, height: float) -> Box:
    return corners(x - width / 2, y - height / 2, x + width / 2, y + height / 2)


def around_points(values: Sequence[float]) -> Box:
    """Of x1, y1, x2, y2 and so on."""
    xs, ys = values[::2], values[1::2]
    return (min(xs), min(ys), max(xs), max(ys)) if ys else NO_AREA


def wrong_convention(annotations: Sequence[tuple[Item, Size | None]]) -> str | None:
    """How the boxes, each with its frame's size, were meant if not as [x, y, width, height]."""
    drawn = [(x, size) for x, size in annotations if x.get('bbox') and not x.get('segmentation')]
    boxes = [list(map(as_number, item['bbox'])) for item, _ in drawn]
    values = [value for box in boxes for value in box]
    if all(0 <= value <= 1 for value in values) and any(0 < value < 1 for value in values):
        return "shares of the frame's width and height, from 0 to 1"
    if not boxes or not all(x1 < x2 and y1 < y2 for x1, y1, x2, y2 in boxes):
        return None
    signs = [_is_by_corners(box, *own) for box, own in zip(boxes, drawn)]
    return 'corners, [x1, y1, x2, y2]' if sum(signs) > max(2, len(signs) / 2) else None


def _is_by_corners(box: Sequence[float], item: Item, size: Size | None) -> bool:
    """Whether its stated area, or its frame's border, fits only that reading."""
    x1, y1, x2, y2 = box
    if isinstance(area := item.get('area'), int | float) and area > 0:
        fits = [math.isclose(area, x, rel_tol=0.02) for x in ((x2 - x1) * (y2 - y1), x2 * y2)]
        if fits == [True, False]:
            return True
    if size is None or x2 > size[0] + 1 or y2 > size[1] + 1:
        return False
    return x1 + x2 > 1.05 * size[0] or y1 + y2 > 1.05 * size[1]


def _around(outline: Any) -> Box:
    if isinstance(outline, dict):
        return _around_runs(outline)
    if not isinstance(outline, list):
        raise ValueError(f'segmentation must be polygons or runs, but is {outline!r:.60}')
    polygons = outline if isinstance(outline[0], list) else [outline]
    return around_points([as_number(value) for polygon in polygons for value in polygon])


def _around_runs(outline: Item) -> Box:
    try:
        is_packed = isinstance(outline['counts'], str)
        packed = outline if is_packed else masks.frPyObjects(outline, *outline['size'])
        x, y, width, height = masks.toBbox(packed).tolist()
    except TypeError as error:
        raise ValueError(f'its mask cannot be read: {error}') from None
    return x, y, x + width, y + height
