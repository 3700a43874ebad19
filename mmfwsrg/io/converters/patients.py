"""Which cases are one patient's, by their DICOM files."""

from collections.abc import Sequence
from dataclasses import replace

from mmfwsrg.errors import UserError
from mmfwsrg.structures import Case

from ..sources import SourceFiles


def with_dicom_patients(cases: Sequence[Case], source: SourceFiles) -> list[Case]:
    """A case without a patient id gets one from another case of its patient, or else a number."""
    patients = [_patient(case, source) for case in cases]
    ids = {x: case.patient_id for x, case in zip(patients, cases) if x and case.patient_id}
    for patient in filter(None, patients):
        ids.setdefault(patient, f'dicom-patient-{len(ids) + 1}')
    return [
        replace(case, patient_id=case.patient_id or ids[patient]) if patient else case
        for patient, case in zip(patients, cases)
    ]


def _patient(case: Case, source: SourceFiles) -> str | None:
    headers = ((source.header(frame.file_name), frame.name) for frame in case.frames)
    frames = {header.patient: name for header, name in headers if header and header.patient}
    if len(frames) > 1:
        first, second, *_ = frames.values()
        raise UserError(
            f'The case {case.id} would hold several patients: {first} and {second} are not of one. '
            'Give each its own folder, and its own case_id in the labels and the reports.'
        )
    return next(iter(frames), None)
