"""Serves a workbench on this machine alone."""

import socket
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import uvicorn

from mmfwsrg.apis.interactive import UserError

from ..workbench import Workbench
from .routes import make_app

LOOPBACK = '127.0.0.1'


def serve(
    checkpoint: Path | None, cases: Path, workspace: Path, port: int | None, **options: Any
) -> None:
    """Without a port it takes the workspace's last one, so that open tabs go on, or a free one."""
    with closing(Workbench(checkpoint, cases, workspace, **options)) as workbench:
        listener = _listen(port, workbench.db.setting('port') or 0)
        workbench.db.set('port', port := listener.getsockname()[1])
        workbench.background.thread.start()
        address = f'http://{LOOPBACK}:{port}/?token={workbench.db.setting("token")}'
        print(f'The workbench is at {address}\nPress Ctrl+C to stop it.', flush=True)
        # An access log would hold the token.
        config = uvicorn.Config(
            make_app(workbench),
            log_level='warning',
            access_log=False,
            ws='none',
            lifespan='off',
            proxy_headers=False,
        )
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _listen(port: int | None, last: int) -> socket.socket:
    try:
        listener = socket.create_server((LOOPBACK, last if port is None else port))
    except (OSError, OverflowError) as error:
        if port is None and last:
            return _listen(None, 0)
        raise UserError(f'Cannot listen on port {port}: {error}. Choose another --port.') from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener
