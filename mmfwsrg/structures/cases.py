"""What a dataset folder holds."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Box = tuple[float, float, float, float]
"""x1, y1, x2, y2 in the pixels of the upright, full-size frame."""


@dataclass(frozen=True, slots=True)
class Disease:
    name: str
    aliases: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class TrueBox:
    disease: str
    bbox: Box
    ignore: bool = False
    origin: str | None = field(default=None, compare=False, repr=False)
    """As a lesion's, for a box that the workbench exports."""


@dataclass(frozen=True, slots=True)
class Frame:
    """One picture. `name` is unique in its dataset, or in its case where there is no dataset."""

    name: str
    path: Path
    width: int
    height: int
    page: int = 0
    """Its place in a file that holds several frames."""
    annotated: bool = True
    """False where the frame may show lesions that nobody boxed."""
    boxes: tuple[TrueBox, ...] = ()
    spacing: tuple[float, float] | None = None
    """The width and height of a pixel in mm, if the file states them."""
    laterality: str | None = None
    """left or right, if the file states it."""
    time: float | None = None
    """In seconds after its case's first frame, if the files state it."""
    rejected: tuple[Box, ...] = ()
    """For teaching: where a person rejected the disease. These show its absence even in a frame
    that is not annotated."""
    picture: Any = field(default=None, compare=False, repr=False)
    """The pixels of a frame that was given in memory. Its `path` then names no file."""
    companions: tuple['Frame', ...] = field(default=(), compare=False, repr=False)
    """Its case's frames. Where a file gives no black and white, they share one scale."""

    @property
    def diseases(self) -> frozenset[str]:
        return frozenset(box.disease for box in self.boxes if not box.ignore)

    @property
    def file_name(self) -> str:
        """Its name without the page."""
        return self.name if self.name.endswith(self.path.name) else self.name.rpartition('#')[0]

    def to_json(self) -> dict[str, Any]:
        return {
            'name': self.name,
            'file': self.file_name,
            'page': self.page,
            'width': self.width,
            'height': self.height,
            'spacing': self.spacing and list(self.spacing),
            'laterality': self.laterality,
            'time': self.time,
        }


@dataclass(frozen=True, slots=True)
class Case:
    id: str
    frames: tuple[Frame, ...]
    report: str = ''
    patient_id: str | None = None
    split: str | None = None
    source: str | None = None
    """The path that it was read from, as it was given."""
    skipped: tuple[tuple[str, str], ...] = ()
    """The files there that were not read, each with the reason."""
    study: str | None = None
    """A one-way digest of its DICOM study and patient."""

    @property
    def patient(self) -> str:
        return self.patient_id or self.id

    @property
    def diseases(self) -> frozenset[str]:
        return frozenset(disease for frame in self.frames for disease in frame.diseases)


@dataclass(frozen=True, slots=True)
class ClassSplit:
    seen: tuple[str, ...]
    val: tuple[str, ...] = ()
    novel: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Dataset:
    root: Path
    diseases: tuple[Disease, ...]
    cases: tuple[Case, ...]
    notes: tuple[str, ...] = ()
    """What was repaired or dropped on reading, with counts."""
    time_series: bool = False
    """Whether a case's frames follow each other in time. Otherwise they are views."""
