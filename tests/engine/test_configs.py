import re

import pytest
import torch
from running import read, refusal, verb

from mmfwsrg.engine.checkpoint import plain
from mmfwsrg.engine.config import SHIPPED, load_config, parse_options
from mmfwsrg.engine.runner.optimization import StepAtSharesLR
from mmfwsrg.engine.training.sizing import choose_canvas, model_sizes
from mmfwsrg.errors import UserError
from mmfwsrg.structures import Case, Frame, TrueBox

NO_NAMES = {'model.extractor.bbox_head.semantic', 'model.case_encoder.multi_view'}


def flat(value, prefix=''):
    if not isinstance(value, dict):
        return {prefix[:-1]: value}
    return {k: v for key, part in value.items() for k, v in flat(part, f'{prefix}{key}.').items()}


def changes(name, base):
    child, parent = (flat(plain(c.to_dict())) for c in (load_config(name, base), load_config(base)))
    return {key for key in child.keys() | parent.keys() if child.get(key) != parent.get(key)}


@pytest.mark.parametrize('base', ['fwsrg_r101', 'fwsrg_r18'])
def test_each_ablation_changes_just_what_it_names(base):
    loss = 'model.extractor.bbox_head.loss_kl'
    assert changes('ablation4', base) == {f'{loss}.type', f'{loss}.temperature'}
    assert changes('ablation3', base) == NO_NAMES
    assert changes('ablation2', base) == {*NO_NAMES, 'adaptation'}
    assert load_config('ablation2', base).adaptation == load_config(base).adaptation[1:]
    kept = {'model.extractor.backbone.depth', 'model.extractor.backbone.type'}
    for key in changes('ablation1', base):
        assert key.startswith(('model.extractor.', 'model.case_encoder.', 'adaptation', 'augment'))
        assert key not in kept


def test_the_papers_other_experiments():
    assert changes('k10', 'fwsrg_r101') == {'data.shots'}
    assert changes('split_32_5_9', 'fwsrg_r101') == {'data.classes'}


@pytest.mark.parametrize('path', sorted(SHIPPED.rglob('*.py')), ids=lambda path: path.stem)
def test_every_config_resolves_by_name(path):
    assert load_config(path.stem).to_dict() == load_config(path).to_dict()


def test_the_literal_schedule_scales_with_the_run():
    optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], 1.0)
    schedule, rates = StepAtSharesLR(optimizer, (0.6, 0.8), end=10), []
    for _ in range(10):
        rates.append(optimizer.param_groups[0]['lr'])
        optimizer.step()
        schedule.step()
    assert rates == pytest.approx([1] * 6 + [0.1] * 2 + [0.01] * 2)


@pytest.mark.parametrize(
    ('lesion', 'canvas'), [(200, [128, 256]), (16, [256, 512]), (2, [512, 1024])]
)
def test_small_lesions_enlarge_the_canvas(lesion, canvas):
    frame = Frame('f', None, 1024, 512, boxes=(TrueBox('d', (0, 0, lesion, lesion)),))
    assert choose_canvas([Case('c', (frame,))], 256, 768, lesion_size=8) == canvas


def test_only_frames_too_large_for_their_lesions_are_tiled():
    def sizes(width, lesion):
        boxes = (TrueBox('d', (0, 0, lesion, lesion)),)
        cases = [Case('c', (Frame('f', None, width, width // 2, boxes=boxes),))]
        canvas = choose_canvas(cases, 256, 768)
        return canvas[1], model_sizes(cases, canvas, 0, 768).get('tile')

    assert sizes(400, 2) == (768, None)
    assert sizes(4096, 400) == (256, None)
    assert sizes(4096, 16) == (2048, 768)
    assert sizes(9000, 4) == (3072, 768)


def test_the_papers_own_sizes_take_real_steps(tiny_config, angiograms, tmp_path, no_java):
    names, small = load_config(tiny_config).text_encoder, 'model.extractor.rpn_head.proposals=4'
    flags = ['--data', angiograms, '--work-dir', tmp_path, '--cfg-options', f'text_encoder={names}']
    flags += ['pretrained=None', 'preprocess.size=64', small, 'model.extractor.regions.samples=8']
    flags += ['model.extractor.regions.unsampled=2', 'train_cfg.max_epochs=1', 'model.max_length=8']
    flags += ['train_dataloader.min_epoch_steps=1', 'train_dataloader.batch_size=16']
    flags += [
        'train_dataloader.max_frames=1',
        'report_cfg.steps_per_epoch=1',
        'adaptation.1.steps=2',
    ]
    flags += ['adaptation.1.views=1', 'adaptation.2.steps=1', 'model.extractor.regions.jittered=2']
    verb('train', 'fwsrg_r101', *flags)
    verb('test', 'fwsrg_r101', tmp_path / 'model.pth', *flags)
    assert read(tmp_path / 'metrics.json')['metrics']['mix/bbox_mAP_50'] is not None


@pytest.mark.parametrize(
    ('option', 'words'),
    [
        ('pretrained=no/such/weights', 'pretrained=FILE'),
        ('text_encoder=no/such/encoder', 'text_encoder=PATH'),
        ('closed_form.encoder=no/such/encoder', 'closed_form.encoder=PATH'),
        ('closed_form.layers=[1,7]', 'with the layers [1, 7]'),
        ('closed_form.rigde=1', "Did you mean 'ridge'"),
        ('closed_form.false_alarms=10', 'is a share'),
        ('preprocess.keep_shape=no', 'must be True or False'),
        ('dat.shots=3', "Did you mean 'data'"),
        ('data.shot=3', "Did you mean 'shots'"),
        ('train_cfg.max_epoch=3', "Did you mean 'max_epochs'"),
        ('model.report_head.widht=3', "'widht'"),
        ('model.extractor.roi_head.bin=3', "Did you mean 'bins'"),
        ('model.case_encoder.type=Lesion', 'not registered'),
        ('adaptation.1.step=3', "Did you mean 'steps'"),
        ('optim_wrapper.optimizer.rate=3', 'rate'),
        ('data.root=nowhere', 'nowhere'),
        ('search.beam=3', "Did you mean 'beam_size'"),
        ('search.beam_size=0', 'beam_size of search must be a whole number from 1, not 0'),
        ('train_dataloader.batch_size=four', "must be a whole number from 1, not 'four'"),
        ('preprocess.size=[256,256]', 'must be a whole number'),
        ('model.joint=no', 'must be True or False'),
        ('adaptation=None', 'must be a list'),
        ('custom_hooks=[Hook]', 'each item a dict'),
        ('adaptation.0.source=crop', "must be 'regions' or 'crops'"),
        ('model.report_head.heads=5', 'divisible'),
        ('model.case_encoder.hide_name=0', 'start from ablations/pointing'),
        ('optim_wrapper.paramwise_cfg.backbone.lr_mult=0.1', "'lr_mult', which would have no"),
        ('optim_wrapper.paramwise_cfg.custom_keys.bakbone.lr_mult=0', "Did you mean 'backbone'"),
        ('optim_wrapper.paramwise_cfg.report_head.lr=1', 'trains no such part'),
        ('optim_wrapper.clip_grad.maxnorm=1', "Did you mean 'max_norm'"),
        ('optim_wrapper.accumulative_count=2', "Did you mean 'accumulative_counts'"),
        ('param_scheduler.0.start_facto=1', "Did you mean 'start_factor'"),
        ('default_hooks.loger.interval=1', "Did you mean 'logger'"),
        ('default_hooks.checkpoint.save_bets=x', "Did you mean 'save_best'"),
        ('default_hooks.checkpoint.save_best=mAP50', 'which is no score'),
        ('val_evaluator.type=ReportMetrics', "Did you mean 'ReportMetric'"),
        ('val_cfg.interval=1', "no option 'interval'"),
        ('visualizer.vis_backends.0.savedir=x', "Did you mean 'save_dir'"),
        ('randomness.sead=1', "Did you mean 'seed'"),
        ('train_dataloader.num_workers=2', 'threads decode'),
        ('train_pipeline=[]', 'transforms in augment'),
        ('load_from=missing.pth', 'does not exist'),
        ('data.fold=3/2', 'A fold is I/N'),
        ('model.extractor.bbox_head.loss_bbox.type=L1Loss', 'mmdet.L1Loss'),
        ('param_scheduler.0.type=Linear', 'Check its spelling'),
        ('pretrained=damaged.json', 'are damaged'),
        ('text_encoder=damaged.json', 'must map names to lists'),
    ],
)
def test_a_wrong_setting_is_named_at_once(option, words, tiny_config, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / 'damaged.json').write_text('[1]')
    config = tiny_config.with_name('steps.py') if 'adaptation.' in option else tiny_config
    if re.match(r'model\.(report_head|case_encoder\.type)', option):
        config = tiny_config.with_name('tiny_decoder.py')
    assert words in refusal('train', config, '--cfg-options', option)
    assert not list(tmp_path.rglob('*.pth'))


@pytest.mark.parametrize(
    ('text', 'value'),
    [
        ('2', 2),
        ('1e-3', 0.001),
        ('None', None),
        ('', ''),
        ('[a]', ['a']),
        ('"[(1, 2), (3, 4)]"', [(1, 2), (3, 4)]),
        ('3, 6', [3, 6]),
        ('My Runs (old)/a=b.pth', 'My Runs (old)/a=b.pth'),
    ],
)
def test_an_option_is_read_as_it_was_typed(text, value):
    assert parse_options([f'key={text}']) == {'key': value}


@pytest.mark.parametrize(
    ('pair', 'cause'),
    [
        ('seed', 'takes KEY=VALUE'),
        ("augment=[dict(type='Reframe',zoom=2)]", 'cannot take a dict'),
        ("writer={'precision': 0.9}", 'cannot take a dict'),
        ('closed_form.layers=[3,6', 'cannot read'),
        ('closed_form.layers=f(3,6)', 'cannot read'),
    ],
)
def test_an_option_that_cannot_be_read_is_named(pair, cause):
    with pytest.raises(UserError, match=cause):
        parse_options([pair])
