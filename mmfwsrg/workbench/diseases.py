"""The diseases of a workspace, and their lessons: naming, teaching, renaming and forgetting."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from threading import RLock
from typing import Any

from mmfwsrg.apis.interactive import Case, InteractiveModel, UserError, disease_colours, initials

from .cases import Cases
from .reports import Snapshot, stored_lesions
from .sketches import Sketches

MOST_ABSENCES = 40
"""Reviewed frames with no box and no rejection. More would only make teaching slower."""


class Diseases:
    """`current` is the model with every lesson so far."""

    def __init__(self, cases: Cases, sketches: Sketches, model: InteractiveModel) -> None:
        self.cases, self.db, self.sketches, self.changing = cases, cases.db, sketches, RLock()
        self.base = model
        if self.db.setting('model') != model.fingerprint:
            self._adopt(model)
        if self.db.setting('force') != model.inferencer.force:
            with self.db.transaction():
                self.db.set('force', model.inferencer.force)
                self._next_version()
        self.current = Snapshot(model.with_lessons(self._lessons()), self.db.setting('version'))

    def _adopt(self, model: InteractiveModel) -> None:
        """A lesson belongs to one model. The boxes stay, so that another can be taught again."""
        self.sketches.clear()
        with self.db.transaction():
            self.db.run('UPDATE diseases SET lesson = NULL, assessment = NULL')
            self.db.run(
                'DELETE FROM diseases WHERE name NOT IN (SELECT disease FROM examples WHERE boxes)'
            )
            self.db.run("DELETE FROM scores WHERE kind != 'person'")
            self.db.run('DELETE FROM lesions')
            for name in (*model.fixed, *model.taught):
                self._add(name)
                if name not in model.fixed:
                    self._keep(name, model.lesson(name))
            self.db.set('model', model.fingerprint)
            self._next_version()

    @property
    def colours(self) -> dict[str, str]:
        return dict(map(tuple, self.db.run('SELECT name, colour FROM diseases ORDER BY rowid')))

    def summaries(self) -> list[dict[str, Any]]:
        rows = self.db.run(
            """SELECT name, colour, stale, assessment, total(boxes) AS boxes,
                total(boxes > 0) AS cases, total(rejected) AS rejected
            FROM diseases LEFT JOIN examples ON name = disease
            GROUP BY name ORDER BY diseases.rowid"""
        )
        return [
            dict(row)
            | {
                'initials': initials(row['name']),
                'fixed': row['name'] in self.base.fixed,
                'assessment': json.loads(row['assessment'] or 'null'),
            }
            for row in rows
        ]

    def add(self, typed: str) -> str:
        """Returns the name, which is a known disease's if a report could not tell them apart."""
        with self.db.transaction():
            self._add(name := self.current.model.disease_called(typed, self.colours))
        return name

    def teach(self, name: str) -> None:
        """From all of its examples, in place of its earlier lesson. Then it ranks the cases."""
        with self.changing:
            self._require(name)
            # First, so that an example which arrives meanwhile makes the lesson stale again.
            self.db.run('UPDATE diseases SET stale = 0 WHERE name = ?', name)
            try:
                lesson = self.current.model.fit(name, self._examples(name))
                model = self.base.with_lessons(self._lessons() | {name: lesson})
                estimates = self.sketches.estimate(model, name)
                with self.db.transaction():
                    self._keep(name, lesson)
                    self._rank(name, estimates)
                    version = self._next_version()
            except Exception:
                self.db.run('UPDATE diseases SET stale = 1 WHERE name = ?', name)
                raise
            self.current = Snapshot(model, version)

    def rename(self, old: str, typed: str) -> str:
        """A name that was never taught may also join another disease."""
        with self.changing:
            self._require(old, changeable=True)
            others = [name for name in self.colours if name != old]
            lessons = self._lessons()
            without = self.base.with_lessons({k: x for k, x in lessons.items() if k != old})
            is_merged = (new := without.disease_called(typed, others)) in others
            if is_merged and old in lessons:
                raise UserError(
                    f'{new!r} is another disease. To join the two, forget {old!r} first.'
                )
            with self.db.transaction():
                for id_ in self.db.column('SELECT case_id FROM examples WHERE disease = ?', old):
                    review = self.cases.review(id_)[1]
                    self.cases.write_review(id_, review.renamed(old, new, is_merged))
                self.db.run('UPDATE OR REPLACE scores SET disease = ? WHERE disease = ?', new, old)
                if is_merged:
                    self.db.run('DELETE FROM diseases WHERE name = ?', old)
                    self.db.run('UPDATE diseases SET stale = 1 WHERE name = ?', new)
                else:
                    self.db.run('UPDATE diseases SET name = ? WHERE name = ?', new, old)
                version = self._next_version()
            self.current = Snapshot(self.base.with_lessons(self._lessons()), version)
            return new

    def forget(self, name: str) -> None:
        """The model no longer looks for it. Its name stays for as long as a person's box has it."""
        with self.changing:
            self._require(name, changeable=True)
            with self.db.transaction():
                self._keep(name, None)
                self.db.run("DELETE FROM scores WHERE disease = ? AND kind != 'person'", name)
                if not self.db.value('SELECT total(boxes) FROM examples WHERE disease = ?', name):
                    self.db.run('DELETE FROM diseases WHERE name = ?', name)
                version = self._next_version()
            self.current = Snapshot(self.base.with_lessons(self._lessons()), version)

    def _examples(self, name: str) -> list[Case]:
        examples, room = [], MOST_ABSENCES
        sql = (
            'SELECT case_id FROM examples WHERE disease = ? ORDER BY boxes + rejected = 0, case_id'
        )
        for id_ in self.db.column(sql, name):
            review = self.cases.review(id_)[1]
            if not (room or review.evidence(name)[0]):
                break
            with suppress(UserError):  # The list shows that its images are gone.
                case, found = self.cases.open(id_), stored_lesions(self.cases, id_) or []
                frames = list(review.labelled_frames(case, found, [name]))
                plain = [x for x in frames if x.annotated and not (x.boxes or x.rejected)]
                # Spread over a long case, so that it leaves room for other patients.
                absences = plain[:: max(1, len(plain) // 4)][:room]
                room -= len(absences)
                if kept := tuple(x for x in frames if x.boxes or x.rejected or x in absences):
                    examples.append(self.cases.folder.with_full_names(replace(case, frames=kept)))
        return examples

    def _rank(self, name: str, estimates: Mapping[int, float]) -> None:
        """A case that a person has decided on gets no estimate. It is looked at again first."""
        decided = set(self.db.column('SELECT case_id FROM examples WHERE disease = ?', name))
        self.db.run("DELETE FROM scores WHERE disease = ? AND kind != 'person'", name)
        rows = ((id_, name, score) for id_, score in estimates.items() if id_ not in decided)
        self.db.run_many(
            "INSERT OR IGNORE INTO scores VALUES (?, ?, ?, 0, 'estimate', NULL, NULL)", rows
        )
        self.db.run(
            """UPDATE cases
            SET priority = (SELECT score FROM scores WHERE case_id = id AND disease = ?)""",
            name,
        )

    def _require(self, name: str, changeable: bool = False) -> None:
        if name not in self.colours:
            raise UserError(f'There is no disease {name!r}. Another tab may have renamed it.')
        if changeable and name in self.base.fixed:
            raise UserError(f'The model was trained on {name!r}. Only a taught disease can change.')

    def _add(self, name: str) -> None:
        colour = disease_colours([name], self.colours)[name]
        self.db.run('INSERT OR IGNORE INTO diseases (name, colour) VALUES (?, ?)', name, colour)

    def _keep(self, name: str, lesson: bytes | None) -> None:
        lines = lesson and json.dumps(self.base.assessment_of(lesson))
        self.db.run(
            'UPDATE diseases SET lesson = ?, assessment = ? WHERE name = ?', lesson, lines, name
        )

    def _lessons(self) -> dict[str, bytes]:
        return dict(
            map(tuple, self.db.run('SELECT name, lesson FROM diseases WHERE lesson NOTNULL'))
        )

    def _next_version(self) -> int:
        self.db.set('version', version := (self.db.setting('version') or 0) + 1)
        return version
