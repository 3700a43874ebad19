"""Writes a checkpoint, a dataset or the reports into a new folder of the workspace."""

import logging
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import count
from pathlib import Path
from threading import Lock, Thread
from typing import Literal

from mmfwsrg.apis.interactive import UserError

from .diseases import Diseases
from .reports import Snapshot, Written, stored_lesions, write_report
from .review import Record


class Request(Record):
    kind: Literal['checkpoint', 'dataset', 'reports']
    only_reviewed: bool = True
    """For the reports."""


@dataclass
class Export:
    kind: str
    done: int = 0
    total: int = 0
    path: str | None = None
    error: str | None = None
    notes: list[str] = field(default_factory=list)


class Exports:
    """One at a time. A folder gets its name only once it is whole."""

    def __init__(self, diseases: Diseases) -> None:
        self.diseases, self.cases, self.db = diseases, diseases.cases, diseases.db
        self.running = Lock()
        self.last: Export | None = None

    def start(self, request: Request) -> Thread:
        if not self.running.acquire(blocking=False):
            raise UserError('An export is running. Wait until it has ended.')
        self.last = Export(request.kind)
        (thread := Thread(target=self._run, args=(request, self.last), daemon=True)).start()
        return thread

    def _run(self, request: Request, export: Export) -> None:
        partial = self.db.folder / 'exports' / '.partial'
        write: Callable[..., str] = getattr(self, f'_{request.kind}')
        path = error = None
        try:
            shutil.rmtree(partial, ignore_errors=True)
            partial.parent.mkdir(mode=0o700, exist_ok=True)
            entry = write(partial, self.diseases.current, request, export)
            stem = f'{request.kind}-{datetime.now():%Y-%m-%d}'
            out = next(x for n in count(1) if not (x := partial.with_name(f'{stem}-{n}')).exists())
            path = str((partial.rename(out) / entry).resolve())
        except Exception as fault:
            if not isinstance(fault, UserError | OSError):
                logging.exception('The export failed.')
            error = str(fault) or repr(fault)
            shutil.rmtree(partial, ignore_errors=True)
        self.running.release()
        export.path, export.error = path, error

    def _checkpoint(self, out: Path, snapshot: Snapshot, _: Request, export: Export) -> str:
        if not (snapshot.model.fixed or snapshot.model.taught):
            raise UserError('The model knows no disease yet. Teach one first.')
        for x in self.diseases.summaries():
            if not x['fixed'] and not x['assessment']:
                export.notes.append(f'{x["name"]} was not taught, so it is not in the checkpoint.')
            elif x['assessment'] and x['stale']:
                export.notes.append(f'{x["name"]} has examples that it was not taught from.')
        snapshot.model.save(out / 'model.pth')
        return 'model.pth'

    def _dataset(self, out: Path, snapshot: Snapshot, _: Request, export: Export) -> str:
        """Only what a person has decided: the model's word alone is never a label."""
        if not (names := self.db.column('SELECT DISTINCT disease FROM examples WHERE boxes')):
            raise UserError('Nobody has drawn or accepted a box yet.')
        cases = {}
        for id_, written in self._written("state != 'new'", snapshot, export):
            case, report = written.case, written.report
            found = stored_lesions(self.cases, id_) or []
            frames = tuple(self.cases.review(id_)[1].labelled_frames(case, found, names))
            is_read = report.forced or not report.unfamiliar
            text = ' '.join(x.text for x in report.sentences if is_read or x.basis == 'edited')
            if any(frame.annotated for frame in frames):
                name = f'{case.id}-{id_}' if case.id in cases else case.id
                cases[name] = replace(case, id=name, frames=frames, report=text * report.reviewed)
        if lacking := sum(not case.report for case in cases.values()):
            export.notes.append(
                f'Cases with no reviewed report, which `train` leaves out: {lacking:,}.'
            )
        self.cases.folder.write_dataset(out, list(cases.values()), snapshot.model.time_series)
        return ''

    def _reports(self, out: Path, snapshot: Snapshot, request: Request, export: Export) -> str:
        formats = ('coco', 'csv', 'dicom-sr')
        folder = snapshot.model.report_folder(out, formats, self.diseases.colours)
        wanted = "state = 'reviewed'" if request.only_reviewed else "(present OR state != 'new')"
        for _, written in self._written(wanted, snapshot, export, folder.add_failure):
            if written.report.reviewed or not request.only_reviewed:
                folder.add(written.case, written.report)
        if not folder.count:
            raise UserError(f'There is no {"reviewed " * request.only_reviewed}case to export.')
        if lacking := folder.not_exported:
            export.notes.append(f'Cases with no DICOM report: {len(lacking):,}. {lacking[0][1]}')
        return folder.finish()[0].name

    def _written(
        self,
        condition: str,
        snapshot: Snapshot,
        export: Export,
        on_error: Callable[[str, Exception], None] = lambda *_: None,
    ) -> Iterator[tuple[int, Written]]:
        rows = self.db.run(f'SELECT id, name FROM cases WHERE {condition} ORDER BY position')
        export.total, failed = len(rows), 0
        for export.done, (id_, name) in enumerate(rows):
            try:
                yield id_, write_report(self.cases, id_, snapshot)
            except UserError as error:
                failed += 1
                on_error(name, error)
        if failed:
            export.notes.append(f'Cases left out, as they cannot be read: {failed:,}.')
