"""A case's report as a DICOM measurement report (TID 1500), for its study's archive."""

from collections.abc import Iterator, Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from highdicom import sr
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import generate_uid

from mmfwsrg import __version__
from mmfwsrg.errors import UserError, some
from mmfwsrg.files import atomic_write
from mmfwsrg.structures import CaseReport, Frame, Lesion
from mmfwsrg.structures.reports import ORIGINS

from ..images.dicom import read_tags
from ..images.reader import is_dicom

NAME = 'mmfwsrg'
SCHEME = '99MMFWSRG'
"""A private coding scheme: a disease is known here only by its name."""
CAVEAT = 'Written by an algorithm and not verified. For research, not for diagnosis or treatment.'
IDENTIFIERS = ('StudyInstanceUID', 'SeriesInstanceUID', 'SOPClassUID', 'SOPInstanceUID')
MAY_BE_EMPTY = (
    *('PatientID', 'PatientName', 'PatientBirthDate', 'PatientSex', 'AccessionNumber'),
    *('StudyID', 'StudyDate', 'StudyTime'),
)
SIDES = {'left': codes.SCT.Left, 'right': codes.SCT.Right}
FOUND_BY_THE_MODEL = ('model', 'accepted')
SERIES_NUMBER = 9001
"""Viewers sort by it, so the report comes after the images."""


def export_dicom_sr(path: Path, report: CaseReport) -> None:
    sources = _sources(report.frames)
    device = sr.DeviceObserverIdentifyingAttributes(
        generate_uid(entropy_srcs=[NAME, __version__]),
        name=NAME,
        model_name=f'{NAME} {__version__}',
    )
    content = sr.MeasurementReport(
        sr.ObservationContext(observer_device_context=sr.ObserverContext(codes.DCM.Device, device)),
        procedure_reported=Code('363679005', 'SCT', 'Imaging procedure'),
        imaging_measurements=[*_lesion_groups(report, sources), _text_group(report, sources)],
    )
    try:
        document = sr.ComprehensiveSR(
            list({tags.SOPInstanceUID: tags for tags in sources.values()}.values()),
            content[0],
            series_instance_uid=generate_uid(),
            series_number=SERIES_NUMBER,
            sop_instance_uid=generate_uid(),
            instance_number=1,
            manufacturer=NAME,
            is_verified=False,
            software_versions=__version__,
            series_description='Unverified algorithm report, research only',
            specific_character_set='ISO_IR 192',
        )
    except (AttributeError, TypeError, ValueError) as error:
        raise UserError(f'The DICOM header of the study is not valid: {error}') from error
    with atomic_write(path) as file:
        document.save_as(file)  # type: ignore[arg-type]


def _sources(frames: Sequence[Frame]) -> dict[Path, Dataset]:
    sources = {}
    for path in dict.fromkeys(frame.path for frame in frames):
        if not is_dicom(path):
            raise UserError(f'A DICOM report cites its frames, but {path} is not DICOM.')
        sources[path] = tags = read_tags(path)
        if lacking := [keyword for keyword in IDENTIFIERS if not tags.get(keyword)]:
            raise UserError(
                f'A DICOM report cites its frames, but {path} lacks {some(lacking)}. Give the '
                'files as the archive exports them.'
            )
        for keyword in MAY_BE_EMPTY:
            setattr(tags, keyword, tags.get(keyword))
    return sources


def _lesion_groups(report: CaseReport, sources: Mapping[Path, Dataset]) -> Iterator[Any]:
    frames, lesions = {x.name: x for x in report.frames}, {x.id: x for x in report.lesions}
    for number, finding in enumerate(report.findings, 1):
        for part, lesion in enumerate(map(lesions.__getitem__, finding.lesions), 1):
            frame = frames[lesion.frame]
            side, is_found = SIDES.get(frame.laterality or ''), lesion.origin in FOUND_BY_THE_MODEL
            origin = Code(lesion.origin.upper(), SCHEME, ORIGINS[lesion.origin])
            facts = [(Code('ORIGIN', SCHEME, 'Origin of the box'), origin)]
            facts += [(codes.SCT.Laterality, side)] if side else []
            yield sr.PlanarROIMeasurementsAndQualitativeEvaluations(
                sr.TrackingIdentifier(generate_uid(), f'Finding {number}, box {part}'),
                referenced_region=_region(lesion, frame, sources[frame.path]),
                finding_type=_disease_code(lesion.disease),
                algorithm_id=sr.AlgorithmIdentification(NAME, __version__) if is_found else None,
                measurements=list(_measurements(lesion, frame)),
                qualitative_evaluations=[sr.QualitativeEvaluation(*fact) for fact in facts[::-1]],
            )


def _region(lesion: Lesion, frame: Frame, tags: Dataset) -> sr.ImageRegion:
    """On the file's own grid, whose pixels may not be square."""
    x1, y1, x2, y2 = lesion.bbox
    outline = np.array([[x1, y1], [x2, y1], [x2, y2], [x1, y2], [x1, y1]])
    pages = [frame.page + 1] if int(tags.get('NumberOfFrames') or 1) > 1 else None
    return sr.ImageRegion(
        sr.GraphicTypeValues.POLYLINE,
        outline * [tags.Columns / frame.width, tags.Rows / frame.height],
        sr.SourceImageForRegion(tags.SOPClassUID, tags.SOPInstanceUID, pages),
    )


def _measurements(lesion: Lesion, frame: Frame) -> Iterator[sr.Measurement]:
    size = lesion.size_in(frame)
    unit = codes.UCUM.Millimeter if size.unit == 'mm' else Code('{pixels}', 'UCUM', 'pixels')
    yield sr.Measurement(codes.SCT.LongAxis, size.long, unit)
    yield sr.Measurement(codes.SCT.ShortAxis, size.short, unit)
    if lesion.origin != 'drawn':
        score = Code('SCORE', SCHEME, 'Detection score')
        yield sr.Measurement(score, lesion.score, codes.UCUM.NoUnits)


def _disease_code(name: str) -> Code:
    """A code's meaning has at most 64 bytes, and no backslash. The text has the name in full."""
    meaning = name.replace('\\', '/').encode()[:64].decode(errors='ignore')
    return Code(sha256(name.encode()).hexdigest()[:16].upper(), SCHEME, meaning)


def _text_group(report: CaseReport, sources: Mapping[Path, Dataset]) -> Any:
    """It cites every frame that was read, and is there even if nothing was found."""
    images = {tags.SOPInstanceUID: tags.SOPClassUID for tags in sources.values()}
    group = sr.MeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(generate_uid(), 'Report'),
        algorithm_id=sr.AlgorithmIdentification(NAME, __version__),
        source_images=[
            sr.SourceImageForMeasurementGroup(kind, uid) for uid, kind in images.items()
        ],
    )
    edited = [f'A person wrote: "{x.text}"' for x in report.sentences if x.basis == 'edited']
    comment = ' '.join([report.note or '', CAVEAT, *edited])
    texts = {codes.DCM.Finding: report.report, codes.DCM.Comment: comment}
    for name, text in texts.items():
        if text := text.strip():
            group[0].ContentSequence.append(sr.TextContentItem(name, text, 'CONTAINS'))
    return group
