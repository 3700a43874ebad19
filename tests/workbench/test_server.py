import io
import os
import random
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from threading import Thread

import httpx2 as httpx
import numpy as np
import pytest
from data_files import save_dicom
from PIL import Image
from running import ENVIRONMENT, refusal
from spots import box, finish, spot_of

from mmfwsrg.workbench.web.routes import router

KILLS = int(os.environ.get('MMFWSRG_TEST_KILLS', 2))


def client_of(address):
    url = httpx.URL(address)
    return httpx.Client(
        base_url=url.copy_with(query=None), params=url.params, timeout=60, trust_env=False
    )


@pytest.fixture
def client(address):
    with client_of(address) as client:
        yield client


def test_every_address_needs_the_token_and_our_own_page(client):
    for route in router.routes:
        [method], path = route.methods, re.sub('{.*?}', '1', route.path)
        strangers = [
            {'params': {'token': ''}},
            {'params': {'token': 'é'}},
            {'headers': {'Origin': 'http://127.0.0.1:1'}},
            {'headers': {'Origin': 'null'}},
            {'headers': {'Sec-Fetch-Site': 'same-site', 'Sec-Fetch-Dest': 'image'}},
            {'headers': {'Host': 'other.example'}},
        ]
        assert {client.request(method, path, **x).status_code for x in strangers} == {403}, path
    link = {'Sec-Fetch-Site': 'cross-site', 'Sec-Fetch-Dest': 'document'}
    assert client.get('/', headers=link).status_code == 200


def test_a_request_names_a_case_by_number_and_never_a_file(client, tmp_path):
    (tmp_path / 'secret.txt').write_text('secret words')
    for path in (
        'api/cases/..%2Fsecret.txt',
        'api/cases/1/frames/..%2F..%2Fsecret.txt',
        'api/cases/1/frames/-1',
        'api/cases/1/frames/2',
        'api/cases/99/report',
        f'api/cases/{10**30}',
        'workspace.sqlite',
        'docs',
    ):
        response = client.get(path)
        assert response.status_code in (400, 404) and 'secret words' not in response.text


@pytest.mark.parametrize(
    'review',
    [
        {'boxes': [box([0, 0, 9])]},
        {'boxes': [box([0, 0, 9, 'NaN'])]},
        {'boxes': [box([0, 0, 9, 9], 'model')]},
        {'boxes': [box([0, 0, 9, 9], disease='!')]},
        {'edits': [{'id': 'e', 'text': 'x' * 2001}]},
        {'other': 1},
    ],
)
def test_a_bad_review_gets_a_message_and_changes_nothing(client, review):
    response = client.put('api/cases/1/review', json={'revision': 0, 'review': review})
    assert response.status_code == 400 and response.json()['error']
    assert client.get('api/cases/1').json()['revision'] == 0


def test_a_search_is_text(client):
    for search in ("' OR 1 --", '%', '_', '\0'):
        assert client.get('api/cases', params={'search': search}).json()['total'] == 0


def test_of_two_changes_at_once_one_is_refused(client):
    def put(number):
        change = {'revision': 0, 'review': {'boxes': [box(spot_of(number))]}}
        outcomes.append(client.put('api/cases/1/review', json=change).status_code)

    outcomes, threads = [], [Thread(target=put, args=(n,)) for n in range(6)]
    for step in ('start', 'join'):
        for thread in threads:
            getattr(thread, step)()
    assert sorted(outcomes) == [200] + [409] * 5


def test_a_window_reaches_values_that_the_files_own_window_hides(bench, cases, client):
    values = np.tile(np.array([100, 300, 1000, 3000], np.uint16), (4, 1))
    save_dicom(cases / 'ct/IM1', values, bits=12, WindowCenter=1000.5, WindowWidth=256)
    with bench.background.paused():
        bench.cases.scan()
    [id_] = [
        x['id']
        for x in client.get('api/cases', params={'search': 'ct'}).json()['cases']
        if x['name'] == 'ct'
    ]

    def row(**asked):
        content = client.get(f'api/cases/{id_}/frames/0', params=asked).content
        return np.asarray(Image.open(io.BytesIO(content)).convert('L'))[0].tolist()

    assert row() == [0, 0, 128, 255]
    assert row(levels=[-800, -545]) == pytest.approx([27, 227, 255, 255], abs=1)
    assert row(box=[2, 0, 4, 4]) == [128, 255]


def test_a_case_that_nobody_waits_for_is_given_up(bench, monkeypatch):
    def detect(_, case, pause):
        bench.opened = 2
        pause()

    bench.db.run('DELETE FROM lesions')
    with monkeypatch.context() as patch:
        patch.setattr(type(bench.model), 'detect', detect)
        assert bench.report(1) is None
    finish(bench)
    assert bench.report(1).report.report


def test_serve_names_a_missing_folder(tmp_path):
    assert 'not a folder' in refusal(
        'serve', '--cases', tmp_path / 'a', '--workspace', tmp_path / 'b'
    )


def test_no_acknowledged_edit_is_lost_when_the_server_is_killed(cases, encoder, tmp_path):
    command = [sys.executable, '-m', 'mmfwsrg', 'serve', '--cases', cases, '--encoder', encoder]
    acknowledged, chance, addresses = dict.fromkeys((1, 2, 3), 0), random.Random(0), set()

    def review_at(revision):
        return {
            'boxes': [box([0, 0, 9, 9 + revision / 100])],
            'edits': [{'id': 'e', 'text': str(revision)}],
        }

    def edit(client, id_, revision):
        with suppress(httpx.TransportError):
            while True:
                change = {'revision': revision, 'review': review_at(revision + 1)}
                acknowledged[id_] = revision = client.put(
                    f'api/cases/{id_}/review', json=change
                ).json()['revision']

    for kill in range(KILLS + 1):
        words = [*command, '--workspace', tmp_path / 'workspace']
        with subprocess.Popen(words, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True) as server:
            try:
                addresses.add(
                    address := re.search(r'http://127\.0\.0\.1:\S+', server.stdout.readline())[0]
                )
                client, threads = client_of(address), []
                while client.get('api/status').json()['scanning']:
                    time.sleep(0.05)
                for id_, last in acknowledged.items():
                    stored = client.get(f'api/cases/{id_}').json()
                    assert stored['revision'] in (last, last + 1)
                    assert [x['text'] for x in stored['review']['edits']] == [
                        str(stored['revision'])
                    ] * bool(kill)
                    threads.append(Thread(target=edit, args=(client, id_, stored['revision'])))
                before = dict(acknowledged)
                for thread in threads:
                    thread.start()
                while any(acknowledged[x] == before[x] for x in before) and all(
                    x.is_alive() for x in threads
                ):
                    time.sleep(0.01)
                time.sleep(chance.uniform(0, 0.3))
            finally:
                server.kill()
        for thread in threads:
            thread.join()
    assert min(acknowledged.values()) > KILLS and len(addresses) == 1


def test_an_impatient_second_ctrl_c_gives_no_traceback(cases, encoder, tmp_path):
    command = [sys.executable, '-m', 'mmfwsrg', 'serve', '--cases', cases, '--encoder', encoder]
    pipes = {'stdout': subprocess.PIPE, 'stderr': subprocess.PIPE, 'text': True}
    with subprocess.Popen([*command, '--workspace', tmp_path / 'w'], env=ENVIRONMENT, **pipes) as x:
        try:
            client_of(x.stdout.readline().split()[-1]).get('api/status').raise_for_status()
            for _ in range(2):
                x.send_signal(signal.SIGINT)
                time.sleep(0.02)
            assert 'Traceback' not in x.communicate(timeout=60)[1]
        finally:
            x.kill()
