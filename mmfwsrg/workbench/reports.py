"""Each case's report, from the model's lesions and the person's review."""

import json
from collections.abc import Callable
from dataclasses import astuple, dataclass, replace

from mmfwsrg.apis.interactive import Case, CaseReport, InteractiveModel, Lesion, ranked

from .cases import Cases
from .edits import Line, apply_edits
from .review import Review
from .workspace import storable


@dataclass(frozen=True)
class Snapshot:
    model: InteractiveModel
    version: int
    """It grows whenever the model changes."""


@dataclass(frozen=True)
class Written:
    case: Case
    report: CaseReport
    lines: list[Line]
    revision: int
    state: str


def stored_lesions(cases: Cases, id_: int, version: int | None = None) -> list[Lesion] | None:
    """The model's, from this version of it or else from the last one that saw the case."""
    sql = 'SELECT content FROM lesions WHERE case_id = ? AND version = coalesce(?, version)'
    if (content := cases.db.value(sql, id_, version)) is None:
        return None
    return [Lesion(0, frame, tuple(box), *rest) for _, frame, box, *rest in json.loads(content)]


def write_report(
    cases: Cases, id_: int, snapshot: Snapshot, pause: Callable[[], None] = lambda: None
) -> Written:
    """Detects only if this model has not seen the case. It also brings the list up to date."""
    case, db = cases.open(id_), cases.db
    if (found := stored_lesions(cases, id_, snapshot.version)) is None:
        found = list(snapshot.model.detect(case, pause))
        db.run(
            """INSERT INTO lesions VALUES (?, ?, ?) ON CONFLICT DO UPDATE
            SET version = excluded.version, content = excluded.content
            WHERE version < excluded.version""",
            *(id_, snapshot.version, json.dumps(list(map(astuple, found)))),
        )
    revision, review = cases.review(id_)
    lesions = review.lesions(case, found)
    report = _with_unread(snapshot.model.write(case, lesions), lesions)
    lines = apply_edits(report, review.edits)
    report = replace(report, sentences=tuple(x.sentence for x in lines if x.sentence.text))
    state = review.state
    is_signed = review.signature is None or _is_as_signed(report, review.signature.text)
    if not is_signed or any(x.flagged for x in report.sentences):
        state = 'recheck'
    written = Written(case, replace(report, reviewed=state == 'reviewed'), lines, revision, state)
    with db.transaction():
        if db.setting('version') == snapshot.version and cases.review(id_)[0] == revision:
            _summarise(cases, id_, written, review, snapshot.version)
    return written


def _with_unread(report: CaseReport, lesions: tuple[Lesion, ...]) -> CaseReport:
    """The model reports nothing on an unfamiliar frame, but a person's boxes there are kept."""
    read = {x.frame for x in report.lesions}
    unread = ranked(x for x in lesions if x.origin != 'model' and x.frame not in read)
    kept = (replace(x, id=len(report.lesions) + x.id, counted=False) for x in unread)
    return replace(report, lesions=(*report.lesions, *kept))


def _is_as_signed(report: CaseReport, text: str) -> bool:
    return report.report == text and all(x.origin != 'model' for x in report.counted)


def _summarise(cases: Cases, id_: int, written: Written, review: Review, version: int) -> None:
    db, report = cases.db, written.report
    text = storable(f'{written.case.id} {report.report}').casefold()
    sql = 'UPDATE cases SET state = ?, unfamiliar = ?, version = ?, text = ? WHERE id = ?'
    db.run(sql, written.state, report.unfamiliar, version, text, id_)
    numbers = {frame.name: number for number, frame in enumerate(written.case.frames)}
    rows = {}
    # Each disease is left with a person's box, or else with its best counted one.
    for x in sorted(report.lesions, key=lambda x: (x.origin != 'model', x.counted, x.score)):
        facts = (x.score, x.counted, 'model') if x.origin == 'model' else (1, True, 'person')
        if x.origin != 'model' or x.disease not in review.checked:
            rows[x.disease] = (id_, x.disease, *facts, numbers[x.frame], json.dumps(x.bbox))
    db.run('DELETE FROM scores WHERE case_id = ?', id_)
    db.run_many('INSERT INTO scores VALUES (?, ?, ?, ?, ?, ?, ?)', rows.values())
