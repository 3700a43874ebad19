"""The dataset folder: `images/`, `annotations.json` and `classes.json`."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

from mmfwsrg.errors import UserError, some, suggest
from mmfwsrg.files import read_json
from mmfwsrg.structures import Case, ClassSplit, Dataset, Frame
from mmfwsrg.structures.boxes import iou

from .conversion_log import ConversionLog
from .images.headers import Header
from .images.reader import is_dicom, read_header
from .labels.annotations import Entry, tidy_boxes
from .labels.coco import read_annotations
from .limits import check_frames
from .ordering import natural_key, page_name, together
from .values import as_text

GROUPS = ('seen', 'val', 'novel')
SAME_LESION = 0.3
"""The IoU at which two readers' boxes mean one lesion."""


def load_dataset(root: Path) -> Dataset:
    """Validates the folder. Of pictures, it opens only those whose size the annotations omit."""
    root = Path(root)
    path = root / 'annotations.json'
    if not path.is_file():
        raise UserError(
            f'{root} is not a dataset folder: it has no annotations.json. '
            'Check the path, or make one with `mmfwsrg convert`.'
        )
    annotations, log = read_annotations(path), ConversionLog()
    grouped = group_entries(annotations.entries, log)
    files = _locate(root / 'images', (entry.file_name for entry in annotations.entries))
    cases, header = [], cache(_dicom_header)  # The pages of a file share its header.
    for id_ in dict.fromkeys([*annotations.cases, *grouped]):
        if id_ not in grouped:
            log.add('Cases dropped for having no frame', id_)
            continue
        located = [(entry, files[entry.file_name]) for entry in _in_order(grouped[id_])]
        frames = together([_frame(entry, file, header(file), log) for entry, file in located])
        cases.append(replace(annotations.cases.get(id_, Case(id_, ())), frames=frames))
    if not cases:
        raise UserError(f'{path} lists no image. Export the annotations again.')
    return Dataset(root, annotations.diseases, tuple(cases), log.notes(), annotations.time_series)


def load_classes(
    dataset: Dataset, classes: str | Path | Mapping[str, Any] = 'classes.json'
) -> ClassSplit:
    """Takes the name of a file in the dataset folder, a path, or the groups themselves."""
    names = [disease.name for disease in dataset.diseases]
    if isinstance(classes, Mapping):
        return split_classes(classes, names, 'data.classes')
    path = next((p for p in (dataset.root / classes, Path(classes)) if p.is_file()), None)
    if path is None:
        raise UserError(
            f'{dataset.root / classes} does not exist. Write it as {{"seen": [names], '
            f'"val": [names], "novel": [names]}}, from the classes {some(names)}.'
        )
    return split_classes(read_json(path), names, path)


def split_classes(groups: Any, names: Collection[str], source: object) -> ClassSplit:
    if not isinstance(groups, Mapping):
        raise UserError(f'{source} must map seen, val and novel to lists of class names.')
    for key in groups:
        # Other keys are ignored, but one that holds class names is a misspelt group.
        listed = groups[key] if isinstance(groups[key], list) else []
        if key not in GROUPS and not set(GROUPS) <= set(groups) and listed:
            raise UserError(f'{source} has the unknown group {key!r}. {suggest(key, GROUPS)}')
    home: dict[str, str] = {}
    for group in GROUPS:
        for name in _names(groups.get(group), group, source):
            if name not in names:
                raise UserError(f'{source}: {name!r} is not a class. {suggest(name, names)}')
            if home.setdefault(name, group) != group:
                raise UserError(
                    f'{source}: {name!r} is in both {home[name]} and {group}. Keep it in one.'
                )
    if 'seen' not in home.values():
        raise UserError(f'{source} leaves no seen class. Training needs at least one.')
    return ClassSplit(*(tuple(n for n in home if home[n] == group) for group in GROUPS))


def case_of(file_name: str) -> str:
    """A frame's case is its folder, or its stem where the images lie flat."""
    path = PurePosixPath(file_name)
    return as_text(str(path.parent) if path.parent.name else path.stem)


def group_entries(entries: Iterable[Entry], log: ConversionLog) -> dict[str, list[Entry]]:
    """The entries of each case, with those of one frame merged."""
    cases: dict[str, list[Entry]] = defaultdict(list)
    known: dict[tuple[str, int], Entry] = {}
    for entry in entries:
        entry.case_id = entry.case_id or case_of(entry.file_name)
        first = known.setdefault((entry.file_name, entry.page or 0), entry)
        if first is entry:
            cases[entry.case_id].append(entry)
        elif (first.case_id, first.size) == (entry.case_id, entry.size):
            _merge(first, entry, log)
        else:
            raise UserError(
                f'{entry.file_name} is listed twice, with different cases or sizes '
                f'({first.case_id}, {entry.case_id}). Keep one of the two.'
            )
    for id_, members in cases.items():
        check_frames(len(members), f'The case {id_}')
    return dict(cases)


def _merge(first: Entry, second: Entry, log: ConversionLog) -> None:
    """Label Studio lists a frame once for each reader. A lesion that both drew is one lesion."""
    unmatched = list(first.boxes)
    for box in second.boxes:
        alike = [x for x in unmatched if (x.disease, x.ignore) == (box.disease, box.ignore)]
        [overlaps] = iou([box.bbox], [x.bbox for x in alike])
        if (overlaps >= SAME_LESION).any():
            unmatched.remove(alike[overlaps.argmax()])
            log.add("Lesions drawn twice, of which the first reader's box is kept", first.file_name)
        else:
            first.boxes.append(box)
    first.rectangles |= second.rectangles
    log.add('Frames listed twice and merged', first.file_name)


def _is_inside(file_name: str) -> bool:
    """Whether the name stays within the folder that it is relative to."""
    return not file_name.startswith('/') and '..' not in file_name.split('/')


def _find_file(folder: Path, file_name: str) -> Path | None:
    # macOS stores an accent apart from its letter; annotation files usually have them joined.
    for name in (file_name, *(unicodedata.normalize(form, file_name) for form in ('NFC', 'NFD'))):
        if (path := folder / name).is_file():
            return path
    return None


def _names(listed: Any, group: str, source: object) -> list[str]:
    listed = [listed] if isinstance(listed, str) and listed else listed or []
    if not isinstance(listed, list | tuple) or any(isinstance(x, list | dict) for x in listed):
        raise UserError(f'{source}: {group} must be a list of class names, not {listed!r:.60}.')
    return [as_text(name) for name in listed]


def _locate(folder: Path, file_names: Iterable[str]) -> dict[str, Path]:
    files, missing = {}, []
    for name in file_names:
        if _is_inside(name) and (path := _find_file(folder, name)):
            files[name] = path
        else:
            missing.append(name)
    if missing:
        raise UserError(
            f'{folder} lacks {len(missing):,} of the listed images: {some(missing)}. Each '
            'file_name must be a path within that folder. If it holds links, put the source '
            'images back where they were; otherwise run `mmfwsrg convert` again.'
        )
    return files


def _in_order(entries: list[Entry]) -> list[Entry]:
    entries = sorted(entries, key=lambda entry: (natural_key(entry.file_name), entry.page or 0))
    return sorted(entries, key=lambda entry: (entry.frame_index is None, entry.frame_index or 0))


def _dicom_header(path: Path) -> Header:
    """Only DICOM has a spacing, a side and a time: a picture's dots per inch are for printing."""
    with suppress(UserError):  # Reading its pixels names the fault.
        if is_dicom(path):
            return read_header(path)
    return Header({})


def _frame(entry: Entry, path: Path, stated: Header, log: ConversionLog) -> Frame:
    name, header = (
        page_name(entry.file_name, entry.page),
        stated if entry.size else read_header(path),
    )
    frame = header.frame(name, path, entry.page or 0, entry.size)
    boxes = tidy_boxes(entry.boxes, (frame.width, frame.height), name, log)
    return replace(frame, annotated=entry.is_annotated_with(boxes), boxes=boxes)
