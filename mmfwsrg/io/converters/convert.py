"""The one converter: labels of any format, with reports, to a dataset folder."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mmfwsrg.errors import UserError
from mmfwsrg.progress import progress
from mmfwsrg.structures import Case, ClassSplit, Dataset, Disease
from mmfwsrg.text.mentions import MentionMatcher
from mmfwsrg.text.reading.statuses import Status

from ..conversion_log import ConversionLog
from ..folder import split_classes
from ..labels.coco import read_coco
from ..labels.labelme import read_labelme
from ..labels.masks import read_masks
from ..labels.placing import DrawnOn
from ..labels.voc import read_voc
from ..labels.yolo import read_yolo
from ..sources import SourceFiles
from ..values import as_text
from .frames import gather_cases
from .naming import name_cases
from .output import check_free, write_dataset
from .patients import with_dicom_patients
from .reports import match_ids, read_reports

READERS = {
    'coco': read_coco,
    'yolo': read_yolo,
    'voc': read_voc,
    'labelme': read_labelme,
    'masks': read_masks,
}


def convert_labels(
    labels: Path | Sequence[Path],
    images: Path,
    out: Path,
    *,
    kind: str = 'coco',
    names: Sequence[str] = (),
    reports: Path | None = None,
    novel: Sequence[str] = (),
    val: Sequence[str] = (),
    drawn_on: DrawnOn = None,
    partly_boxed: bool = False,
    time_series: bool = False,
    link: bool = False,
) -> Dataset:
    check_free(out)
    source, log = SourceFiles(images), ConversionLog()
    paths = [labels] if isinstance(labels, Path) else labels
    annotations = READERS[kind](paths, source, names, log)
    entries, described = annotations.entries, annotations.cases
    if kind != 'coco' and not any(entry.boxes for entry in entries):
        raise UserError(f'{paths[0]} holds no {kind} label of a lesion. Check the format.')
    table = read_reports(reports, log) if reports else {}
    headers = {
        x.file_name: source.header(x.file_name) for x in progress(entries, 'Reading headers')
    }
    name_cases(entries, headers, table, annotations.from_label_studio)
    if reports:
        rows = match_ids(table, {str(entry.case_id) for entry in entries}, reports, log)
        described |= {id_: _filled(row, described.get(id_, row)) for id_, row in rows.items()}
    for entry in entries:
        entry.annotated &= bool(entry.boxes) or not partly_boxed
    # Label Studio shows an image upright, but states its size as stored.
    drawn_on = drawn_on or ('upright' if annotations.from_label_studio else None)
    cases = with_dicom_patients(gather_cases(entries, described, source, log, drawn_on), source)
    cases = _without_false_normals(cases, annotations.diseases, log)
    time_series |= annotations.time_series
    dataset = Dataset(source.root, annotations.diseases, tuple(cases), time_series=time_series)
    is_support = not (novel or val or reports or any(case.report for case in cases))
    splits = {} if is_support else {'classes.json': _classes(dataset, novel, val, log)}
    return write_dataset(out, dataset, entries, splits, log, link)


def _without_false_normals(
    cases: Sequence[Case], diseases: Sequence[Disease], log: ConversionLog
) -> list[Case]:
    """Where a report states a disease that has no box, a frame without boxes may well show it."""
    matcher, kept = MentionMatcher(diseases), []
    for case in cases:
        stated = {name for name, x in matcher.statuses(case.report).items() if x is Status.PRESENT}
        if stated - {box.disease for frame in case.frames for box in frame.boxes}:
            log.add(
                'Cases that state a disease with no box, whose empty frames are not normal', case.id
            )
            frames = (replace(x, annotated=x.annotated and bool(x.boxes)) for x in case.frames)
            case = replace(case, frames=tuple(frames))
        kept.append(case)
    return kept


def _filled(row: Case, exported: Case) -> Case:
    """A table of reports alone must not erase the patients and splits that the export states."""
    patient, split = row.patient_id or exported.patient_id, row.split or exported.split
    return replace(row, patient_id=patient, split=split)


def _classes(
    dataset: Dataset, novel: Sequence[str], val: Sequence[str], log: ConversionLog
) -> ClassSplit:
    names = [disease.name for disease in dataset.diseases]
    boxed = {disease for case in dataset.cases for disease in case.diseases}
    held_out = set(map(as_text, (*novel, *val)))
    rest = [name for name in names if name not in held_out]
    for name in (name for name in rest if name not in boxed):
        log.add('Classes put in no group for having no box', name)
    groups = {'seen': [name for name in rest if name in boxed], 'val': val, 'novel': novel}
    return split_classes(groups, names, 'The choice of --novel and --val')
