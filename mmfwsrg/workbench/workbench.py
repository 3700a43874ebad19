"""Everything that the workbench does, apart from HTTP."""

from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mmfwsrg.apis.interactive import CaseFolder, InteractiveModel, UserError, bare_checkpoint

from .background import Background, StoppedError
from .cases import Cases, NoSuchCaseError
from .diseases import Diseases
from .exports import Exports
from .listing import count_cases
from .reports import Written, write_report
from .review import Review
from .sketches import Sketches
from .workspace import Workspace


class Workbench:
    """`options` are those of `InteractiveModel`."""

    def __init__(
        self,
        checkpoint: Path | None,
        cases: Path,
        workspace: Path,
        encoder: str | None = None,
        **options: Any,
    ) -> None:
        folder = CaseFolder(cases)
        if workspace.resolve().is_relative_to(folder.folder):
            raise UserError(f'Nothing is written among the cases. Put {workspace} outside {cases}.')
        if checkpoint and encoder:
            raise UserError('A checkpoint brings its own encoder. Give only one of the two.')
        with ExitStack() as on_failure:
            self.db = Workspace(workspace)
            on_failure.callback(self.db.close)
            self.cases = Cases(self.db, folder)
            model = InteractiveModel(checkpoint or bare_checkpoint(workspace, encoder), **options)
            self.diseases = Diseases(self.cases, Sketches(self.db), model)
            on_failure.pop_all()
        self.background, self.exports = Background(self.diseases), Exports(self.diseases)
        self.opened = 0

    @property
    def model(self) -> InteractiveModel:
        return self.diseases.current.model

    def close(self) -> None:
        self.background.stop()
        self.db.close()

    def status(self) -> dict[str, Any]:
        counts = count_cases(self.db)
        return counts | {
            'unsketched': counts['unsketched'] * self.model.can_teach,
            'scanning': self.background.is_scanning,
            'fault': self.background.fault,
            'version': self.diseases.current.version,
            'threshold': self.model.threshold,
            'can_teach': self.model.can_teach,
            'diseases': self.diseases.summaries(),
            'export': self.exports.last and asdict(self.exports.last),
        }

    def report(self, id_: int) -> Written | None:
        """Ahead of all other work. It gives up once another case is asked for."""

        def check() -> None:
            if self.opened != id_:
                raise StoppedError

        self.opened = id_
        with self.background.paused():
            try:
                return write_report(self.cases, id_, self.diseases.current, check)
            except StoppedError:
                return None
            except NoSuchCaseError:
                raise
            except UserError as error:
                self.cases.fail(id_, error)
                raise

    def save(self, id_: int, revision: int, review: Review) -> int:
        """The review is on the disk when this returns its new revision."""
        with self.background.paused():
            boxed = {box.disease for box in review.boxes if box.origin != 'rejected'}
            if revision == self.cases.review(id_)[0]:
                for name in sorted(boxed.difference(self.diseases.colours)):
                    if (known := self.diseases.add(name)) != name:
                        raise UserError(f'{name!r} is called {known!r} here.')
            return self.cases.save(id_, revision, review)
