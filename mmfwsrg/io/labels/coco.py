"""Reads a COCO file, ours or an annotation tool's, without looking at any image."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from mmfwsrg.errors import UserError, some
from mmfwsrg.files import read_json
from mmfwsrg.structures import Case, Disease, TrueBox

from ..conversion_log import ConversionLog
from ..limits import check_pixels, check_report
from ..sources import SourceFiles
from ..values import as_number, as_split, as_text
from .annotations import Annotations, Entry, merge_diseases
from .shapes import Item, box_of, is_cvat_mask, wrong_convention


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
    from_label_studio, sized = 'Label Studio' in str(coco.get('info')), []
    for item, entry, box in _parse(path, coco, 'annotations', lambda x: _box(x, entries, diseases)):
        entry.boxes.append(box)
        sized.append((item, entry.size))
        if from_label_studio and not item.get('segmentation'):
            entry.rectangles.add(box)
    if convention := wrong_convention(sized):
        raise UserError(
            f'The boxes in {path} seem to be {convention}. COCO wants [x, y, width, height] in '
            'pixels, so convert them or export them again.'
        )
    if (frames := str(coco.get('frames') or 'views').strip().lower()) not in ('time', 'views'):
        raise UserError(f'{path}: frames must be "time" or "views", not {frames!r:.60}.')
    merged = merge_diseases(diseases.values())
    return Annotations(merged, list(entries.values()), cases, from_label_studio, frames == 'time')


def read_coco(
    paths: Sequence[Path], source: SourceFiles, given: Sequence[str], log: ConversionLog
) -> Annotations:
    """Several exports as one, with each image's path under the source."""
    exports = [read_annotations(path) for path in paths]
    for path, export in zip(paths, exports):
        _locate(export, source, path.resolve().parent)
    cases: dict[str, Case] = {}
    for id_, case in (pair for export in exports for pair in export.cases.items()):
        if cases.setdefault(id_, case) != case:
            raise UserError(f'Two of the files describe the case {id_} differently. Keep one.')
    return Annotations(
        merge_diseases(disease for export in exports for disease in export.diseases),
        [entry for export in exports for entry in export.entries],
        cases,
        any(export.from_label_studio for export in exports),
        any(export.time_series for export in exports),
    )


def _locate(export: Annotations, source: SourceFiles, folder: Path) -> None:
    """An image beside its export, in `folder`, comes before its namesakes elsewhere."""
    listed_as: dict[str, str] = {}
    beside = folder.relative_to(source.root) if folder.is_relative_to(source.root) else Path()
    for entry in export.entries:
        listed = entry.file_name
        if (nearest := (beside / listed).as_posix()) not in source.present:
            nearest = source.find_exported(listed, export.from_label_studio) or listed
        entry.file_name = nearest
        if listed_as.setdefault(entry.file_name, listed) != listed:
            raise UserError(
                f'{listed} and {listed_as[entry.file_name]} would both be the file '
                f'{source.root / entry.file_name}. Give --images the folder that holds both.'
            )


def _parse[Parsed](
    path: Path, coco: Item, key: str, parse: Callable[[Item], Parsed]
) -> Iterator[Parsed]:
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


def _by_id[Parsed](
    path: Path, coco: Item, key: str, parse: Callable[[Item], Parsed]
) -> dict[str, Parsed]:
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
    box = TrueBox(diseases[category].name, box_of(item), ignore)
    # CVAT moves a score that it imported into the attributes.
    for holder in (item.get('attributes'), item):
        if isinstance(holder, dict) and isinstance(holder.get('score'), int | float):
            entries[image].scores[box] = holder['score']
    return item, entries[image], box
