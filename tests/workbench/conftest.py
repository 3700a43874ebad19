import json
import socket
from threading import Thread

import pytest
import uvicorn
from spots import finish, write_cases

from mmfwsrg.models.hardware import seeded
from mmfwsrg.workbench.web.routes import make_app
from mmfwsrg.workbench.workbench import Workbench


@pytest.fixture(scope='session')
def encoder(tmp_path_factory):
    """A narrow transformer with random weights, and as many layers as the default settings ask."""
    from transformers import Dinov2Config, Dinov2Model

    folder = tmp_path_factory.mktemp('encoder')
    sizes = dict(hidden_size=16, num_hidden_layers=9, num_attention_heads=1, mlp_ratio=1)
    with seeded(0):
        Dinov2Model(Dinov2Config(**sizes, patch_size=8, image_size=128)).save_pretrained(folder)
    pixels = {'image_mean': [0.4] * 3, 'image_std': [0.2] * 3}
    (folder / 'preprocessor_config.json').write_text(json.dumps(pixels))
    return str(folder)


@pytest.fixture
def cases(tmp_path):
    return write_cases(tmp_path / 'cases')


@pytest.fixture
def start(tmp_path, cases, encoder):
    """Opens the test's one workspace, after closing it, and does all its background work."""
    opened = []

    def start(checkpoint=None, cases=cases, **options):
        if opened:
            opened.pop().close()
        options = options if checkpoint else {'encoder': encoder, **options}
        opened.append(bench := Workbench(checkpoint, cases, tmp_path / 'workspace', **options))
        finish(bench)
        return bench

    yield start
    for bench in opened:
        bench.close()


@pytest.fixture
def bench(start):
    return start()


@pytest.fixture
def address(bench):
    """Of a server for `bench`, with its token."""
    listener = socket.create_server(('127.0.0.1', 0))
    server = uvicorn.Server(uvicorn.Config(make_app(bench), log_level='warning', ws='none'))
    (thread := Thread(target=server.run, args=([listener],))).start()
    bench.background.thread.start()
    yield f'http://127.0.0.1:{listener.getsockname()[1]}/?token={bench.db.setting("token")}'
    server.should_exit = True
    thread.join()
