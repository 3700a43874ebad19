"""An annotation tool's COCO export, with a table of reports, to a dataset folder."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from mmfwsrg.errors import UserError, some
from mmfwsrg.structures import Case, ClassSplit, Dataset

from ..annotations import Entry, as_split, as_text, read_annotations
from ..folder import case_of, split_classes
from ..ledger import Ledger
from ..limits import check_report
from .frames import DrawnOn, gather_cases
from .output import check_free, write_dataset
from .sources import SourceFiles
from .tables import read_table

UPLOAD_PREFIX = re.compile(r'(?<![^/])[0-9a-f]{8}(-|__)(?=[^/]+$)')
"""What Label Studio puts before the name of an uploaded file."""


def convert_coco(
    boxes: Path,
    images: Path,
    out: Path,
    *,
    reports: Path | None = None,
    novel: Sequence[str] = (),
    val: Sequence[str] = (),
    drawn_on: DrawnOn = None,
    partly_boxed: bool = False,
    time_series: bool = False,
) -> Dataset:
    check_free(out)
    annotations, source, ledger = read_annotations(boxes), SourceFiles(images), Ledger()
    entries, described = annotations.entries, annotations.cases
    from_label_studio = 'Label Studio' in annotations.info
    _locate(entries, source, from_label_studio)
    table = read_reports(reports, ledger) if reports else {}
    _name_cases(entries, table, from_label_studio)
    if reports:
        rows = _match(table, {str(entry.case_id) for entry in entries}, reports, ledger)
        described |= {id_: _filled(row, described.get(id_, row)) for id_, row in rows.items()}
    for entry in entries:
        entry.annotated &= bool(entry.boxes) or not partly_boxed
    # Label Studio shows an image upright, and then scales its boxes to the size as stored.
    drawn_on = drawn_on or ('upright' if from_label_studio else None)
    cases = gather_cases(entries, described, source, ledger, drawn_on)
    time_series |= annotations.time_series
    dataset = Dataset(source.root, annotations.diseases, tuple(cases), time_series=time_series)
    is_support = not (novel or val or reports or any(case.report for case in cases))
    splits = {} if is_support else {'classes.json': _classes(dataset, novel, val, ledger)}
    return write_dataset(out, dataset, entries, splits, ledger)


def read_reports(path: Path, ledger: Ledger) -> dict[str, Case]:
    cases: dict[str, Case] = {}
    for where, row in read_table(path, ('case_id', 'report'), ('patient_id', 'split'), ledger):
        if not (id_ := as_text(row['case_id'])):
            ledger.add('Table rows dropped for having no case_id', where)
            continue
        check_report(row['report'], f'{id_} ({where})')
        try:
            split = as_split(row['split'])
        except ValueError as error:
            raise UserError(f'{where}: {error}. Correct it, or leave it empty.') from None
        case = Case(id_, (), row['report'], as_text(row['patient_id']) or None, split)
        if cases.setdefault(id_, case) != case:
            raise UserError(f'{where} is a second, different row for the case {id_}. Keep one.')
    if any(case.patient_id for case in cases.values()):
        for id_ in (case.id for case in cases.values() if not case.patient_id):
            ledger.add('Cases without a patient_id, each taken as a patient of its own', id_)
    return cases


def _locate(entries: Sequence[Entry], source: SourceFiles, from_label_studio: bool) -> None:
    listed_as: dict[str, str] = {}
    for entry in entries:
        listed = entry.file_name
        plain = unquote(listed.rpartition('?d=')[2])
        spellings = [listed, plain, *[UPLOAD_PREFIX.sub('', plain)] * from_label_studio]
        entry.file_name = next(filter(None, map(source.find, spellings)), listed)
        if listed_as.setdefault(entry.file_name, listed) != listed:
            raise UserError(
                f'{listed} and {listed_as[entry.file_name]} would both be the file '
                f'{source.root / entry.file_name}. Give --images the folder that holds both.'
            )


def _name_cases(entries: Sequence[Entry], table: Collection[str], from_label_studio: bool) -> None:
    """Of the ways in which a path can name its case, takes the one that fits the table best."""
    unnamed = [entry for entry in entries if not entry.case_id]
    names = [
        UPLOAD_PREFIX.sub('', e.file_name) if from_label_studio else e.file_name for e in unnamed
    ]
    rules: list[Callable[[str], str]] = [case_of]
    folders = set(map(case_of, names))
    if len({folder.rpartition('/')[2] for folder in folders}) == len(folders):
        rules.insert(0, lambda name: case_of(name).rpartition('/')[2])
    if len({PurePosixPath(name).stem for name in names}) == len(set(names)):
        rules.append(lambda name: as_text(PurePosixPath(name).stem))
    known = set(map(_loose, table))
    rule = max(rules, key=lambda rule: len(known & {_loose(rule(name)) for name in names}))
    for entry, name in zip(unnamed, names):
        entry.case_id = rule(name)


def _loose(id_: str) -> str:
    """What is left of an id after a spreadsheet has taken it for a number."""
    number = re.fullmatch(r'0*(\d+)(\.0+)?', id_)
    return number[1] if number else id_.casefold()


def _match(table: Mapping[str, Case], ids: set[str], path: Path, ledger: Ledger) -> dict[str, Case]:
    near = defaultdict(list)
    for id_ in sorted(ids.difference(table)):
        near[_loose(id_)].append(id_)
    matched: dict[str, Case] = {}
    for written, case in table.items():
        id_, *others = near.get(_loose(written), [written]) if written not in ids else [written]
        if others or id_ in matched:
            raise UserError(
                f'{path}: the id {written} is ambiguous beside {some([id_, *others])}. '
                'Format the column as text, and write each id as its folder or file has it.'
            )
        if id_ != written:
            ledger.add('Table ids matched despite leading zeros or capitals', f'{written} = {id_}')
        matched[id_] = replace(case, id=id_)
    if ids.isdisjoint(matched):
        raise UserError(
            f'No case_id in {path} ({some(table)}) is a case of the images ({some(sorted(ids))}). '
            "A case is named by its folder, or by its file's stem where the images lie flat."
        )
    return matched


def _filled(row: Case, exported: Case) -> Case:
    """A table of reports alone must not erase the patients and splits that the export states."""
    patient, split = row.patient_id or exported.patient_id, row.split or exported.split
    return replace(row, patient_id=patient, split=split)


def _classes(
    dataset: Dataset, novel: Sequence[str], val: Sequence[str], ledger: Ledger
) -> ClassSplit:
    names = [disease.name for disease in dataset.diseases]
    boxed = {disease for case in dataset.cases for disease in case.diseases}
    held_out = set(map(as_text, (*novel, *val)))
    rest = [name for name in names if name not in held_out]
    for name in (name for name in rest if name not in boxed):
        ledger.add('Classes put in no group for having no box', name)
    groups = {'seen': [name for name in rest if name in boxed], 'val': val, 'novel': novel}
    return split_classes(groups, names, 'The choice of --novel and --val')
