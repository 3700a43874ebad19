"""Pascal VOC's XML files."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from mmfwsrg.errors import UserError
from mmfwsrg.progress import progress
from mmfwsrg.structures import TrueBox

from ..conversion_log import ConversionLog
from ..sources import SourceFiles
from ..values import as_number, as_text
from .annotations import Annotations, Entry
from .pairing import LabelFile, list_labels, pair_with_images
from .shapes import around_tilted, corners

CORNERS = ('xmin', 'ymin', 'xmax', 'ymax')
OFFSETS = {'roboflow': (1, 1, 1, 1), 'the voc20': (1, 1, 0, 0)}
"""By the stated database: these count pixels from 1. CVAT, Label Studio and others count from 0."""


def read_voc(
    roots: Sequence[Path], source: SourceFiles, given: Sequence[str], log: ConversionLog
) -> Annotations:
    labels = []
    for path, stem in progress(list(list_labels(roots, ['.xml'])), 'Reading labels'):
        try:
            top = ElementTree.parse(path).getroot()
            if top.tag != 'annotation':
                log.add('XML files that are no annotation', path.name)
                continue
            entry = _entry(top)
        except (ElementTree.ParseError, LookupError, ValueError) as error:
            raise UserError(f'{path} is not a Pascal VOC file: {error}. Correct it.') from None
        for _ in (box for box in entry.boxes if box.ignore):
            log.add('Boxes marked difficult, which are ignored as in Pascal VOC', path.name)
        if from_label_studio := 'Label Studio' in _text(top, 'owner/name'):
            entry.rectangles = set(entry.boxes)
        labels.append(LabelFile(path, [stem], [entry], from_label_studio))
    return pair_with_images(labels, (), source, log)


def _entry(top: Element) -> Entry:
    width, height = (round(as_number(_text(top, f'size/{x}') or 0)) for x in ('width', 'height'))
    database = _text(top, 'source/database').casefold()
    offsets = next((x for key, x in OFFSETS.items() if database.startswith(key)), (0, 0, 0, 0))
    return Entry(
        (top.findtext('filename') or '').strip().replace('\\', '/'),
        (width, height) if width > 0 and height > 0 else None,
        boxes=[_box(item, offsets) for item in top.iter('object')],
    )


def _box(item: Element, offsets: Sequence[int]) -> TrueBox:
    values = [_text(item, f'bndbox/{key}') for key in CORNERS]
    if not (name := _text(item, 'name')) or not all(values):
        raise ValueError(f'each object needs a name, and a bndbox with {", ".join(CORNERS)}')
    box = corners(*(as_number(value) - offset for value, offset in zip(values, offsets)))
    for attribute in item.iterfind('attributes/attribute'):  # CVAT's
        if _text(attribute, 'name') == 'rotation':
            box = around_tilted(box, as_number(_text(attribute, 'value')))
    return TrueBox(name, box, ignore=_text(item, 'difficult').lower() in ('1', 'true'))


def _text(element: Element, path: str) -> str:
    return as_text(element.findtext(path))
