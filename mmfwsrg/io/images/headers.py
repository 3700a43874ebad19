"""What a file states about its pictures before any is decoded."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mmfwsrg.errors import UserError
from mmfwsrg.structures import Frame

from ..limits import check_pixels

Size = tuple[int, int]


@dataclass(frozen=True, slots=True)
class PageFacts:
    """As in `Frame`, but `time` counts from a fixed date."""

    spacing: tuple[float, float] | None = None
    laterality: str | None = None
    time: float | None = None


@dataclass(frozen=True, slots=True)
class Header:
    sizes: dict[int, Size]
    """The upright size of each page, in acquisition order."""
    orientation: int = 1
    """The EXIF code: from 5 on, the stored width is the upright height."""
    acquisition: tuple[Any, ...] = (None,) * 4
    """Sort keys, the most telling first, with None for those that the file lacks."""
    facts: dict[int, PageFacts] = field(default_factory=dict)
    stored: Size | None = None
    """The size of the file's own grid, where its pixels may not be square."""
    is_dicom: bool = False
    patient: str | None = field(default=None, repr=False)
    study: str | None = field(default=None, repr=False)
    accession: str | None = field(default=None, repr=False)
    """These three tell cases apart, and reach no output."""
    content: str = ''
    """What a file without pictures holds."""

    def frame(self, name: str, path: Path, page: int, size: Size | None = None) -> Frame:
        """With `size`, as if the page had been resized to that."""
        facts, own = self.facts.get(page, PageFacts()), self.sizes.get(page)
        if not (size := size or own):
            raise UserError(f'{path} has no page {page}. Correct its entry in annotations.json.')
        scale = own[0] / size[0] if own else 1
        spacing = facts.spacing and (facts.spacing[0] * scale, facts.spacing[1] * scale)
        return Frame(
            name, path, *size, page, spacing=spacing, laterality=facts.laterality, time=facts.time
        )


def same_shape(a: Size, b: Size) -> bool:
    """Whether one could be a resized copy of the other, allowing for rounding."""
    return abs(a[0] * b[1] - a[1] * b[0]) <= max(*a, *b)


def check_size(frame: Frame, size: Size) -> None:
    check_pixels(*size, frame.path)
    if not same_shape(size, (frame.width, frame.height)):
        raise UserError(
            f'{frame.path} is {size[0]} x {size[1]} when upright, but its boxes were drawn on '
            f'{frame.width} x {frame.height} and would miss. Use the image that was annotated; '
            'if it is only rotated by its EXIF tag, run `mmfwsrg convert` on the export.'
        )
