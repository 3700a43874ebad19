"""Reports for new cases, and new diseases, from a checkpoint alone."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from mmfwsrg.datasets.loader import in_batches, make_batch, prefetch
from mmfwsrg.engine.checkpoint import load_checkpoint
from mmfwsrg.engine.inference.prediction import find_lesions, predict
from mmfwsrg.engine.teaching import forget, teach
from mmfwsrg.engine.training.initial import untrained_checkpoint
from mmfwsrg.errors import UserError
from mmfwsrg.files import require_free
from mmfwsrg.io.cases import OnError, reporting_errors
from mmfwsrg.io.labels.given_boxes import GivenBoxes
from mmfwsrg.models.hardware import choose_device
from mmfwsrg.models.lesions import Lesions
from mmfwsrg.progress import say
from mmfwsrg.structures import Case, CaseReport
from mmfwsrg.structures.tensors import CaseBatch
from mmfwsrg.teaching import Assessment, ImprintingTeacher
from mmfwsrg.teaching.closed_form import Settings

from .info import describe_checkpoint
from .inputs import Location, as_paths, open_case, open_cases
from .lesions import read_lesions
from .results import Result, Results


class ReportInferencer:
    """`device` is the GPU if there is one. With `amp=False` all runs in float32.

    Without a checkpoint it knows no disease yet, and is taught on the frozen `encoder`. With
    `force` it also reports on frames that are unlike the training frames.
    """

    def __init__(
        self,
        checkpoint: Location | None = None,
        device: str | None = None,
        amp: bool | None = None,
        encoder: str | None = None,
        force: bool = False,
    ) -> None:
        if checkpoint is None:
            settings = Settings(encoder) if encoder else Settings()
            self.checkpoint = untrained_checkpoint(settings, choose_device(device))
        elif encoder:
            raise UserError('A checkpoint brings its own encoder. Give only one of the two.')
        else:
            self.checkpoint = load_checkpoint(Path(checkpoint), device)
        self.checkpoint.teacher.set_precision(amp)
        self.force = force
        self.frames = self.checkpoint.spec.frame_cache(keep=False)
        self.assessments: dict[str, Assessment] = {}
        """How each disease of the last `teach` did on left-out examples."""

    @property
    def diseases(self) -> list[str]:
        return list(self.checkpoint.model.diseases.names)

    @property
    def taught(self) -> dict[str, int]:
        """The number of examples of each disease that was taught after training."""
        return dict(self.checkpoint.model.diseases.shots)

    def __call__(self, cases: Any) -> Results:
        """For each case, what `report` writes to `<case>.json`.

        A case is a folder of frames, an image file, a DICOM study, an array, a PIL image, or a
        list of arrays or images. `cases` is one of these, a tree of studies, or a list.
        """
        return Results(Result(report, self.diseases) for _, report in self.reports(cases))

    def detect(self, case: Any) -> list[dict[str, Any]]:
        """One case's lesions, best first."""
        teacher, batch = self.checkpoint.teacher, self._batch_of(open_case(case))
        found = teacher.network.detect(batch)
        [lesions] = find_lesions(teacher, batch, found, self.checkpoint.reporter())
        return [lesion.to_json() for lesion in lesions]

    def write(self, case: Any, lesions: Iterable[Mapping[str, Any]]) -> Result:
        """One case's report on these lesions and no others, whoever found or edited them."""
        opened = open_case(case)
        report = self._write(opened, read_lesions(lesions, opened, self.diseases))
        return Result(report, self.diseases)

    def _write(self, case: Case, lesions: Lesions) -> CaseReport:
        reporter = self.checkpoint.reporter(self.force)
        return reporter.write(self.checkpoint.model, self._batch_of(case), [lesions])[0]

    def _batch_of(self, case: Case) -> CaseBatch:
        return make_batch([case], self.frames, stream=True)

    def info(self) -> dict[str, Any]:
        """The diseases, how each did when validated, and what the model was trained on."""
        return describe_checkpoint(self.checkpoint)

    def reports(
        self, cases: Any, on_error: OnError | None = None, boxes: Location | None = None
    ) -> Iterator[tuple[Case, CaseReport]]:
        """A case that cannot be read raises, or goes to `on_error` while the others go on.

        With `boxes`, a COCO file, the reports rest on those, and nothing is detected.
        """
        opened: Iterable[Case] = open_cases(cases, on_error)
        given = None
        if boxes:
            given = GivenBoxes(
                Path(boxes), opened := list(opened), self.checkpoint.model.diseases.known
            )
        for reported in self.report_batches(in_batches(opened, self.frames), on_error, given):
            yield from reported

    def report_batches(
        self, batches: Iterable[list[Case]], on_error: OnError | None, given: GivenBoxes | None
    ) -> Iterator[list[tuple[Case, CaseReport]]]:
        """The next batch is decoded while the model works on this one."""
        if given:
            for case in chain.from_iterable(batches):
                with reporting_errors(case.id, on_error):
                    yield [(case, self._write(case, given.lesions(case)))]
            for note in given.log.notes():
                say(f'Note: {note}')
            return
        teacher, reporter = self.checkpoint.teacher, self.checkpoint.reporter(self.force)
        for batch in prefetch(self._decoded(batches, on_error)):
            # Only a streamed case, which is alone in its batch, still has frames to read.
            with reporting_errors(batch.cases[0].id, on_error):
                yield list(zip(batch.cases, predict(teacher, batch, reporter)))

    def _decoded(
        self, batches: Iterable[list[Case]], on_error: OnError | None
    ) -> Iterator[CaseBatch]:
        for cases in batches:
            try:
                yield make_batch(cases, self.frames, stream=True)
            except (UserError, OSError):
                for case in cases:
                    with reporting_errors(case.id, on_error):
                        yield make_batch([case], self.frames)

    def teach(
        self,
        support: Location | Iterable[Location],
        data: Location | None = None,
        text_encoder: str | None = None,
    ) -> dict[str, tuple[int, int]]:
        """Adds the diseases boxed in one or more dataset folders; no file changes.

        `data` is the training dataset. Returns for each disease how many of its lesions were
        found when left out in turn, and how many there are. `assessments` then tells more.
        """
        spec, teacher = self.checkpoint.spec, self.checkpoint.teacher
        if text_encoder and isinstance(teacher, ImprintingTeacher):
            spec = replace(spec, text_encoder=text_encoder)
            teacher = replace(teacher, text_encoder=text_encoder)
        given = list(as_paths(support)), Path(data) if data else None
        self.checkpoint, self.assessments = teach(
            replace(self.checkpoint, spec=spec, teacher=teacher), *given
        )
        return {name: (x.found or 0, x.lesions) for name, x in self.assessments.items()}

    def forget(self, names: str | Iterable[str]) -> None:
        """Removes taught diseases; no file changes."""
        self.checkpoint = forget(self.checkpoint, [names] if isinstance(names, str) else [*names])

    def save(self, path: Location) -> None:
        """Writes the model with all that it was taught. It never overwrites a file."""
        require_free(Path(path))
        self.checkpoint.save(Path(path))
