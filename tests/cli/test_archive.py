"""`report` on many cases: streamed, shared among processes, and resumed."""

import os
import shutil
import socket
import subprocess
import sys
import time

import pytest
from filelock import FileLock
from running import ENVIRONMENT, process, read, refusal, verb

from mmfwsrg.apis import inferencer
from mmfwsrg.apis.report_folder import ReportFolder

CASES = int(os.environ.get('MMFWSRG_TEST_CASES', 160))
EXPORTS = ['--export', 'coco', 'csv']


def write_archive(folder, angiograms, count):
    frames = sorted((angiograms / 'images').rglob('*.jpg'))
    folder.mkdir()
    for number in range(count):
        shutil.copyfile(frames[number % len(frames)], folder / f'{number}.jpg')
    return folder


def files(folder):
    return {path.name: path.is_file() and hash(path.read_bytes()) for path in folder.iterdir()}


def free_port():
    with socket.create_server(('127.0.0.1', 0)) as listener:
        return str(listener.getsockname()[1])


def test_killed_and_resumed_in_two_processes_it_writes_the_same_files(taught, angiograms, tmp_path):
    archive = write_archive(tmp_path / 'archive', angiograms, CASES)
    (archive / '7.jpg').write_text('no picture')
    (archive / '99.jpg').write_bytes((archive / '99.jpg').read_bytes()[:-200])
    (archive / 'notes.txt').write_text('')
    command = [sys.executable, '-m', 'mmfwsrg', 'report', taught, archive, '--each', *EXPORTS]

    def start(out, *flags, **variables):
        words = [*command, '--import', 'tiny', '--out', tmp_path / out, *flags]
        pipes = dict(stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        return subprocess.Popen(words, env=ENVIRONMENT | variables, **pipes)

    whole, broken = start('whole'), start('broken')
    while len(list((tmp_path / 'broken').glob('*.json'))) < CASES // 2 and broken.poll() is None:
        time.sleep(CASES / 20_000)
    broken.kill()
    broken.communicate()
    assert not (tmp_path / 'broken/index.html').exists()
    job = dict(SLURM_NTASKS='2', MASTER_ADDR='127.0.0.1', MASTER_PORT=free_port())
    flags = '--launcher', 'slurm', '--device', 'cpu'
    both = [start('broken', *flags, SLURM_PROCID=rank, **job) for rank in '01']
    outputs = [run.communicate()[0] for run in (*both, whole)]
    assert 'An unfinished run had written' in outputs[0], outputs
    for output in outputs[::2]:
        assert f'Reported on {CASES - 2:,} of {CASES:,} cases' in output
        assert '/7.jpg' in output and '/99.jpg' in output
    assert files(tmp_path / 'broken') == files(tmp_path / 'whole')


def test_torchrun_shares_the_cases(taught, angiograms, tmp_path):
    archive = write_archive(tmp_path / 'archive', angiograms, 40)
    launch = ['-m', 'torch.distributed.run', '--nproc-per-node=2', '--master-addr=127.0.0.1']
    words = ['report', taught, archive, '--each', '--import', 'tiny', '--out', tmp_path / 'out']
    flags = [f'--master-port={free_port()}', '-m', 'mmfwsrg', *words, '--launcher', 'pytorch']
    assert process(sys.executable, *launch, *flags).stdout.count('Reported on 40 of 40') == 1
    assert len(list((tmp_path / 'out').glob('*.json'))) == 40


@pytest.fixture
def interrupted(taught, angiograms, tmp_path, monkeypatch):
    """The words of a run that was stopped in its second batch, and a list of the cases that the
    model sees from then on."""
    archive = write_archive(tmp_path / 'archive', angiograms, 40)
    words, add, predict = (
        [archive, '--each', '--out', tmp_path / 'out'],
        ReportFolder.add,
        inferencer.predict,
    )

    def stop(folder, case, *rest):
        if case.id == '35':
            raise KeyboardInterrupt
        return add(folder, case, *rest)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(ReportFolder, 'add', stop)
        verb('report', taught, *words)
    seen = []
    monkeypatch.setattr(
        inferencer, 'predict', lambda t, b, r: seen.extend(b.cases) or predict(t, b, r)
    )
    return words, seen


def test_a_second_run_does_only_the_rest_and_a_third_does_all(taught, interrupted, tmp_path):
    words, seen = interrupted
    for count in (8, 48):
        verb('report', taught, *words)
        assert len(seen) == count and len(list((tmp_path / 'out').glob('*.json'))) == 40


@pytest.mark.parametrize('change', ['model', 'image', 'report'])
def test_nothing_is_kept_that_might_differ_now(change, taught, trained, interrupted, tmp_path):
    words, seen = interrupted
    if change == 'image':
        os.utime(words[0] / '3.jpg', ns=(1, 1))
    if change == 'report':
        (tmp_path / 'out/3.json').unlink()
    verb('report', trained / 'model.pth' if change == 'model' else taught, *words)
    assert len(seen) == 40 == len(list((tmp_path / 'out').glob('*.json')))
    assert read(tmp_path / 'out/3.json')['case'] == '3'


def test_two_runs_cannot_share_a_folder_and_an_empty_archive_is_named(taught, tmp_path):
    (tmp_path / 'empty').mkdir()
    words = ['report', taught, tmp_path / 'empty', '--each', '--out', tmp_path / 'out']
    assert 'holds no case' in refusal(*words)
    with FileLock(tmp_path / 'out/.lock'):
        assert 'Another run' in refusal(*words)


def test_reporting_imports_neither_matplotlib_nor_transformers():
    done = process(sys.executable, '-c', 'import sys, mmfwsrg.apis.report_run; print(*sys.modules)')
    assert not {'matplotlib', 'transformers'} & set(done.stdout.split())
