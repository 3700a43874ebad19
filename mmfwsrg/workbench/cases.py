"""The cases that the workspace knows, and the person's review of each."""

import json
from collections import Counter
from collections.abc import Callable

from mmfwsrg.apis.interactive import Case, CaseFolder, UserError

from .review import Review
from .workspace import Workspace, storable

GONE = (
    'Its images have changed or are gone. What you did to it is kept, and comes back with the '
    'same images.'
)
ROWS_AT_ONCE = 200


class NoSuchCaseError(UserError):
    pass


class ConflictError(UserError):
    """The review has changed since the page loaded it."""


class Cases:
    def __init__(self, workspace: Workspace, folder: CaseFolder) -> None:
        self.db, self.folder = workspace, folder

    def scan(self, pause: Callable[[], None] = lambda: None) -> None:
        """Brings the list up to date. It deletes nothing, as a drive may only be unplugged."""
        met: list[int] = []
        waiting: list[tuple[str, str, Case | None, str | None]] = []

        def store() -> None:
            with self.db.transaction():
                met.extend([self._store(len(met) + i, *x) for i, x in enumerate(waiting)])
            waiting.clear()
            pause()

        def on_error(name: str, error: Exception) -> None:
            waiting.append((storable(name), '', None, storable(error)))

        for case in self.folder.scan(on_error):
            try:
                self._recognise(name := storable(case.id), stamp := self.folder.stamp(case), case)
                waiting.append((name, stamp, case, None))
            except OSError as error:
                on_error(case.id, error)
            if len(waiting) >= ROWS_AT_ONCE:
                store()
        store()
        absent = """UPDATE cases SET present = 0, error = ?
            WHERE id NOT IN (SELECT value FROM json_each(?))"""
        self.db.run(absent, GONE, json.dumps(met))

    def _recognise(self, name: str, stamp: str, case: Case) -> None:
        """A copy has other times than its original, but the content that the person saw."""
        known = self.db.run(
            'SELECT id, stamp, digest FROM cases JOIN reviews ON id = case_id WHERE name = ?', name
        )
        if known and all(row['stamp'] != stamp for row in known):
            digest = self.folder.digest(case)
            for row in (row for row in known if row['digest'] == digest):
                self.db.run('UPDATE cases SET stamp = ? WHERE id = ?', stamp, row['id'])

    def _store(
        self, position: int, name: str, stamp: str, case: Case | None, error: str | None
    ) -> int:
        id_ = self.db.value(
            """SELECT id FROM cases LEFT JOIN reviews ON id = case_id WHERE name = ? AND stamp = ?
            ORDER BY revision DESC""",
            name,
            stamp,
        ) or self.db.value(
            """INSERT INTO cases (name, stamp, position, frames, text) VALUES (?, ?, 0, ?, ?)
            RETURNING id""",
            *(name, stamp, len(case.frames) if case else 0, name.casefold()),
        )
        sql = 'UPDATE cases SET position = ?, present = 1, error = ? WHERE id = ?'
        self.db.run(sql, position, error, id_)
        if case:
            content = json.dumps(self.folder.to_plain(case))
            self.db.run('REPLACE INTO frames VALUES (?, ?)', id_, content)
        return id_

    def open(self, id_: int) -> Case:
        """Raises unless its files are still those that were listed."""
        sql = (
            'SELECT stamp, error, content FROM cases LEFT JOIN frames ON id = case_id WHERE id = ?'
        )
        if not (rows := self.db.run(sql, id_)):
            raise NoSuchCaseError(f'There is no case {id_}.')
        [(stamp, error, content)] = rows
        if error:
            raise UserError(error)
        case = self.folder.from_plain(json.loads(content))
        try:
            if self.folder.stamp(case) == stamp:
                return case
        except OSError:
            pass
        self.fail(id_, message := f'{GONE} Press Rescan.')
        raise UserError(message)

    def fail(self, id_: int, error: object) -> None:
        """Until the next scan."""
        self.db.run('UPDATE cases SET error = ? WHERE id = ?', storable(error), id_)

    def review(self, id_: int) -> tuple[int, Review]:
        """With its revision, which counts its changes."""
        rows = self.db.run('SELECT revision, content FROM reviews WHERE case_id = ?', id_)
        return (rows[0][0], Review.model_validate_json(rows[0][1])) if rows else (0, Review())

    def save(self, id_: int, revision: int, review: Review) -> int:
        """Refuses a change to any but the latest revision. Returns the new one."""
        review.check(case := self.open(id_))
        digest = self.db.value('SELECT digest FROM reviews WHERE case_id = ?', id_)
        digest = digest or self.folder.digest(case)
        with self.db.transaction():
            latest, old = self.review(id_)
            if review == old:  # The page asks again if it never got the answer.
                return latest
            if revision != latest:
                raise ConflictError('This case was changed in another tab.')
            for name in {
                *(x.disease for x in (*old.boxes, *review.boxes)),
                *old.checked,
                *review.checked,
            }:
                if old.evidence(name) != review.evidence(name):
                    self.db.run('UPDATE diseases SET stale = 1 WHERE name = ?', name)
            self.db.run('INSERT OR IGNORE INTO reviews VALUES (?, 0, ?, ?)', id_, digest, '')
            self.write_review(id_, review)
            return latest + 1

    def write_review(self, id_: int, review: Review) -> None:
        """Within a transaction."""
        sql = 'UPDATE reviews SET revision = revision + 1, content = ? WHERE case_id = ?'
        self.db.run(sql, review.model_dump_json(), id_)
        self.db.run('UPDATE cases SET state = ?, version = 0 WHERE id = ?', review.state, id_)
        self.db.run('DELETE FROM examples WHERE case_id = ?', id_)
        counts = Counter((x.disease, x.origin == 'rejected') for x in review.boxes)
        names = {*(x.disease for x in review.boxes), *review.checked}
        rows = ((name, id_, counts[name, False], counts[name, True]) for name in names)
        self.db.run_many('INSERT INTO examples VALUES (?, ?, ?, ?)', rows)
