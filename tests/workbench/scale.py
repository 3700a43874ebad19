"""Times the workbench over HTTP on many cases: python tests/workbench/scale.py FRAMES DIR 10000

FRAMES holds JPEG files. Each case is a link to one of them, so that the encoder need see each
only once: a copy gets its original's sketch. All else runs as in `mmfwsrg serve`.
"""

import re
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from statistics import median

import httpx2 as httpx
import psutil

from mmfwsrg.workbench.workbench import Workbench

ORIGINALS, NAME, MINUTES = 100, 'spot', 1


def prepare(frames, folder, count):
    originals = sorted(frames.resolve().rglob('*.jpg'))[:ORIGINALS]
    (folder / 'cases').mkdir(parents=True)
    for number in range(count):
        (folder / f'cases/{number}.jpg').symlink_to(originals[number % len(originals)])
    with closing(Workbench(None, folder / 'cases', folder / 'workspace')) as bench:
        timed('Finding the cases', bench.background.step)
        ids = bench.db.column('SELECT id FROM cases ORDER BY position')
        made = [
            bench.model.sketch(bench.cases.open(x), lambda: None) for x in ids[: len(originals)]
        ]
        for number, id_ in enumerate(ids):
            bench.diseases.sketches.add(id_, made[number % len(made)])


def timed(label, action, repeats=1):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    print(f'{label}: {median(times):.3f} s, and {max(times):.3f} s at worst', flush=True)


def measure(client, server):
    def get(path, **query):
        return client.get(f'api/{path}', params=query).raise_for_status().json()

    def draw(id_):
        revision = get(f'cases/{id_}')['revision']
        box = dict(
            id='b', frame=0, bbox=[150, 150, 190 + revision % 9, 190], disease=NAME, origin='drawn'
        )
        change = {'revision': revision, 'review': {'boxes': [box]}}
        client.put(f'api/cases/{id_}/review', json=change).raise_for_status()
        get(f'cases/{id_}/report')

    def teach():
        client.post('api/teach', json={'name': NAME}).raise_for_status()
        assert get('cases', disease=NAME, weak=True, sort='score')['total'] > 0.9 * count

    while (status := get('status'))['scanning']:
        time.sleep(0.2)
    count = status['cases']
    for id_ in range(1, 6):
        draw(id_)
    timed('The first lesson, until the list is ranked', teach)
    timed('A later lesson', teach, 5)
    timed('Saving a box and rewriting the report', lambda: draw(1), 10)
    for sort in ('name', 'score', 'uncertainty'):
        timed(
            f'The list by {sort}', lambda sort=sort: get('cases', sort=sort, start=count - 50), 10
        )
    timed('A search', lambda: get('cases', search='99', disease=NAME, weak=True), 10)
    timed('A suggestion', lambda: get('suggestion', disease=NAME), 10)
    peak, waiting = 0, get('status')['waiting']
    for _ in range(MINUTES * 60):
        time.sleep(1)
        peak = max(peak, psutil.Process(server.pid).memory_info().rss)
    done = waiting - get('status')['waiting']
    print(f'Then {done:,} cases in {MINUTES} min, with at most {peak / 2**30:.2f} GiB')


def main(frames, folder, count):
    if not folder.exists():
        prepare(frames, folder, count)
    places = ['--cases', folder / 'cases', '--workspace', folder / 'workspace']
    command = [sys.executable, '-m', 'mmfwsrg', 'serve', *places]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = httpx.URL(re.search(r'http\S+', server.stdout.readline())[0])
            options = dict(params=url.params, timeout=120, trust_env=False)
            measure(httpx.Client(base_url=url.copy_with(query=None), **options), server)
        finally:
            server.terminate()


if __name__ == '__main__':
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
