"""The list of cases: searching, filtering, sorting, and which one to review next."""

import json
from typing import Any, Literal

from pydantic import Field

from .review import Record
from .workspace import Workspace

STATES = {
    '': 'TRUE',
    'undecided': """error IS NULL AND id NOT IN
        (SELECT case_id FROM examples WHERE :disease IN ('', disease))""",
    'open': "state != 'reviewed' AND error IS NULL",
    'edited': "state = 'edited'",
    'reviewed': "state = 'reviewed'",
    'recheck': "state = 'recheck'",
    'faulty': '(error NOTNULL OR unfamiliar)',
}
OF_THE_CASE = "FROM scores WHERE case_id = id AND :disease IN ('', disease)"
NEAREST = f"SELECT min(abs(score - :threshold)) {OF_THE_CASE} AND kind != 'person'"
ORDERS = {
    'name': 'position',
    'score': f'(SELECT max(score) {OF_THE_CASE}) DESC',
    'uncertainty': f'coalesce(({NEAREST}), 1)',
}


class Query(Record):
    search: str = Field(default='', max_length=200)
    disease: str = ''
    weak: bool = False
    """Whether a case with only a weak candidate of the disease is listed too."""
    state: Literal['', 'undecided', 'open', 'edited', 'reviewed', 'recheck', 'faulty'] = ''
    sort: Literal['name', 'score', 'uncertainty'] = 'name'
    start: int = Field(default=0, ge=0, le=2**31)
    count: int = Field(default=50, ge=1, le=500)


def list_cases(db: Workspace, query: Query, threshold: float) -> dict[str, Any]:
    values = query.model_dump() | {'threshold': threshold}
    conditions = ["(present OR state != 'new')", STATES[query.state]]
    for number, word in enumerate(query.search.casefold().split()):
        conditions.append(f'instr(text, :word{number})')
        values[f'word{number}'] = word
    if query.disease:
        likely = "(:weak OR found OR kind = 'estimate' AND score >= :threshold)"
        conditions.append(f'EXISTS (SELECT 1 {OF_THE_CASE} AND {likely})')
    matching = f'FROM cases WHERE {" AND ".join(conditions)}'
    rows = db.run(
        f"""SELECT id, name, frames, state, unfamiliar, error, version {matching}
        ORDER BY {ORDERS[query.sort]}, position LIMIT :count OFFSET :start""",
        **values,
    )
    version = db.setting('version')
    cases = [
        {**row, 'waiting': row['version'] != version, 'findings': _findings(db, row['id'], values)}
        for row in map(dict, rows)
    ]
    return {'total': db.value(f'SELECT count(*) {matching}', **values), 'cases': cases}


def _findings(db: Workspace, id_: int, values: dict[str, Any]) -> list[dict[str, Any]]:
    """With the disease that is asked for first, even if it is weak."""
    rows = db.run(
        """SELECT disease, score, found, kind, frame, bbox FROM scores WHERE case_id = :id
        AND (found OR disease = :disease OR kind = 'estimate' AND score >= :threshold)
        ORDER BY disease != :disease, score DESC""",
        id=id_,
        **values,
    )
    return [dict(row) | {'bbox': json.loads(row['bbox'] or 'null')} for row in rows]


def suggest_case(db: Workspace, disease: str, threshold: float, besides: int = 0) -> int | None:
    """A case to check again, or else the one that the model is least sure of.

    For one disease, it is a case in which nobody has decided on that disease.
    """
    return db.value(
        f"""SELECT id FROM cases WHERE error IS NULL AND NOT unfamiliar AND id != :besides
        AND (state = 'recheck' OR :disease = '' AND state != 'reviewed' OR :disease != ''
            AND id NOT IN (SELECT case_id FROM examples WHERE disease = :disease))
        ORDER BY state != 'recheck', {ORDERS['uncertainty']}, position LIMIT 1""",
        disease=disease,
        threshold=threshold,
        besides=besides,
    )


def count_cases(db: Workspace) -> dict[str, int]:
    [row] = db.run(
        """SELECT count(*) AS cases, total(state = 'reviewed') AS reviewed,
            total(error NOTNULL) AS faulty, total(error IS NULL AND version != ?) AS waiting,
            total(error IS NULL AND NOT sketched) AS unsketched
        FROM cases WHERE present OR state != 'new' """,
        db.setting('version'),
    )
    return {key: int(count) for key, count in dict(row).items()}
