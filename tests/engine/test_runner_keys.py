"""Each of MMEngine's usual keys, by its effect on the final model or on the logs."""

import json
import shutil
import sys

import pytest
import torch
from mmengine.logging import MessageHub
from running import ROOT, edited_copy, process, read, refusal, same_weights, verb
from test_training import fail_at_second_save

from mmfwsrg.apis import ReportInferencer
from mmfwsrg.engine.training.report_stage import Examples

THREE_EPOCHS = 'train_cfg = dict(max_epochs=3, val_interval=1)'
EMA = "dict(type='EMAHook', momentum=0.2)"
FALLING = """
from mmengine.evaluator import BaseMetric
from mmfwsrg.registry import METRICS


@METRICS.register_module(force=True)
class Falling(BaseMetric):
    default_prefix = 'mine'

    def process(self, data_batch, data_samples):
        self.results.extend(len(sample['gt_report']) for sample in data_samples)

    def compute_metrics(self, results):
        from mmengine.logging import MessageHub

        epoch = MessageHub.get_current_instance().get_info('epoch') or 0
        return {'falling': -epoch, 'length': sum(results) / len(results)}
"""
WITH_FALLING = """
custom_imports = dict(imports=['my_metric'])
val_evaluator = [dict(type='ReportMetric'), dict(type='Falling')]
"""


@pytest.fixture
def train(tiny_config, tmp_path, monkeypatch):
    (tmp_path / 'my_metric.py').write_text(FALLING)
    monkeypatch.syspath_prepend(tmp_path)

    def run(name, *lines, base=tiny_config, flags=(), how=verb):
        (path := tmp_path / f'{name}.py').write_text(
            '\n'.join([f'_base_ = {str(base)!r}', THREE_EPOCHS, *lines])
        )
        return how('train', path, '--work-dir', tmp_path / name, *flags) or tmp_path / name

    return run


@pytest.fixture(scope='module')
def plain(tmp_path_factory, tiny_config):
    options = ['--cfg-options', 'train_cfg.max_epochs=3', 'train_cfg.val_interval=1']
    verb('train', tiny_config, '--work-dir', work_dir := tmp_path_factory.mktemp('plain'), *options)
    return work_dir


def weight(path, name='extractor.rpn_head.conv.weight'):
    return torch.load(path)['weights'][name]


def logged(work_dir, key):
    lines = next(work_dir.glob('*/vis_data/scalars.json')).read_text().splitlines()
    return [row[key] for row in map(json.loads, lines) if key in row]


def test_randomness_is_the_seed(train, plain):
    first, second = (
        train('a', 'randomness = dict(seed=7, deterministic=True)'),
        train('b', 'seed = 7'),
    )
    assert same_weights(first / 'model.pth', second / 'model.pth')
    assert not same_weights(first / 'model.pth', plain / 'model.pth')
    assert not torch.are_deterministic_algorithms_enabled()


def test_save_best_picks_the_epoch_by_a_metric_of_ones_own(train):
    hook = "checkpoint=dict(save_best='falling', rule='greater', max_keep_ckpts=-1)"
    run = train('a', WITH_FALLING, f'default_hooks = dict({hook}, logger=dict(interval=1))')
    assert torch.equal(weight(run / 'model.pth'), weight(run / 'epoch_1.pth'))
    assert not torch.equal(weight(run / 'model.pth'), weight(run / 'epoch_3.pth'))
    assert logged(run, 'mine/falling') == [0, -1, -2]
    assert len(logged(run, 'loss')) == torch.load(run / 'model.pth')['training']['steps']


def test_ema_gives_the_averaged_weights_and_leaves_training_alone(train, plain):
    last = 'default_hooks = dict(checkpoint=dict(save_best=None))'
    run = train('a', f'custom_hooks = [{EMA}]', last)
    assert torch.equal(weight(run / 'epoch_3.pth'), weight(plain / 'epoch_3.pth'))
    averaged = torch.load(run / 'epoch_3.pth')['run']['hooks']['state_dict']
    assert torch.equal(weight(run / 'model.pth'), averaged['model.extractor.rpn_head.conv.weight'])
    assert not torch.equal(weight(run / 'model.pth'), weight(run / 'epoch_3.pth'))


def test_ema_and_early_stopping_resume_to_the_same_model(train, monkeypatch):
    stop = "dict(type='EarlyStoppingHook', monitor='falling', rule='greater', patience=2)"
    lines = [WITH_FALLING, f'custom_hooks = [{EMA}, {stop}]', 'train_cfg.update(max_epochs=6)']
    lines += ['default_hooks = dict(checkpoint=dict(save_best=None))']
    whole = train('a', *lines)
    assert torch.load(whole / 'model.pth')['training']['epochs'] == 3
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        fail_at_second_save(patch, KeyboardInterrupt())
        train('b', *lines)
    for _ in range(2):  # The second time it has stopped already.
        assert same_weights(
            train('b', *lines, flags=['--resume']) / 'model.pth', whole / 'model.pth'
        )


def test_a_kill_in_the_report_stage_resumes_to_the_same_model(train, decoder_config, monkeypatch):
    own = f'report_cfg = dict(custom_hooks=[{EMA}])'
    whole, loss = train('a', own, base=decoder_config), Examples.loss

    def dying(self, model, index):
        if MessageHub.get_current_instance().get_info('iter') == 4:
            raise KeyboardInterrupt
        return loss(self, model, index)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Examples, 'loss', dying)
        train('b', own, base=decoder_config)
    resumed = train('b', own, base=decoder_config, flags=['--resume'])
    assert same_weights(resumed / 'model.pth', whole / 'model.pth')
    assert not same_weights(train('c', base=decoder_config) / 'model.pth', whole / 'model.pth')
    assert len(logged(whole / 'report_stage', 'val/loss_report')) == 9


def test_load_from_with_custom_keys_and_no_schedule(train, trained):
    frozen = 'optim_wrapper = dict(paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0))))'
    run = train(
        'a', f'load_from = {str(trained / "model.pth")!r}', frozen, 'param_scheduler = None'
    )
    ours, theirs = run / 'model.pth', trained / 'model.pth'
    assert torch.equal(*(weight(x, 'extractor.backbone.fine.0.weight') for x in (ours, theirs)))
    assert not torch.equal(weight(ours), weight(theirs))
    assert set(logged(run, 'base_lr')) == {4e-3}


def test_a_schedule_shows_in_the_logs(train):
    steps = "param_scheduler = [dict(type='MultiStepLR', milestones=[1, 2], gamma=0.5)]"
    assert logged(train('a', steps), 'lr') == pytest.approx([4e-3, 2e-3, 1e-3])


@pytest.mark.parametrize(
    ('line', 'words'),
    [
        ('optim_wraper = dict()', "Did you mean 'optim_wrapper'"),
        ('val_dataloader = dict()', 'set data.root'),
        ('seed = 1\nrandomness = dict(seed=2)', 'one setting'),
        ("custom_hooks = [dict(type='EMAHook', momentom=0.1)]", "Did you mean 'momentum'"),
        ("custom_hooks = [dict(type='CheckpointHook')]", 'default_hooks.checkpoint'),
        (
            "custom_hooks = [dict(type='EarlyStoppingHook', monitor='coco/mAP')]",
            'which is no score',
        ),
        ("train_cfg.update(type='IterBasedTrainLoop')", "must be 'EpochBasedTrainLoop'"),
        ('rate = 1e-3\noptim_wrapper = dict(optimizer=dict(lr=rate, beta=1))', "mean 'betas'"),
    ],
)
def test_a_key_in_a_file_is_used_or_refused(line, words, train):
    assert words in train('a', line, how=refusal)


@pytest.mark.parametrize('key', ['annotations', 'cases'])
def test_resume_refuses_edited_boxes_and_reports(key, train, plain, angiograms, tmp_path):
    def edit(coco):
        for item in coco[key]:
            item.update(bbox=[0, 0, 9, 9], report=item.get('report', '').replace('left', 'right'))

    shutil.copytree(plain, tmp_path / 'a')
    flags = ['--resume', '--data', edited_copy(angiograms, tmp_path / 'data', edit)]
    assert 'boxes, reports or frames' in train('a', flags=flags, how=refusal)


def test_a_users_own_config_trains_and_tests_with_the_tools(tiny_config, angiograms, tmp_path):
    import timm
    from safetensors.torch import save_file
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    save_file(timm.create_model('test_convnext').state_dict(), tmp_path / 'first.safetensors')
    (tmp_path / 'my_metric.py').write_text(FALLING)
    (config := tmp_path / 'mine.py').write_text(f"""
_base_ = {str(tiny_config)!r}
{WITH_FALLING}
test_evaluator = dict(type='Falling')
pretrained = {str(tmp_path / 'first.safetensors')!r}
timm_backbone = dict(_delete_=True, type='TimmBackbone', model_name='test_convnext')
giou = dict(_delete_=True, type='mmdet.GIoULoss')
model = dict(extractor=dict(
    backbone=dict(timm_backbone, out_indices=(0, 1)),
    rpn_head=dict(loss_bbox=giou),
    bbox_head=dict(loss_bbox=giou, loss_cls=dict(type='mmdet.FocalLoss')),
))
train_cfg = dict(max_epochs=5, val_interval=1)
stop = dict(type='EarlyStoppingHook', monitor='mine/falling', rule='greater', patience=1)
custom_hooks = [{EMA}, stop]
visualizer = dict(vis_backends=[dict(type='TensorboardVisBackend')])
work_dir = {str(tmp_path / 'run')!r}
""")
    place = dict(PYTHONPATH=f'{ROOT}:{tmp_path}:{ROOT / "tests"}', PATH='')
    process(sys.executable, ROOT / 'tools/train.py', config, **place)
    events = EventAccumulator(str(next(tmp_path.glob('run/*/vis_data')))).Reload()
    assert {'loss_bbox', 'val/score', 'mine/length'} <= set(events.Tags()['scalars'])
    process(sys.executable, ROOT / 'tools/test.py', config, tmp_path / 'run/model.pth', **place)
    results, references = (read(tmp_path / f'run/{x}.json') for x in ('metrics', 'references'))
    lengths = [len(references[id_]) for id_ in read(tmp_path / 'run/protocol.json')['seen']]
    assert results['metrics']['seen/mine/length'] == pytest.approx(sum(lengths) / len(lengths))
    assert results['run']['training']['epochs'] == 2
    (tmp_path / 'first.safetensors').unlink()
    assert ReportInferencer(tmp_path / 'run/model.pth')(angiograms / 'images/case_001')[0]['report']
