"""The page, and the requests that it makes."""

import json
import secrets
import sqlite3
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Path, Request, Response
from fastapi import Query as InAddress
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic import Field

from mmfwsrg.apis.interactive import Box, UserError, frame_picture, page_html, templates

from .. import exports
from ..cases import ConflictError, NoSuchCaseError
from ..listing import Query, list_cases, suggest_case
from ..reports import Written
from ..review import Record, Review
from ..workbench import Workbench
from .guard import Guard

POLICY = (
    "default-src 'none'; img-src 'self' data:; connect-src 'self'; style-src 'unsafe-inline'; "
    "base-uri 'none'; form-action 'none'; script-src 'nonce-{}'"
)
router = APIRouter()


async def _workbench(request: Request) -> Workbench:
    return request.app.state.workbench


Bench = Annotated[Workbench, Depends(_workbench)]
CaseId = Annotated[int, Path(ge=0, le=2**31)]


class ListQuery(Query):
    token: str


class PictureQuery(Record):
    token: str
    side: int = Field(1280, ge=16, le=4096)
    box: Box | None = None
    levels: tuple[float, float] | None = None


class Change(Record):
    revision: int
    review: Review


class Name(Record):
    name: str


class Renaming(Name):
    to: str


class Escaped(JSONResponse):
    """In ASCII, since a file's name need not be valid UTF-8."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, separators=(',', ':')).encode()


def make_app(workbench: Workbench) -> FastAPI:
    quiet = {'openapi_url': None, 'redirect_slashes': False}
    app = FastAPI(default_response_class=Escaped, **quiet)  # type: ignore[arg-type]
    app.state.workbench = workbench
    app.middleware('http')(Guard(workbench.db.setting('token')))
    app.include_router(router)
    for kind in (UserError, OSError, sqlite3.Error, RequestValidationError):
        app.add_exception_handler(kind, explain)
    return app


def explain(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return Escaped({'error': f'{".".join(map(str, first["loc"]))}: {first["msg"]}.'}, 400)
    if not isinstance(error, UserError):
        return Escaped({'error': f'The disk could not be used: {error}.'}, 503)
    status = {NoSuchCaseError: 404, ConflictError: 409}.get(type(error), 400)
    return Escaped({'error': str(error)}, status)


@router.get('/')
def page() -> Response:
    nonce = secrets.token_urlsafe()
    html = templates(__package__).get_template('workbench.html').render(nonce=nonce)
    return HTMLResponse(html, headers={'Content-Security-Policy': POLICY.format(nonce)})


@router.get('/api/status')
def status(bench: Bench) -> Response:
    return Escaped(bench.status())


@router.post('/api/scan')
def scan(bench: Bench) -> None:
    bench.background.rescan()


@router.get('/api/cases')
def cases(bench: Bench, query: Annotated[ListQuery, InAddress()]) -> Response:
    return Escaped(list_cases(bench.db, query, bench.model.threshold))


@router.get('/api/suggestion')
def suggestion(
    bench: Bench, disease: str = '', besides: Annotated[int, InAddress(ge=0, le=2**31)] = 0
) -> Response:
    return Escaped({'id': suggest_case(bench.db, disease, bench.model.threshold, besides)})


@router.get('/api/cases/{id_}')
def case(bench: Bench, id_: CaseId) -> Response:
    opened, (revision, review) = bench.cases.open(id_), bench.cases.review(id_)
    content = {
        'name': opened.id,
        'frames': [frame.to_json() for frame in opened.frames],
        'skipped': opened.skipped,
        'is_dicom': bench.cases.folder.is_dicom(opened),
    }
    return Escaped(content | {'revision': revision, 'review': review.model_dump()})


@router.put('/api/cases/{id_}/review')
def save(bench: Bench, id_: CaseId, change: Change) -> Response:
    return Escaped({'revision': bench.save(id_, change.revision, change.review)})


@router.get('/api/cases/{id_}/revision')
def revision(bench: Bench, id_: CaseId) -> Response:
    return Escaped({'revision': bench.cases.review(id_)[0]})


@router.get('/api/cases/{id_}/report')
def report(bench: Bench, id_: CaseId) -> Response:
    """Null if another case was asked for meanwhile."""
    written = bench.report(id_)
    return Escaped(written and _report_json(written))


def _report_json(written: Written) -> dict[str, Any]:
    lines = [
        {**x.sentence.to_json(), 'draft': x.draft, 'anchors': x.anchors, 'edit': x.edit}
        for x in written.lines
    ]
    facts = {'revision': written.revision, 'state': written.state, 'lines': lines}
    return written.report.to_json() | facts


@router.get('/cases/{id_}/page')
def printable(bench: Bench, id_: CaseId) -> Response:
    while (written := bench.report(id_)) is None:
        pass
    html = page_html(written.case, written.report, bench.diseases.colours, bench.model.taught)
    return HTMLResponse(html.encode(errors='replace'))


@router.get('/api/cases/{id_}/frames/{number}')
def picture(
    bench: Bench, id_: CaseId, number: int, query: Annotated[PictureQuery, InAddress()]
) -> Response:
    if not 0 <= number < len(frames := bench.cases.open(id_).frames):
        raise NoSuchCaseError(f'The case has no frame {number}.')
    content, kind = frame_picture(frames[number], query.side, query.box, query.levels)
    return Response(content, media_type=kind)


@router.post('/api/diseases')
def add_disease(bench: Bench, given: Name) -> Response:
    return Escaped({'name': bench.diseases.add(given.name)})


@router.post('/api/teach')
def teach(bench: Bench, given: Name) -> None:
    with bench.background.paused():
        bench.diseases.teach(given.name)


@router.post('/api/rename')
def rename(bench: Bench, given: Renaming) -> Response:
    with bench.background.paused():
        return Escaped({'name': bench.diseases.rename(given.name, given.to)})


@router.post('/api/forget')
def forget(bench: Bench, given: Name) -> None:
    with bench.background.paused():
        bench.diseases.forget(given.name)


@router.post('/api/export')
def export(bench: Bench, request: exports.Request) -> None:
    bench.exports.start(request)
