import torch
from running import read, refusal, verb

from mmfwsrg.benchmark import reporting
from mmfwsrg.benchmark.inputs import random_checkpoint
from mmfwsrg.benchmark.timing import Timer
from mmfwsrg.engine.config import load_config
from mmfwsrg.io.sealed_store import SealedStore
from mmfwsrg.models.backbones.frozen import FrozenEncoder


def test_every_row_has_its_baseline(tmp_path, monkeypatch):
    monkeypatch.setattr(reporting, 'USUAL_SIDE', 4)
    monkeypatch.setattr('mmfwsrg.teaching.closed_form.fitting.choose_side', lambda *_: 16)
    small = ['preprocess.size=64', 'model.joint=True']
    verb(
        'benchmark',
        'ablations/pointing',
        '--quick',
        '--out',
        tmp_path / 'b.json',
        '--cfg-options',
        *small,
    )
    results = read(tmp_path / 'b.json')
    for work in ('detect', 'train', 'encoder'):
        assert results[work]['speedup'] == results[work]['ours'] / results[work]['stock'] > 0
    assert results['start_up']['ratio'] > 0 and results['taught']['ratio'] > 0
    assert results['train']['whole_step'] > 0
    assert all(results[key] for key in ('decode', 'case', 'again', 'peak_memory'))


def test_the_encoder_does_not_run_for_a_second_lesson_or_report(tmp_path, monkeypatch):
    runs, cpu = [], torch.device('cpu')

    def encode(_, pictures):
        runs.extend(pictures)
        count, _, height, width = pictures.shape
        return torch.randn(count, height // 14, width // 14, 1152).half()

    monkeypatch.setattr(FrozenEncoder, '__call__', encode)
    checkpoint = random_checkpoint(
        load_config('fwsrg_plus_r18', None, {'preprocess.size': 64}), cpu
    )
    work, store = (
        reporting.Reporting(checkpoint, Timer(cpu, 1), tmp_path, 2),
        SealedStore(tmp_path / 'f'),
    )
    for _ in range(2):
        work.report(work.teach(store), store)
        assert len(runs) == 4


def test_only_the_chosen_works_run(tmp_path):
    flags = '--quick', '--out', tmp_path / 'b.json', '--cfg-options', 'preprocess.size=64'
    verb('benchmark', 'fwsrg_r18', *flags, '--only', 'decode')
    assert {'decode', 'detect'} & read(tmp_path / 'b.json').keys() == {'decode'}
    assert 'start_up' in refusal('benchmark', 'fwsrg_r18', *flags, '--only', 'startup')
