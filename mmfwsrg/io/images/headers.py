"""What a file states about its pictures before any is decoded."""

from dataclasses import dataclass
from typing import Any

from mmfwsrg.errors import UserError
from mmfwsrg.io.limits import check_pixels
from mmfwsrg.structures import Frame

Size = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Header:
    sizes: dict[int, Size]
    """The upright size of each page."""
    orientation: int = 1
    """The EXIF code: from 5 on, the stored width is the upright height."""
    acquisition: tuple[Any, ...] = ()
    spacing: tuple[float, float] | None = None
    """A pixel's width and height in mm."""
    stored: Size | None = None
    """The size of the file's own grid, where its pixels may not be square."""
    patient: int | None = None
    """Equal for the files of one patient, and meaningless outside this process."""
    content: str = ''
    """What a file without pictures holds."""


def same_shape(a: Size, b: Size) -> bool:
    """Whether one could be a resized copy of the other, allowing for rounding."""
    return abs(a[0] * b[1] - a[1] * b[0]) <= max(*a, *b)


def check_size(frame: Frame, size: Size) -> None:
    check_pixels(*size, frame.path)
    if not same_shape(size, (frame.width, frame.height)):
        raise UserError(
            f'{frame.path} is {size[0]} x {size[1]} when upright, but its boxes were drawn on '
            f'{frame.width} x {frame.height} and would miss. Use the image that was annotated; '
            'if it is only rotated by its EXIF tag, run `mmfwsrg convert coco` on the export.'
        )
