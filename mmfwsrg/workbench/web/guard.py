"""Lets in only the workbench's own page."""

import secrets
from collections.abc import Awaitable, Callable

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse

HOSTS = ('127.0.0.1', 'localhost')
"""On any port, so that an SSH tunnel works. Another name could be a stranger's, pointed here."""
LARGEST_BODY = 8 * 2**20
HEADERS = {
    'Cache-Control': 'no-store',
    'Cross-Origin-Resource-Policy': 'same-origin',
    'Referrer-Policy': 'same-origin',
    'X-Content-Type-Options': 'nosniff',
    'X-Frame-Options': 'DENY',
}


class Guard:
    """The token travels in each address. A cookie would also go to every other local port."""

    def __init__(self, token: str) -> None:
        self.token = token

    async def __call__(
        self, request: Request, call_next: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        response = self.refusal(request) or await call_next(request)
        response.headers.update(HEADERS)
        return response

    def refusal(self, request: Request) -> Response | None:
        headers, token = request.headers, request.query_params.get('token', '')
        host = headers.get('host', '')
        is_link = request.method == 'GET' and headers.get('sec-fetch-dest') == 'document'
        is_ours = is_link or headers.get('sec-fetch-site', 'none') in ('none', 'same-origin')
        is_ours &= headers.get('origin', f'http://{host}') == f'http://{host}'
        if not is_ours or host.partition(':')[0] not in HOSTS:
            return PlainTextResponse('The workbench answers only its own page.', 403)
        if not secrets.compare_digest(token.encode(), self.token.encode()):
            return PlainTextResponse('Open the whole address that `mmfwsrg serve` printed.', 403)
        if 'transfer-encoding' in headers or int(headers.get('content-length', 0)) > LARGEST_BODY:
            return PlainTextResponse(
                f'A request states its size, of {LARGEST_BODY:,} bytes at most.', 413
            )
        return None
