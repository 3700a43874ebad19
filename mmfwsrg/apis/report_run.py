"""`report` from its paths to its folder: streamed, shared among processes, and resumable."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from mmengine.dist import get_dist_info

from mmfwsrg.datasets.loader import in_batches
from mmfwsrg.engine.inference.journal import Journal
from mmfwsrg.engine.processes import patient_gather
from mmfwsrg.errors import UserError, some
from mmfwsrg.io.case_records import case_from_plain, case_to_plain, stamp_of
from mmfwsrg.io.cases import find_cases, reporting_errors
from mmfwsrg.io.labels.given_boxes import GivenBoxes
from mmfwsrg.progress import progress, say
from mmfwsrg.structures import Case, CaseReport

from .report_folder import ReportFolder


class ReportRun:
    """The first process lists the cases and names their files. Each then takes whole batches in
    turn, so a case meets the same neighbours however the run is shared or broken off.

    `settings` must differ whenever the reports of the same cases may.
    """

    def __init__(self, folder: ReportFolder, settings: str) -> None:
        self.folder, self.settings, self.journal = folder, settings, Journal(folder.folder / '.run')
        self.rank, self.processes = get_dist_info()
        self.total = self.resumed = 0
        self.unfamiliar: list[str] = []
        self.in_hand: dict[int, tuple[str, str]] = {}
        """The file name and the journal's key of each case in memory, by its `id`."""

    def run(self, paths: Iterable[Path], boxes: Path | None) -> list[Path]:
        """In the first process it returns the index and the exports, and `folder` then holds the
        counts and faults of all processes."""
        folder, gather = self.folder, patient_gather()
        if not self.rank:
            self.journal.start(self.settings, self._plan(paths))
            folder.gallery.save_claims()
        self.total, unlisted = gather(self.total)[0], len(folder.unread)
        self._report(boxes)
        own = folder.unread[unlisted:], folder.not_exported, self.unfamiliar
        *lists, counts, resumed = zip(*gather((*own, folder.count, self.resumed)))
        folder.unread[unlisted:], folder.not_exported, self.unfamiliar = (
            sorted((x for part in parts for x in part), key=str) for parts in lists
        )
        self.resumed, folder.count = sum(resumed), sum(counts) + sum(resumed)
        if self.rank:
            return []
        written = folder.finish()
        self.journal.remove()
        return written

    def _plan(self, paths: Iterable[Path]) -> Iterator[Any]:
        named: set[tuple[str, str]] = set()
        for path in progress(paths, 'Listing cases'):
            named.clear()
            for case in find_cases(path, self.folder.add_failure):
                if skipped := [x for x in case.skipped if x not in named]:
                    named.update(skipped)
                    listed = some((f'{name} ({reason})' for name, reason in skipped), 20)
                    say(f'Not read in {case.source}: {listed}.')
                with reporting_errors(case.id, self.folder.add_failure):
                    name, plain = self.folder.gallery.claim(case), case_to_plain(case)
                    key = hashlib.sha256(ascii((name, plain, stamp_of(case))).encode())
                    self.total += 1
                    yield name, key.hexdigest()[:24], plain

    def _report(self, boxes: Path | None) -> None:
        inferencer, given = self.folder.inferencer, None
        if boxes:
            cases = [case_from_plain(plain) for *_, plain in self.journal.plan()]
            given = GivenBoxes(boxes, cases, inferencer.checkpoint.model.diseases.known)
        writing: Future[None] | None = None
        with ThreadPoolExecutor(1) as pool:
            for reported in inferencer.report_batches(
                self._batches(), self.folder.add_failure, given
            ):
                if writing:
                    writing.result()
                writing = pool.submit(self._write, reported)
            if writing:
                writing.result()

    def _batches(self) -> Iterator[list[Case]]:
        """This process's, less those that an earlier run finished."""

        def planned() -> Iterator[Case]:
            for name, key, plain in progress(
                self.journal.plan(), 'Reporting', total=self.total, unit='case'
            ):
                self.in_hand[id(case := case_from_plain(plain))] = name, key
                yield case

        finished, out = self.journal.finished(), self.folder.folder
        for number, batch in enumerate(in_batches(planned(), self.folder.inferencer.frames)):
            facts = [self.in_hand[id(case)] for case in batch]
            if number % self.processes == self.rank:
                if not all(key in finished and (out / f'{x}.json').exists() for x, key in facts):
                    yield batch
                    continue
                self.resumed += len(batch)
                self.unfamiliar += [x.id for x, (_, key) in zip(batch, facts) if finished[key]]
            for case in batch:
                del self.in_hand[id(case)]

    def _write(self, reported: Sequence[tuple[Case, CaseReport]]) -> None:
        outcomes = {}
        for case, report in reported:
            name, key = self.in_hand.pop(id(case))
            try:
                if self.folder.add(case, report, name):
                    outcomes[key] = bool(report.unfamiliar_frames)
                self.unfamiliar += [case.id] * bool(report.unfamiliar_frames)
            except UserError as error:  # A full disk is no fault of the case, and stops the run.
                self.folder.add_failure(case.id, error)
        self.journal.note(self.rank, outcomes)
