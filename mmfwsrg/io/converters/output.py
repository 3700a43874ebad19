"""Writes a dataset folder whole or not at all."""

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from mmfwsrg.errors import UserError
from mmfwsrg.files import write_json
from mmfwsrg.progress import progress
from mmfwsrg.structures import Case, ClassSplit, Dataset, Frame, TrueBox

from ..conversion_log import ConversionLog
from ..images.reader import is_dicom
from ..labels.annotations import Entry
from ..sources import RECORD


def check_free(out: Path) -> None:
    if out.exists() and not (out.is_dir() and not any(out.iterdir())):
        raise UserError(f'{out} already exists and is not empty. Choose another --out or move it.')


def write_dataset(
    out: Path,
    dataset: Dataset,
    entries: Sequence[Entry],
    splits: Mapping[str, ClassSplit],
    log: ConversionLog,
    link: bool,
) -> Dataset:
    """`dataset.root` holds the source images, and `entries` is what the source listed."""
    if not dataset.cases:
        raise UserError(f'No image in {dataset.root} could be read. {" ".join(log.notes())}')
    dataset = replace(dataset, cases=_guard(dataset.cases, entries, splits, log))
    for case in dataset.cases if splits else ():
        if not case.report:
            log.add('Cases without a report, which can only be support', case.id)
    out = out.resolve()
    partial = out.with_name(f'.{out.name}.{os.getpid()}.partial')
    try:
        _place_images(partial / 'images', dataset, link)
        write_json(partial / 'annotations.json', _coco(dataset), indent=None)
        write_json(partial / RECORD, log.entries)
        for name, classes in splits.items():
            write_json(partial / name, asdict(classes))
        partial.replace(out)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    return replace(dataset, root=out, notes=log.notes())


def _guard(
    cases: Sequence[Case],
    entries: Sequence[Entry],
    splits: Mapping[str, ClassSplit],
    log: ConversionLog,
) -> tuple[Case, ...]:
    """A case that lost its only val or novel box still shows that disease, and must not train."""
    listed: dict[str | None, set[str]] = {}
    for entry in entries:
        listed.setdefault(entry.case_id, set()).update(box.disease for box in entry.boxes)
    groups = [{*classes.val, *classes.novel} for classes in splits.values()]

    def guarded(case: Case) -> Case:
        kept = {box.disease for frame in case.frames for box in frame.boxes}
        if not any(listed[case.id] & group and not kept & group for group in groups):
            return case
        log.add('Cases marked unannotated for losing their only val or novel box', case.id)
        return replace(case, frames=tuple(replace(f, annotated=False) for f in case.frames))

    return tuple(map(guarded, cases))


def _place_images(folder: Path, dataset: Dataset, link: bool) -> None:
    files = {frame.file_name: frame.path for case in dataset.cases for frame in case.frames}
    for parent in {os.path.dirname(name) for name in files}:
        (folder / parent).mkdir(parents=True, exist_ok=True)
    for name, path in progress(files.items(), 'Copying images'):
        if link:  # One for each file, so that deleting the dataset cannot reach the source.
            os.symlink(path, folder / name)
        elif is_dicom(path):
            from .dicom_copy import copy_dicom

            copy_dicom(path, folder / name)
        else:
            shutil.copyfile(path, folder / name)


def _coco(dataset: Dataset) -> dict[str, Any]:
    category = {disease.name: i for i, disease in enumerate(dataset.diseases, 1)}
    images: list[dict[str, Any]] = []
    boxes: list[dict[str, Any]] = []
    for case in dataset.cases:
        for index, frame in enumerate(case.frames):
            image_id = len(images) + 1
            images.append({'id': image_id, 'case_id': case.id, **_image(frame, index)})
            for box in frame.boxes:
                ids = {'image_id': image_id, 'category_id': category[box.disease]}
                boxes.append({'id': len(boxes) + 1, **ids, **_annotation(box)})
    return {
        'info': {'format': 1},
        **({'frames': 'time'} if dataset.time_series else {}),
        'licenses': [],
        'categories': [{'id': category[d.name], **asdict(d)} for d in dataset.diseases],
        'cases': [_case(case) for case in dataset.cases],
        'images': images,
        'annotations': boxes,
    }


def _case(case: Case) -> dict[str, Any]:
    optional = {key: value for key in ('patient_id', 'split') if (value := getattr(case, key))}
    return {'id': case.id, 'report': case.report, **optional}


def _image(frame: Frame, index: int) -> dict[str, Any]:
    file_name = frame.file_name
    return {
        'file_name': file_name,
        'width': frame.width,
        'height': frame.height,
        'frame_index': index,
        'annotated': frame.annotated,
        **({} if file_name == frame.name else {'page': frame.page}),
    }


def _annotation(box: TrueBox) -> dict[str, Any]:
    x1, y1, x2, y2 = box.bbox
    width, height = round(x2 - x1, 3), round(y2 - y1, 3)
    place = {'bbox': [x1, y1, width, height], 'area': width * height, 'iscrowd': int(box.ignore)}
    return place | ({'origin': box.origin} if box.origin else {})
