"""Reads a COCO file, ours or an annotation tool's, without looking at any image."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from mmfwsrg.errors import UserError, some
from mmfwsrg.files import read_json
from mmfwsrg.io.images.headers import Size
from mmfwsrg.io.ledger import Ledger
from mmfwsrg.io.limits import check_pixels, check_report
from mmfwsrg.io.values import as_number, as_split, as_text
from mmfwsrg.structures import Case, Disease, TrueBox

from .shapes import Item, box_of, is_cvat_mask, wrong_convention

Parsed = TypeVar('Parsed')


@dataclass(slots=True)
class Entry:
    """One item of `images`, with None for what it does not state, and its boxes as drawn."""

    file_name: str
    size: Size | None = None
    page: int | None = None
    case_id: str | None = None
    frame_index: float | None = None
    annotated: bool = True
    boxes: list[TrueBox] = field(default_factory=list)
    rectangles: set[TrueBox] = field(default_factory=set)
    """Those of Label Studio, which are in upright pixels whichever size it states."""

    def vouches(self, kept: Collection[TrueBox]) -> bool:
        """Whether the frame is annotated. One that lost all its boxes is not thereby normal."""
        return self.annotated and (bool(kept) or not self.boxes)


@dataclass(frozen=True, slots=True)
class Annotations:
    diseases: tuple[Disease, ...]
    entries: list[Entry]
    cases: dict[str, Case]
    """Without their frames."""
    info: str
    time_series: bool


def read_annotations(path: Path) -> Annotations:
    coco = read_json(path)
    if not isinstance(coco, dict) or not {'images', 'categories'} <= coco.keys():
        found = f'the keys {some(coco)}' if isinstance(coco, dict) else type(coco).__name__
        raise UserError(
            f'{path} is not a COCO file: expected the keys images, categories and annotations, '
            f'but found {found}. Export the boxes as COCO.'
        )
    diseases = _by_id(path, coco, 'categories', _disease)
    entries = _by_id(path, coco, 'images', _entry)
    cases = _by_id(path, coco, 'cases', _case)
    info, sized = str(coco.get('info')), []
    for item, entry, box in _parse(path, coco, 'annotations', lambda x: _box(x, entries, diseases)):
        entry.boxes.append(box)
        sized.append((item, entry.size))
        if 'Label Studio' in info and not item.get('segmentation'):
            entry.rectangles.add(box)
    if convention := wrong_convention(sized):
        raise UserError(
            f'The boxes in {path} seem to be {convention}. COCO wants [x, y, width, height] in '
            'pixels, so convert them or export them again.'
        )
    if (frames := str(coco.get('frames') or 'views').strip().lower()) not in ('time', 'views'):
        raise UserError(f'{path}: frames must be "time" or "views", not {frames!r:.60}.')
    merged = merge_diseases(diseases.values())
    return Annotations(merged, list(entries.values()), cases, info, frames == 'time')


def merge_diseases(diseases: Iterable[Disease]) -> tuple[Disease, ...]:
    """Categories that share a name are one disease."""
    aliases: dict[str, tuple[str, ...]] = {}
    for disease in diseases:
        aliases[disease.name] = (*aliases.get(disease.name, ()), *disease.aliases)
    return tuple(Disease(name, tuple(dict.fromkeys(known))) for name, known in aliases.items())


def tidy_boxes(
    boxes: Iterable[TrueBox], size: Size, frame: str, ledger: Ledger
) -> tuple[TrueBox, ...]:
    kept: dict[TrueBox, None] = {}
    for box in boxes:
        x1, y1, x2, y2 = (round(min(max(v, 0.0), end), 3) for v, end in zip(box.bbox, size * 2))
        tidy = TrueBox(box.disease, (float(x1), float(y1), float(x2), float(y2)), box.ignore)
        if x2 <= x1 or y2 <= y1:
            ledger.add('Boxes dropped for having no area inside their frame', frame)
        elif tidy in kept:
            ledger.add('Repeated boxes kept once', frame)
        else:
            kept[tidy] = None
            if math.dist(tidy.bbox, box.bbox) > 0.01:
                ledger.add('Boxes clipped at the border', frame)
    return tuple(kept)


def _parse(path: Path, coco: Item, key: str, parse: Callable[[Item], Parsed]) -> Iterator[Parsed]:
    items = coco.get(key) or []
    if not isinstance(items, list):
        raise UserError(f'{path}: {key} must be a list, but is {items!r:.60}. Correct the file.')
    for i, item in enumerate(items):
        try:
            if not isinstance(item, dict):
                raise ValueError(f'expected an object but found {item!r:.60}')
            yield parse(item)
        except (KeyError, ValueError, OverflowError) as error:
            cause = f'the key {error} is missing' if isinstance(error, KeyError) else error
            raise UserError(f'{path}: in {key}[{i}], {cause}. Correct the file.') from None


def _by_id(path: Path, coco: Item, key: str, parse: Callable[[Item], Parsed]) -> dict[str, Parsed]:
    found: dict[str, Parsed] = {}
    for id_, value in _parse(path, coco, key, lambda x: (_required(x, 'id'), parse(x))):
        if found.setdefault(id_, value) != value:
            raise UserError(f'{path}: two {key} have the id {id_}. Give each its own id.')
    return found


def _required(item: Item, key: str) -> str:
    if not (text := as_text(item[key])):
        raise ValueError(f'{key} is empty')
    return text


def _flag(item: Item, key: str, default: bool) -> bool:
    text = as_text(item.get(key)).lower()
    if text not in ('', '0', '1', 'false', 'true'):
        raise ValueError(f'{key} must be true or false, but is {text!r:.60}')
    return text in ('1', 'true') if text else default


def _optional_number(item: Item, key: str) -> float | None:
    return None if item.get(key) in (None, '') else as_number(item[key])


def _disease(item: Item) -> Disease:
    aliases = item.get('aliases')
    aliases = aliases if isinstance(aliases, list) else [aliases]
    return Disease(_required(item, 'name'), tuple(filter(None, map(as_text, aliases))))


def _entry(item: Item) -> Entry:
    _required(item, 'file_name')
    file_name = str(item['file_name']).strip().replace('\\', '/')
    width, height = (round(_optional_number(item, key) or 0) for key in ('width', 'height'))
    check_pixels(width, height, file_name)
    page = _optional_number(item, 'page')
    return Entry(
        file_name,
        (width, height) if width > 0 and height > 0 else None,
        None if page is None else int(page),
        as_text(item.get('case_id')) or None,
        _optional_number(item, 'frame_index'),
        _flag(item, 'annotated', True),
    )


def _case(item: Item) -> Case:
    id_, report = as_text(item['id']), item.get('report') or ''
    if not isinstance(report, str):
        raise ValueError(f'report must be a text, but is {report!r:.60}')
    check_report(report, id_)
    patient = as_text(item.get('patient_id')) or None
    return Case(id_, (), report.strip(), patient, as_split(item.get('split')))


def _box(
    item: Item, entries: Mapping[str, Entry], diseases: Mapping[str, Disease]
) -> tuple[Item, Entry, TrueBox]:
    image, category = as_text(item['image_id']), as_text(item['category_id'])
    if image not in entries:
        raise ValueError(f'no image has the id {image!r}')
    if category not in diseases:
        raise ValueError(f'no category has the id {category!r}')
    ignore = _flag(item, 'iscrowd', False) and not is_cvat_mask(item)
    return item, entries[image], TrueBox(diseases[category].name, box_of(item), ignore)
