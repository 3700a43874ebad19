"""A model whose lessons are separate things, which a program can keep, rename and drop."""

import hashlib
import io
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from mmfwsrg.datasets.loader import make_batch
from mmfwsrg.engine.checkpoint import Checkpoint
from mmfwsrg.engine.inference.prediction import find_lesions
from mmfwsrg.engine.teaching import teach_supports, with_teacher
from mmfwsrg.errors import UserError
from mmfwsrg.files import digest_of
from mmfwsrg.io.values import as_text
from mmfwsrg.models.lesions import Lesions
from mmfwsrg.structures import Case, CaseReport, Disease, Frame
from mmfwsrg.teaching import Assessment, ClosedFormTeacher, Support
from mmfwsrg.teaching.closed_form.disease import TaughtDisease
from mmfwsrg.teaching.closed_form.grids import USUAL_SIDE, useful_sides
from mmfwsrg.teaching.closed_form.sketches import estimate_peaks, make_sketch, sketch_type
from mmfwsrg.teaching.closed_form.teacher import with_names
from mmfwsrg.teaching.support import check_name, namesake

from ..inferencer import ReportInferencer
from ..report_folder import ReportFolder

LONGEST_NAME = 100


class InteractiveModel:
    """It never changes, so threads can share it. A lesson is the bytes of one taught disease."""

    def __init__(self, checkpoint: Path, device: str | None = None, force: bool = False) -> None:
        self.inferencer = ReportInferencer(checkpoint, device, force=force)
        if (threshold := self._checkpoint.model.threshold) is None:
            raise UserError(f'{checkpoint} has no detector, so it has no boxes to correct.')
        self.threshold, self.time_series = threshold, self._checkpoint.spec.time_series
        self.can_teach = isinstance(self._checkpoint.teacher, ClosedFormTeacher)
        self.fixed = self._checkpoint.teacher.network.diseases.names
        """The diseases that the detector has a row for, which no lesson can change."""
        self.fingerprint = digest_of(checkpoint)

    @property
    def _checkpoint(self) -> Checkpoint:
        return self.inferencer.checkpoint

    @property
    def _teacher(self) -> ClosedFormTeacher:
        if not isinstance(teacher := self._checkpoint.teacher, ClosedFormTeacher):
            raise UserError(
                "This checkpoint teaches by the paper's steps, which are not done here. Export the "
                'dataset, and give it to `mmfwsrg teach`.'
            )
        return teacher

    @property
    def taught(self) -> dict[str, int]:
        return self.inferencer.taught

    def disease_called(self, typed: str, others: Iterable[str]) -> str:
        """The known disease that a report would take the typed name for, or else a new name."""
        if len(name := as_text(typed)) > LONGEST_NAME:
            raise UserError(f"A disease's name has at most {LONGEST_NAME} characters.")
        known = {x.name: x for x in (*map(Disease, others), *self._checkpoint.model.diseases.known)}
        check_name(Disease(name), [])
        return name if name in known else namesake(name, list(known.values())) or name

    def detect(self, case: Case, pause: Callable[[], None] = lambda: None) -> Lesions:
        """`pause` is called between frames, in the slowest part. It may wait or raise."""
        teacher = self._checkpoint.teacher
        if isinstance(teacher, ClosedFormTeacher):
            teacher = replace(teacher, before_frame=pause)
        batch = make_batch([case], self.inferencer.frames, stream=True)
        found = teacher.network.detect(batch)
        return find_lesions(teacher, batch, found, self._checkpoint.reporter())[0]

    def write(self, case: Case, lesions: Lesions) -> CaseReport:
        """A disease that the model does not know is written as a taught one is."""
        model = self._checkpoint.model
        unknown = sorted({x.disease for x in lesions}.difference(model.diseases.names))
        model = with_names(model, dict.fromkeys(map(Disease, unknown), 0))
        batch = make_batch([case], self.inferencer.frames, stream=True)
        return self._checkpoint.reporter(self.inferencer.force).write(model, batch, [lesions])[0]

    # Lessons

    def fit(self, name: str, cases: Sequence[Case]) -> bytes:
        """The cases hold only the frames to learn from, under names that no other case has."""
        if name in self.fixed:
            raise UserError(f'The model was trained on {name!r}, and teaching only adds diseases.')
        earlier = (x.disease for x in self._teacher.taught if x.disease.name == name)
        support = Support(next(earlier, Disease(name)), tuple(cases))
        if not support.boxed:
            raise UserError(f'Draw a box around a lesion of {name} first.')
        without = with_teacher(self._checkpoint, self._teacher.remove([name]), {})
        checkpoint, assessments = teach_supports(without, [support])
        return self._with(checkpoint).lesson(name, assessments[name])

    def lesson(self, name: str, assessment: Assessment | None = None) -> bytes:
        disease = self._taught(name)
        prints = self._checkpoint.spec.fingerprints.get('taught', {}).get(name)
        shown = (assessment or disease.assessment).to_json()
        return _pack({'disease': disease.to_plain(), 'fingerprints': prints, 'assessment': shown})

    def with_lessons(self, lessons: Mapping[str, bytes]) -> Self:
        """With these taught diseases and no others. Each gets the name that it has here."""
        if not (lessons or self.can_teach):
            return self
        taught, prints = [], dict[str, Any]()
        for name in sorted(lessons):
            disease = TaughtDisease.from_plain((stored := _unpack(lessons[name]))['disease'])
            is_renamed = disease.disease.name != name
            taught.append(replace(disease, disease=Disease(name)) if is_renamed else disease)
            prints |= {name: stored['fingerprints']} if stored['fingerprints'] else {}
        teacher = replace(self._teacher, taught=taught)
        return self._with(with_teacher(self._checkpoint, teacher, prints))

    @staticmethod
    def assessment_of(lesson: bytes) -> list[str]:
        """How it did on the examples that were left out in turn, as `teach` prints it."""
        return list(Assessment(**_unpack(lesson)['assessment']).lines())

    def _taught(self, name: str) -> TaughtDisease:
        return next(x for x in self._teacher.taught if x.disease.name == name)

    def _with(self, checkpoint: Checkpoint) -> Self:
        other = copy(self)
        other.inferencer = copy(self.inferencer)
        other.inferencer.checkpoint = checkpoint
        return other

    # Sketches

    def sketch(self, case: Case, pause: Callable[[], None]) -> np.ndarray:
        def cells(frame: Frame) -> torch.Tensor:
            pause()
            return self._teacher.features(frame, min(USUAL_SIDE, useful_sides([frame])[-1])).cells

        return make_sketch(map(cells, case.frames), len(case.frames))

    def sketch_type(self, name: str) -> np.dtype:
        return sketch_type(self._taught(name).rows.shape[1] - 1)

    def estimate(self, name: str, sketches: np.ndarray) -> list[float]:
        """About the best score that a taught disease gets in each sketch's case."""
        disease = self._taught(name)
        peaks = estimate_peaks(sketches, disease.rows[1]).clip(min=0)
        return [disease.score(peak, self.threshold) for peak in peaks.tolist()]

    # Exports

    def save(self, path: Path) -> None:
        self.inferencer.save(path)

    def report_folder(
        self, folder: Path, exports: Collection[str], colours: Mapping[str, str]
    ) -> ReportFolder:
        return ReportFolder(folder, self.inferencer, exports, colours)


def bare_checkpoint(folder: Path, encoder: str | None) -> Path:
    """One that knows no disease. It is kept in the folder, so that only its first use downloads."""
    path = folder / f'bare-{hashlib.sha256(ascii(encoder).encode()).hexdigest()[:8]}.pth'
    if not path.exists():
        ReportInferencer(device='cpu', encoder=encoder).save(path)
    return path


def _pack(content: Mapping[str, Any]) -> bytes:
    torch.save(content, buffer := io.BytesIO())
    return buffer.getvalue()


def _unpack(lesson: bytes) -> dict[str, Any]:
    return torch.load(io.BytesIO(lesson), map_location='cpu', weights_only=True)
