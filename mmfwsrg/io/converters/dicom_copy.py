"""Copies a DICOM file into a dataset, which may travel, without the tags that name its patient."""

from pathlib import Path

from pydicom import Dataset
from pydicom.datadict import keyword_for_tag
from pydicom.dataelem import DataElement
from pydicom.dataset import FileMetaDataset
from pydicom.uid import generate_uid

from mmfwsrg.text.tokenizer import word_set

from ..images.dicom import read_tags
from ..images.dicom_tags import patient_of
from ..images.reader import blaming

PICTURE_GROUPS = (0x0028, 0x5200, 0x7FE0)
"""The description of the pixels, that of each frame, and the pixels."""
KEPT = word_set(
    """SOPClassUID Modality SeriesNumber InstanceNumber Laterality ImageLaterality
    AcquisitionDateTime AcquisitionDate AcquisitionTime ContentDate ContentTime SeriesDate StudyDate
    FrameTime FrameTimeVector ImagerPixelSpacing SequenceOfUltrasoundRegions PresentationLUTShape"""
)
NAMING = ('PN', 'LO', 'SH', 'LT', 'ST', 'UT', 'UC', 'UI')
"""The kinds of value that can hold a name or an identifier."""


def copy_dicom(source: Path, target: Path) -> None:
    """It keeps what reading needs, and the pixels as they are stored."""
    with blaming(source):
        tags, copy = read_tags(source, with_pixels=True), Dataset()
        for tag in tags.keys():  # noqa: SIM118  # Iterating over it would parse every value.
            if tag.group in PICTURE_GROUPS or keyword_for_tag(tag) in KEPT:
                copy.add(tags[tag])
        copy.walk(_drop_if_naming)
    # One-way stand-ins keep the files of a study together, and those of two patients apart.
    if study := tags.get('StudyInstanceUID') or patient_of(tags):
        copy.StudyInstanceUID = generate_uid(entropy_srcs=[ascii((study, patient_of(tags)))])
    copy.file_meta, copy.preamble = FileMetaDataset(), bytes(128)
    copy.file_meta.TransferSyntaxUID = tags.file_meta.TransferSyntaxUID
    copy.save_as(target)


def _drop_if_naming(holder: Dataset, element: DataElement) -> None:
    if element.is_private or (element.VR in NAMING and element.keyword != 'SOPClassUID'):
        del holder[element.tag]
