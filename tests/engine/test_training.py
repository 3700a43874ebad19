import errno
import os
import signal
import subprocess
import sys
import time

import pytest
import torch
from ffair_layout import write_ffair_raw
from running import ENVIRONMENT, ROOT, edited_copy, read, refusal, same_weights, verb
from tiny import make_cases, make_model, write_config

from mmfwsrg.apis import ReportInferencer
from mmfwsrg.demo.synthetic import write_angiograms
from mmfwsrg.engine.checkpoint import Checkpoint, load_checkpoint
from mmfwsrg.engine.runner.checkpoint_hook import saved_epochs
from mmfwsrg.engine.runner.progress_hook import ProgressHook
from mmfwsrg.engine.training.report_stage import Examples, ReportStage
from mmfwsrg.models.lesions import list_lesions

LONGER = ['--cfg-options', 'train_cfg.max_epochs=3', 'train_cfg.val_interval=1']


@pytest.fixture(scope='module')
def undisturbed(tmp_path_factory, tiny_config):
    verb('train', tiny_config, '--work-dir', work_dir := tmp_path_factory.mktemp('whole'), *LONGER)
    return work_dir


def test_training_writes_its_files_and_learns(trained, tested):
    names = {path.name for path in trained.iterdir()}
    assert names >= {'model.pth', 'protocol.json', 'curves.png', 'epoch_4.pth'}
    assert 'loss_cls' in next(trained.glob('*/*.log')).read_text()
    assert read(tested / 'metrics.json')['metrics']['seen/lesion_AP_50'] > 0.3


@pytest.mark.parametrize('name', ['fwsrg_r18', 'pointing', 'r2gen', 'grounded'])
def test_a_tiny_model_fits_a_few_cases(name):
    tiny = {'model.extractor.backbone': dict(_delete_=True, type='TinyBackbone')}
    tiny |= {'model.report_head.width': 32}
    tiny |= {} if name == 'r2gen' else {'model.extractor.neck.num_outs': 2}
    model, batch = make_model(name, **tiny), make_cases((1, 1))
    optimizer = torch.optim.Adam(model.parameters(), 2e-3)
    for _ in range(120):
        optimizer.zero_grad()
        sum(model.train().loss(batch).values()).backward()
        optimizer.step()
    found = model.eval().detect(batch)
    examples = Examples(batch.cases, model.evidence(batch, found))
    ReportStage(80, lr=1e-2).fit(model, examples, None, 1)
    lesions = list_lesions(batch, found, model.diseases.names)
    for case, report in zip(batch.cases, model.write(batch, lesions, found)):
        assert report.report == case.report
        if report.threshold is not None:
            assert {
                x.disease for x in report.lesions if x.score > 0.5 and x.counted
            } == case.diseases


def test_nothing_is_learned_from_other_reports(tiny_config, angiograms, undisturbed, tmp_path):
    protocol = read(undisturbed / 'protocol.json')
    seen_only = {*protocol['train'], *protocol['val'], *protocol['seen']}

    def spoil(coco):
        for case in coco['cases']:
            if case['id'] not in seen_only or case['id'] in protocol['seen']:
                case['report'] += ' Zebra crossing.' * 30

    data = edited_copy(angiograms, tmp_path / 'data', spoil)
    verb('train', tiny_config, '--data', data, '--work-dir', tmp_path, *LONGER)
    assert same_weights(tmp_path / 'model.pth', undisturbed / 'model.pth')
    assert b'zebra' not in (tmp_path / 'model.pth').read_bytes().lower()


def test_reports_that_name_no_disease_still_train(tiny_config, angiograms, tmp_path, capsys):
    def blank(coco):
        for case in coco['cases']:
            case['report'] = 'The fundus was imaged.'

    data = edited_copy(angiograms, tmp_path / 'data', blank)
    verb('train', tiny_config, '--data', data, '--work-dir', tmp_path)
    assert ' 0 of the ' in capsys.readouterr().out
    assert (tmp_path / 'model.pth').exists()


def fail_at_second_save(monkeypatch, error):
    fsync, save = os.fsync, Checkpoint.save

    def failing_save(self, path, **extra):
        def fail(descriptor):
            raise error

        monkeypatch.setattr(os, 'fsync', fail if path.name == 'epoch_2.pth' else fsync)
        save(self, path, **extra)

    monkeypatch.setattr(Checkpoint, 'save', failing_save)


@pytest.mark.parametrize(
    ('error', 'words'),
    [
        (OSError(errno.ENOSPC, 'No space left on device'), 'disk is full'),
        (torch.OutOfMemoryError('CUDA out of memory'), 'lower model.extractor.chunk'),
        (KeyboardInterrupt(), 'Add --resume'),
    ],
)
def test_a_failed_save_resumes_to_the_same_model(
    error, words, tiny_config, undisturbed, tmp_path, monkeypatch, capsys
):
    with monkeypatch.context() as patch, pytest.raises(SystemExit) as stopped:
        fail_at_second_save(patch, error)
        verb('train', tiny_config, '--work-dir', tmp_path, *LONGER)
    assert words in f'{stopped.value.code} {capsys.readouterr().err}'
    assert [path.name for path in tmp_path.glob('*.pth*')] == ['epoch_1.pth']
    verb('train', tiny_config, '--work-dir', tmp_path, '--resume', *LONGER)
    assert same_weights(tmp_path / 'model.pth', undisturbed / 'model.pth')
    ours, theirs = (torch.load(d / 'epoch_3.pth')['run'] for d in (tmp_path, undisturbed))
    assert (ours['records'], ours['best']['score']) == (theirs['records'], theirs['best']['score'])


def test_a_killed_process_resumes(tiny_config, tmp_path):
    words = ['train', tiny_config, '--work-dir', tmp_path, '--import', 'tiny', '--resume']
    words += ['--cfg-options', 'train_cfg.max_epochs=12']
    child = subprocess.Popen([sys.executable, ROOT / 'tools/train.py', *words[1:]], env=ENVIRONMENT)
    while not saved_epochs(tmp_path) and child.poll() is None:
        time.sleep(0.01)
    assert 'Another run is using' in refusal(*words)
    child.kill()
    assert child.wait() == -signal.SIGKILL
    verb(*words)
    assert load_checkpoint(tmp_path / 'model.pth').model.diseases.names


def test_another_run_is_not_destroyed(tiny_config, undisturbed):
    before = {path: path.read_bytes() for path in undisturbed.glob('*.*') if path.name != '.lock'}
    assert 'already holds a run' in refusal('train', tiny_config, '--work-dir', undisturbed)
    assert 'train_cfg' in refusal('train', tiny_config, '--work-dir', undisturbed, '--resume')
    assert all(path.read_bytes() == content for path, content in before.items())


def test_a_nan_loss_stops_with_the_remedy(tiny_config, tmp_path, monkeypatch):
    def poison(self, runner):
        if runner.epoch == 1:
            runner.model.model.extractor.bbox_head.visual.log_scale.data.fill_(torch.nan)

    monkeypatch.setattr(ProgressHook, 'before_train_epoch', poison)
    assert 'NaN' in refusal('train', tiny_config, '--work-dir', tmp_path, *LONGER)
    [saved] = saved_epochs(tmp_path)
    assert all(value.isfinite().all() for value in torch.load(saved)['weights'].values())


def test_tensorboard_gets_losses_and_validation(tiny_config, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    option = 'visualizer.vis_backends.0.type=TensorboardVisBackend'
    verb('train', tiny_config, '--work-dir', tmp_path, '--cfg-options', option)
    events = EventAccumulator(str(next(tmp_path.glob('*/vis_data')))).Reload()
    assert {'loss', 'val/score'} <= set(events.Tags()['scalars'])


@pytest.mark.parametrize('name', ['literal', 'ablation1', 'ablation2', 'grounded'])
def test_from_an_ffair_download_to_metrics(name, angiograms, tmp_path, no_java):
    names = write_ffair_raw(angiograms, tmp_path / 'raw')
    verb('convert', 'ffair', tmp_path / 'raw', '--out', tmp_path / 'data', '--names', names)
    base = write_config(tmp_path, tmp_path / 'data', 'fwsrg_r18')
    flags = [
        '--base',
        base,
        '--work-dir',
        tmp_path / 'run',
        '--cfg-options',
        'train_cfg.max_epochs=1',
    ]
    flags += ['adaptation.1.steps=2'] * (name == 'literal')
    verb('train', name, *flags)
    verb('test', name, tmp_path / 'run/model.pth', *flags)
    results = read(tmp_path / 'run/metrics.json')
    assert results['run']['protocol'] == ('image' if name == 'literal' else 'patient')
    assert results['metrics']['mix/BLEU_1'] is not None
    assert (results['metrics']['mix/bbox_mAP_50'] is None) == (name == 'ablation1')
    assert results['metrics']['mix/grounding_precision'] is None


def test_the_report_side_can_be_trained_alone(decoder_config, trained, tmp_path):
    words = ['train', decoder_config, '--work-dir', tmp_path, '--cfg-options']
    words += [f'extractor_from={trained / "model.pth"}', 'model.report_head.width=16']
    assert 'training cases' in refusal(*words, 'data.seed=1')
    verb(*words)
    old, new = (load_checkpoint(folder / 'model.pth').model for folder in (trained, tmp_path))
    assert torch.equal(old.extractor.rpn_head.conv.weight, new.extractor.rpn_head.conv.weight)
    assert new.report_head.width == 16 and (tmp_path / 'curves_report.png').exists()


def test_frames_too_large_for_their_lesions_train_and_report_in_tiles(tiny_config, tmp_path):
    write_angiograms(data := tmp_path / 'data', cases=60, size=128, seed=0)
    sizes = ['preprocess.size=64', 'preprocess.max_size=64', 'preprocess.lesion_size=30']
    verb('train', tiny_config, '--data', data, '--work-dir', tmp_path, '--cfg-options', *sizes)
    inferencer = ReportInferencer(tmp_path / 'model.pth')
    assert inferencer.checkpoint.spec.canvas == [128, 128]
    lesions = [x for x in inferencer.detect(data / 'images/case_001') if x['frame'] == '1.jpg']
    per_tile = inferencer.checkpoint.model.extractor.regions.max_lesions
    assert per_tile < len(lesions) <= 4 * per_tile
    assert all(0 <= corner <= 128 for x in lesions for corner in x['bbox'])
