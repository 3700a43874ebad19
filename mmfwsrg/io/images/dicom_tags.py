"""What a DICOM header says of a picture's size, spacing, side, time and patient."""

import re
from datetime import UTC, datetime
from itertools import accumulate
from typing import Any

import numpy as np
from pydicom import Dataset
from pydicom.multival import MultiValue
from pydicom.valuerep import DT

from .headers import PageFacts, Size

CENTIMETRES = 3
SIDES = {'L': 'left', 'R': 'right'}
NOBODY = re.compile(r'anonymi[sz]ed|anonymous|anon|unknown|none|null|na|0*')
"""What anonymisers write for every patient alike."""


def for_frame(tags: Dataset, page: int, macro: str) -> Dataset:
    """An enhanced image keeps some tags in a macro, for one frame or for all."""
    own = tags.get('PerFrameFunctionalGroupsSequence') or ()
    groups = [own[page]] if page < len(own) else []
    groups += tags.get('SharedFunctionalGroupsSequence') or ()
    return next((group.get(macro)[0] for group in groups if group.get(macro)), tags)


def other_kind(tags: Dataset) -> str | None:
    """The name of a standard kind of object that is no picture of the patient."""
    kind = tags.get('SOPClassUID') or tags.file_meta.get('MediaStorageSOPClassUID')
    is_known = kind and kind.name != kind
    return kind.name if kind and is_known and not re.search('Image|US Volume', kind.name) else None


def patient_of(tags: Dataset) -> str | None:
    for keyword in ('PatientID', 'PatientName'):
        value = str(tags.get(keyword) or '').strip('^ ')
        if not NOBODY.fullmatch(re.sub(r'[\W_]', '', value.casefold())):
            return value
    return None


def shown_size(tags: Dataset) -> Size:
    """With square pixels. A file that gives their spacing keeps its own grid."""
    ratio = tags.get('PixelAspectRatio')
    if not _is_pair(ratio) or min(ratio) <= 0 or _spacing(tags, 0):
        return tags.Columns, tags.Rows
    high, wide = ratio
    return round(tags.Columns * max(1, wide / high)), round(tags.Rows * max(1, high / wide))


def acquisition(tags: Dataset) -> tuple[Any, ...]:
    numbers = (tags.get(keyword) for keyword in ('SeriesNumber', 'InstanceNumber'))
    acquired = _seconds(tags.get('AcquisitionDateTime')) or _moment(tags, 'Acquisition')
    return acquired, _moment(tags, 'Content'), *(x if isinstance(x, int) else None for x in numbers)


def page_facts(tags: Dataset, pages: int) -> dict[int, PageFacts]:
    """In acquisition order."""
    times = _times(tags, pages)
    order = range(pages) if None in times else sorted(range(pages), key=times.__getitem__)
    return {x: PageFacts(_spacing(tags, x), _laterality(tags, x), times[x]) for x in order}


def _times(tags: Dataset, pages: int) -> list[Any]:
    contents = (for_frame(tags, page, 'FrameContentSequence') for page in range(pages))
    if all(own := [_seconds(x.get('FrameAcquisitionDateTime')) for x in contents]):
        return own
    start = next(filter(None, acquisition(tags)[:2]), None)
    steps = tags.get('FrameTimeVector') or [0, *[tags.get('FrameTime')] * (pages - 1)]
    if isinstance(steps, list | MultiValue) and len(steps) == pages > 1 and all(steps[1:]):
        return [(start or 0) + milliseconds / 1000 for milliseconds in accumulate(steps)]
    return [start] * pages


def _moment(tags: Dataset, prefix: str) -> float | None:
    dates = (tags.get(f'{x}Date') for x in (prefix, 'Content', 'Series', 'Study'))
    date = str(next(filter(None, dates), '19700102')).replace('.', '')
    time = str(tags.get(f'{prefix}Time') or '').replace(':', '')
    return _seconds(date + time) if time else None


def _seconds(value: Any) -> float | None:
    """By the clock on the wall: most tags have no time zone, so none is believed."""
    try:
        moment = DT(str(value or ''))
    except ValueError:
        return None
    return datetime.combine(moment.date(), moment.time(), UTC).timestamp() if moment else None


def _laterality(tags: Dataset, page: int) -> str | None:
    own = for_frame(tags, page, 'FrameAnatomySequence').get('FrameLaterality')
    return SIDES.get(str(own or tags.get('ImageLaterality') or tags.get('Laterality')))


def _spacing(tags: Dataset, page: int) -> tuple[float, float] | None:
    """None if the file gives none, or several that differ."""
    measures = for_frame(tags, page, 'PixelMeasuresSequence')
    pair = measures.get('PixelSpacing') or tags.get('ImagerPixelSpacing')
    # The standard gives the distance between rows first, and an ultrasound region's in cm.
    stated = {(pair[1], pair[0])} if _is_pair(pair) else _region_spacings(tags)
    if len(stated) != 1 or not all(isinstance(x, float) and 0 < x < np.inf for x in min(stated)):
        return None
    across, down = stated.pop()
    return float(across), float(down)


def _region_spacings(tags: Dataset) -> set[tuple[Any, Any]]:
    return {
        (10 * abs(x.get('PhysicalDeltaX') or 0), 10 * abs(x.get('PhysicalDeltaY') or 0))
        for x in tags.get('SequenceOfUltrasoundRegions', ())
        if x.get('PhysicalUnitsXDirection') == x.get('PhysicalUnitsYDirection') == CENTIMETRES
    }


def _is_pair(value: Any) -> bool:
    return isinstance(value, MultiValue) and len(value) == 2
