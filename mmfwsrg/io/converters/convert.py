"""An annotation tool's COCO export, with a table of reports, to a dataset folder."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from mmfwsrg.errors import UserError, some
from mmfwsrg.io.folder import split_classes
from mmfwsrg.io.labels.coco import Annotations, Entry, merge_diseases, read_annotations
from mmfwsrg.io.ledger import Ledger
from mmfwsrg.io.limits import check_report
from mmfwsrg.io.sources import SourceFiles
from mmfwsrg.io.tables import read_table
from mmfwsrg.io.values import as_split, as_text
from mmfwsrg.structures import Case, ClassSplit, Dataset, Disease
from mmfwsrg.text.mentions import MentionMatcher
from mmfwsrg.text.reading.statuses import Status

from .frames import DrawnOn, gather_cases
from .naming import UPLOAD_PREFIX, loose, name_cases
from .output import check_free, write_dataset


def convert_coco(
    boxes: Path | Sequence[Path],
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
    source, ledger = SourceFiles(images), Ledger()
    annotations = _read_exports([boxes] if isinstance(boxes, Path) else boxes, source)
    entries, described = annotations.entries, annotations.cases
    from_label_studio = 'Label Studio' in annotations.info
    table = read_reports(reports, ledger) if reports else {}
    name_cases(entries, table, from_label_studio)
    if reports:
        rows = _match(table, {str(entry.case_id) for entry in entries}, reports, ledger)
        described |= {id_: _filled(row, described.get(id_, row)) for id_, row in rows.items()}
    for entry in entries:
        entry.annotated &= bool(entry.boxes) or not partly_boxed
    # Label Studio shows an image upright, but states its size as stored.
    drawn_on = drawn_on or ('upright' if from_label_studio else None)
    cases = gather_cases(entries, described, source, ledger, drawn_on)
    cases = _without_false_normals(cases, annotations.diseases, ledger)
    time_series |= annotations.time_series
    dataset = Dataset(source.root, annotations.diseases, tuple(cases), time_series=time_series)
    is_support = not (novel or val or reports or any(case.report for case in cases))
    splits = {} if is_support else {'classes.json': _classes(dataset, novel, val, ledger)}
    return write_dataset(out, dataset, entries, splits, ledger)


def _read_exports(paths: Sequence[Path], source: SourceFiles) -> Annotations:
    """As one export, with each image's path under the source."""
    exports = [read_annotations(path) for path in paths]
    for path, export in zip(paths, exports):
        _locate(export.entries, source, 'Label Studio' in export.info, path.resolve().parent)
    cases: dict[str, Case] = {}
    for id_, case in (pair for export in exports for pair in export.cases.items()):
        if cases.setdefault(id_, case) != case:
            raise UserError(f'Two of the files describe the case {id_} differently. Keep one.')
    return Annotations(
        merge_diseases(disease for export in exports for disease in export.diseases),
        [entry for export in exports for entry in export.entries],
        cases,
        ' '.join(export.info for export in exports),
        any(export.time_series for export in exports),
    )


def _without_false_normals(
    cases: Sequence[Case], diseases: Sequence[Disease], ledger: Ledger
) -> list[Case]:
    """Where a report states a disease that has no box, a frame without boxes may well show it."""
    matcher, kept = MentionMatcher(diseases), []
    for case in cases:
        stated = {name for name, x in matcher.statuses(case.report).items() if x is Status.PRESENT}
        if stated - {box.disease for frame in case.frames for box in frame.boxes}:
            ledger.add(
                'Cases that state a disease with no box, whose empty frames are not normal', case.id
            )
            frames = (replace(x, annotated=x.annotated and bool(x.boxes)) for x in case.frames)
            case = replace(case, frames=tuple(frames))
        kept.append(case)
    return kept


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


def _locate(
    entries: Sequence[Entry], source: SourceFiles, from_label_studio: bool, folder: Path
) -> None:
    """An image beside its export, in `folder`, comes before its namesakes elsewhere."""
    listed_as: dict[str, str] = {}
    present = set(source.names)
    beside = folder.relative_to(source.root) if folder.is_relative_to(source.root) else Path()
    for entry in entries:
        listed = entry.file_name
        plain = unquote(listed.rpartition('?d=')[2])
        spellings = [listed, plain, *[UPLOAD_PREFIX.sub('', plain)] * from_label_studio]
        if (nearest := (beside / listed).as_posix()) not in present:
            nearest = next(filter(None, map(source.find, spellings)), listed)
        entry.file_name = nearest
        if listed_as.setdefault(entry.file_name, listed) != listed:
            raise UserError(
                f'{listed} and {listed_as[entry.file_name]} would both be the file '
                f'{source.root / entry.file_name}. Give --images the folder that holds both.'
            )


def _match(table: Mapping[str, Case], ids: set[str], path: Path, ledger: Ledger) -> dict[str, Case]:
    near = defaultdict(list)
    for id_ in sorted(ids.difference(table)):
        near[loose(id_)].append(id_)
    matched: dict[str, Case] = {}
    for written, case in table.items():
        id_, *others = near.get(loose(written), [written]) if written not in ids else [written]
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
