"""LabelMe's JSON files."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmfwsrg.errors import UserError
from mmfwsrg.files import read_json
from mmfwsrg.progress import progress
from mmfwsrg.structures import Box, TrueBox

from ..conversion_log import ConversionLog
from ..sources import SourceFiles
from ..values import as_number, as_text
from .annotations import Annotations, Entry
from .pairing import LabelFile, list_labels, pair_with_images
from .shapes import NO_AREA, around_points, centred

IGNORE, BACKGROUND_LABEL = '__ignore__', '_background_'
WITHOUT_AREA = ('point', 'points', 'line')


def read_labelme(
    roots: Sequence[Path], source: SourceFiles, given: Sequence[str], log: ConversionLog
) -> Annotations:
    labels = []
    for path, stem in progress(list(list_labels(roots, ['.json'])), 'Reading labels'):
        content = read_json(path)
        if not isinstance(content, dict) or not {'shapes', 'imagePath'} & content.keys():
            log.add('JSON files that are no annotation', path.name)
            continue
        try:
            labels.append(LabelFile(path, [stem], [_entry(content)]))
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            cause = f'the key {error} is missing' if isinstance(error, KeyError) else error
            raise UserError(f'{path} is not a LabelMe file: {cause}. Correct it.') from None
    boxes = [box for label in labels for box in label.entries[0].boxes]
    # A region to ignore needs some disease, and is ignored for all.
    first = next((box.disease for box in boxes if not box.ignore), IGNORE)
    for [entry] in (label.entries for label in labels):
        entry.boxes = [TrueBox(first, x.bbox, True) if x.ignore else x for x in entry.boxes]
    return pair_with_images(labels, (), source, log)


def _entry(content: dict[str, Any]) -> Entry:
    """Shapes that share a label and a group are parts of one lesion."""
    lesions: dict[tuple[str, str], list[Box]] = defaultdict(list)
    for index, shape in enumerate(content['shapes'] or ()):
        if not (name := as_text(shape['label'])):
            raise ValueError(f'shape {index} has no label')
        if name != BACKGROUND_LABEL:
            lesions[name, as_text(shape.get('group_id')) or f'#{index}'].append(_box(shape))
    boxes = [
        TrueBox(
            name, around_points([x for box in own if box != NO_AREA for x in box]), name == IGNORE
        )
        for (name, _), own in lesions.items()
    ]
    width, height = (round(as_number(content.get(x) or 0)) for x in ('imageWidth', 'imageHeight'))
    stated = str(content.get('imagePath') or '').strip().replace('\\', '/')
    return Entry(stated, (width, height) if width > 0 and height > 0 else None, boxes=boxes)


def _box(shape: dict[str, Any]) -> Box:
    points = [(as_number(x), as_number(y)) for x, y in shape['points']]
    kind = as_text(shape.get('shape_type')).lower()
    if kind in WITHOUT_AREA:
        return NO_AREA
    if kind == 'circle':
        centre, edge = points
        return centred(*centre, diameter := 2 * math.dist(centre, edge), diameter)
    x1, y1, x2, y2 = around_points([value for point in points for value in point])
    # A mask's two points are its first pixel and its last.
    return (x1, y1, x2 + 1, y2 + 1) if kind == 'mask' else (x1, y1, x2, y2)
