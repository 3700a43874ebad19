"""FFA-IR as downloaded to a dataset folder. The layout is that of public code for version 1.0.0."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmfwsrg.errors import UserError, some
from mmfwsrg.files import read_json
from mmfwsrg.structures import Case, Dataset, TrueBox

from ..conversion_log import ConversionLog
from ..folder import case_of
from ..labels.annotations import Entry
from ..labels.shapes import corners
from ..limits import check_report
from ..sources import SourceFiles
from ..values import SPLITS, as_number, as_text
from .ffair_classes import as_code, group_codes, name_codes
from .frames import gather_cases
from .output import check_free, write_dataset

REPORTS_SHAPE = '{"train"|"val"|"test": {case: {"Image_path": [paths], "En_Report": text}}}'
BOXES_SHAPE = '{image path: [[class, x1, y1, x2, y2], ...]}'


def convert_ffair(
    raw: Path,
    out: Path,
    *,
    names: Path | None = None,
    novel: Sequence[str] = (),
    val: Sequence[str] = (),
    link: bool = False,
) -> Dataset:
    check_free(out)
    source, log = SourceFiles(raw), ConversionLog()
    described, entries = _read_reports(_required(source, 'ffair_annotation.json'), source, log)
    _add_boxes(_required(source, 'lesion_info.json'), entries, source, log)
    if names is None and (found := source.find('lesion_dict.json')):
        names = source.root / found
    template = out.resolve().with_name(f'{out.resolve().name}_names.csv')
    diseases = name_codes(entries, names, template, log)
    boxed = {(entry.case_id, box.disease) for entry in entries for box in entry.boxes}
    splits = group_codes(diseases, Counter(code for _, code in boxed), novel, val)
    for entry in entries:
        entry.boxes = [replace(box, disease=diseases[box.disease].name) for box in entry.boxes]
        # Only some frames of a case were boxed, so a frame without boxes is not known to be normal.
        entry.annotated = bool(entry.boxes)
    cases = gather_cases(entries, described, source, log)
    dataset = Dataset(source.root, tuple(diseases.values()), tuple(cases), time_series=True)
    return write_dataset(out, dataset, entries, splits, log, link)


def _required(source: SourceFiles, name: str) -> Path:
    if found := source.find(name):
        return source.root / found
    top = some((name.partition('/')[0] for name in source.names), shown=10)
    raise UserError(f'{source.root} has no {name}; it holds {top}. Give the whole FFA-IR download.')


def _mismatch(path: Path, shape: str, found: Any) -> UserError:
    return UserError(
        f'{path} should look like {shape}, but it holds {found!r:.300}. The converter follows '
        'the layout of FFA-IR 1.0.0: reshape the file to that, or use `mmfwsrg convert coco`.'
    )


def _items(path: Path, shape: str, value: Any) -> Iterator[tuple[str, Any]]:
    if not isinstance(value, dict):
        raise _mismatch(path, shape, value)
    yield from value.items()


def _locate(listed: str, source: SourceFiles) -> str:
    """Whatever comes before `case_<n>/<m>.jpeg` differs between copies of the dataset."""
    ending = '/'.join(listed.strip().replace('\\', '/').split('/')[-2:])
    return source.find(ending) or ending


def _records(path: Path) -> Iterator[tuple[Case, list[str]]]:
    for split, cases in _items(path, REPORTS_SHAPE, read_json(path)):
        if split.lower() not in SPLITS:
            raise _mismatch(path, REPORTS_SHAPE, {split: cases})
        for id_, record in _items(path, REPORTS_SHAPE, cases):
            fields = dict(_items(path, REPORTS_SHAPE, record))
            paths, report = fields.get('Image_path'), fields.get('En_Report')
            paths = [paths] if isinstance(paths, str) else paths
            has_paths = isinstance(paths, list) and all(isinstance(p, str) for p in paths)
            # A missing report that went through pandas is the number NaN.
            if not has_paths or isinstance(report, list | dict):
                raise _mismatch(path, REPORTS_SHAPE, {id_: record})
            report = report.strip() if isinstance(report, str) else ''
            check_report(report, id_)
            yield Case(as_text(id_), (), report, split=SPLITS[split.lower()]), paths or []


def _read_reports(
    path: Path, source: SourceFiles, log: ConversionLog
) -> tuple[dict[str, Case], list[Entry]]:
    cases: dict[str, Case] = {}
    entries = []
    for case, paths in _records(path):
        if earlier := cases.get(case.id):
            log.add('Cases in two splits, kept in the more held-out one', case.id)
            case = max(earlier, case, key=lambda c: (c.split != 'train', c.split == 'test'))
        cases[case.id] = case
        entries += [Entry(_locate(listed, source), case_id=case.id) for listed in paths]
    if not any(case.report for case in cases.values()):
        raise _mismatch(path, REPORTS_SHAPE, read_json(path))
    return cases, entries


def _add_boxes(path: Path, entries: list[Entry], source: SourceFiles, log: ConversionLog) -> None:
    frames = {entry.file_name: entry for entry in entries}
    owners = {_folder(entry.file_name): entry.case_id for entry in entries}
    for listed, rows in _items(path, BOXES_SHAPE, read_json(path)):
        try:
            boxes = [_box(row) for row in rows or []]
        except (TypeError, ValueError, OverflowError):
            raise _mismatch(path, BOXES_SHAPE, {listed: rows}) from None
        name = _locate(listed, source)
        if boxes and name not in frames:
            log.add('Boxed frames that ffair_annotation.json does not list, added', name)
            frames[name] = Entry(name, case_id=owners.get(_folder(name), _folder(name)))
            entries.append(frames[name])
        if boxes:
            frames[name].boxes += boxes
    if not any(entry.boxes for entry in entries):
        raise _mismatch(path, BOXES_SHAPE, 'no box')


def _folder(file_name: str) -> str:
    return case_of(file_name).rpartition('/')[2]


def _box(row: Any) -> TrueBox:
    if not isinstance(row, list):
        raise TypeError
    code, *numbers = row
    return TrueBox(as_code(code), corners(*map(as_number, numbers)))
