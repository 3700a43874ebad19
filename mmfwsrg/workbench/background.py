"""Works through the cases while nobody waits for anything else."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Condition, Thread

from mmfwsrg.apis.interactive import UserError

from .diseases import Diseases
from .reports import write_report

RETRY_SECONDS = 5
NEXT_CASE = """
SELECT id, version != :version, sketched FROM cases
WHERE error IS NULL AND (version != :version OR :sketches AND NOT sketched)
ORDER BY version = :version, state = 'new', coalesce(priority, :threshold) DESC, position LIMIT 1
"""
"""First those that a person has touched, then the likeliest to show the last lesson's disease."""


class StoppedError(Exception):
    """The work in hand is no longer wanted."""


class Background:
    def __init__(self, diseases: Diseases) -> None:
        self.diseases, self.cases, self.db = diseases, diseases.cases, diseases.db
        self.changed, self.thread = Condition(), Thread(target=self._run, daemon=True)
        self.waiting_people, self.has_work, self.is_stopped = 0, True, False
        self.scans_asked, self.scans_done = 1, 0
        self.fault: str | None = None

    @property
    def is_scanning(self) -> bool:
        return self.scans_done < self.scans_asked

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For work that a person waits for. It may leave more to do."""
        with self.changed:
            self.waiting_people += 1
        try:
            yield
        finally:
            with self.changed:
                self.waiting_people, self.has_work = self.waiting_people - 1, True
                self.changed.notify_all()

    def rescan(self) -> None:
        with self.paused():
            self.scans_asked += 1

    def stop(self) -> None:
        with self.paused():
            self.is_stopped = True
        if self.thread.is_alive():
            self.thread.join()

    def step(self) -> bool:
        """Does one piece of work, and tells whether there was any."""
        self._pause()
        if self.is_scanning:
            asked = self.scans_asked
            self.cases.scan(self._pause)
            self.scans_done = asked
            return True
        model, version = (snapshot := self.diseases.current).model, snapshot.version
        given = dict(version=version, sketches=model.can_teach, threshold=model.threshold)
        if not (rows := self.db.run(NEXT_CASE, **given)):
            return False
        [(id_, is_outdated, is_sketched)] = rows
        try:
            if is_outdated:
                write_report(self.cases, id_, snapshot, self._pause)
            # Reports come before sketches, unless they need the same features.
            if model.can_teach and not is_sketched and (model.taught or not is_outdated):
                self.diseases.sketches.add(id_, model.sketch(self.cases.open(id_), self._pause))
        except UserError as error:
            self.cases.fail(id_, error)
        except (OSError, sqlite3.Error, StoppedError):
            raise
        except Exception as error:
            logging.exception('The model failed on a case.')
            self.cases.fail(id_, f'The model failed on this case: {error!r}')
        return True

    def _pause(self) -> None:
        with self.changed:
            self.changed.wait_for(lambda: self.is_stopped or not self.waiting_people)
        if self.is_stopped:
            raise StoppedError

    def _run(self) -> None:
        with suppress(StoppedError):
            while True:
                with self.changed:
                    timeout = RETRY_SECONDS if self.fault else None
                    self.changed.wait_for(lambda: self.has_work, timeout)
                    self.has_work = False
                self._work()

    def _work(self) -> None:
        try:
            while self.step():
                self.fault = None
        except StoppedError:
            raise
        except Exception as error:  # Such as a full disk, which is no fault of the case.
            if not self.fault:
                logging.exception('Background work stopped.')
            self.fault = f'Background work stopped, and will be tried again: {error}'
