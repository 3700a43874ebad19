import json
import socket
import sys
from dataclasses import replace

import pytest
import torch
from running import ROOT, edited_copy, process, read, refusal, verb

from mmfwsrg.apis import ReportInferencer
from mmfwsrg.datasets.dataset import CaseDataset
from mmfwsrg.demo.pipeline import write_support
from mmfwsrg.engine.checkpoint import digest, load_checkpoint
from mmfwsrg.engine.config import load_config
from mmfwsrg.engine.inference.prediction import PredictionTask, run_tasks
from mmfwsrg.engine.testing.held_out import protocol_for
from mmfwsrg.engine.testing.pipeline import predict_draws
from mmfwsrg.errors import UserError
from mmfwsrg.io.folder import load_dataset
from mmfwsrg.models.backbones.frozen import FrozenEncoder
from mmfwsrg.models.detector import LesionDetector
from mmfwsrg.text.mentions import MentionMatcher


def reports(checkpoint, cases):
    given = checkpoint.spec.frame_cache(), checkpoint.reporter()
    [answers] = run_tasks([PredictionTask(checkpoint.teacher, cases)], *given)
    return answers.on(cases)


def test_the_files_keep_their_contract(tested):
    results, protocol = read(tested / 'metrics.json'), read(tested / 'protocol.json')
    keys = ['BLEU_4', 'METEOR', 'CIDEr', 'bbox_mAP', 'disease_F1', 'grounding_recall', 'cases']
    assert {f'{s}/{k}' for s in ('seen', 'novel', 'mix') for k in keys} <= results['metrics'].keys()
    assert results['controls'].keys() == {
        'constant_report',
        'name_all',
        'reference_report',
        'shuffled_cases',
    }
    assert results['run']['adaptation'] == [] and results['run']['closed_form']['ridge'] == 0.1
    for key in ('seen_disease_F1_before', 'novel_case_AUC', 'novel_false_alarms'):
        assert 0 <= results['metrics'][f'mix/{key}'] <= 1
    lost = [v for k, v in results['metrics'].items() if 'novel_lost' in k or 'novel_found' in k]
    assert sum(lost) == pytest.approx(1)
    predictions = read(tested / 'predictions.json')
    for drawn, predicted in zip(protocol['draws'], predictions['draws'], strict=True):
        assert list(predicted['mix']) == drawn['mix']
        said = {x['disease'] for report in predicted['novel'].values() for x in report['lesions']}
        assert said and said <= drawn['support'].keys()
    assert len(list((tested / 'pages').glob('*.html'))) == len(protocol['draws'][0]['mix']) + 1


def test_predictions_do_not_change_without_annotations(trained, angiograms):
    checkpoint, cases = load_checkpoint(trained / 'model.pth'), load_dataset(angiograms).cases[:12]
    bare = [
        replace(c, report='', frames=tuple(replace(f, boxes=(), annotated=False) for f in c.frames))
        for c in cases
    ]
    assert reports(checkpoint, cases) == reports(checkpoint, bare)


def test_swapping_frames_swaps_reports(trained, angiograms):
    checkpoint, cases = load_checkpoint(trained / 'model.pth'), load_dataset(angiograms).cases[:12]
    texts = [report.report for report in reports(checkpoint, cases)]
    swapped = [replace(case, frames=other.frames) for case, other in zip(cases, reversed(cases))]
    assert [report.report for report in reports(checkpoint, swapped)] == texts[::-1] != texts


def test_no_disease_is_asserted_without_a_box(tested, angiograms):
    matcher, count = MentionMatcher(load_dataset(angiograms).diseases), 0
    for report in read(tested / 'predictions.json')['draws'][0]['mix'].values():
        counted = {x['disease'] for x in report['lesions'] if x['counted']}
        assert matcher.asserted(report['report']) == counted
        for sentence in report['sentences']:
            linked = [report['lesions'][n] for n in sentence['lesions']]
            assert matcher.asserted(sentence['text']) == {lesion['disease'] for lesion in linked}
            assert all(x['counted'] and x['score'] >= report['threshold'] - 1e-4 for x in linked)
            count += bool(linked)
    assert count > 5


def test_each_draw_starts_from_the_untouched_checkpoint(steps_config, trained):
    checkpoint = load_checkpoint(trained / 'model.pth')
    before = {name: value.clone() for name, value in checkpoint.model.state_dict().items()}
    steps = predict_draws(load_config(steps_config), checkpoint).checkpoint.spec.adaptation
    assert [step['type'] for step in steps][-2:] == ['FineTune', 'Calibrate']
    assert all(torch.equal(before[k], value) for k, value in checkpoint.model.state_dict().items())


def test_draws_and_settings_look_at_each_frame_once(tiny_config, trained, monkeypatch):
    filled, encode, looked, encoded = LesionDetector.pad_batch, FrozenEncoder.__call__, [], []
    monkeypatch.setattr(
        LesionDetector, 'pad_batch', lambda s, f: looked.append(len(f)) or filled(s, f)
    )
    monkeypatch.setattr(FrozenEncoder, '__call__', lambda s, x: encoded.extend(x) or encode(s, x))
    test_run = predict_draws(load_config(tiny_config), load_checkpoint(trained / 'model.pth'), 3)
    queried = {f.name for d in test_run.protocol.draws for c in d.mix for f in c.frames}
    assert sum(looked) == len(queried)
    assert len(encoded) == len(
        queried | {f.name for d in test_run.protocol.draws for f in d.support_frames()}
    )


def test_test_scores_what_teach_makes(tested, trained, angiograms, tmp_path):
    [draw, _] = read(tested / 'protocol.json')['draws']
    drawn = {(frame, name) for name, frames in draw['support'].items() for frame in frames}

    def hide_undrawn_boxes(coco):
        frames = {image['id']: image['file_name'] for image in coco['images']}
        names = {category['id']: category['name'] for category in coco['categories']}
        seen = read(angiograms / 'classes.json')['seen']
        for box in coco['annotations']:
            frame, name = frames[box['image_id']], names[box['category_id']]
            box['iscrowd'] = int(name not in seen and (frame, name) not in drawn)

    data = edited_copy(angiograms, tmp_path / 'data', hide_undrawn_boxes)
    write_support(data, {frame for frame, _ in drawn}, tmp_path / 'support')
    inferencer = ReportInferencer(trained / 'model.pth', amp=False)
    inferencer.teach(tmp_path / 'support')
    scored = read(tested / 'predictions.json')['draws'][0]['mix']
    for result in inferencer([angiograms / 'images' / case for case in draw['mix']]):
        assert result['report'] == scored[result['case']]['report']


def test_a_checkpoint_without_an_encoder_is_tested_by_its_own_steps(
    tiny_config, imprinting, capsys
):
    test_run = predict_draws(load_config(tiny_config), load_checkpoint(imprinting), quick=True)
    assert 'no frozen encoder' in capsys.readouterr().out
    steps = [step['type'] for step in test_run.checkpoint.spec.adaptation]
    assert steps == ['Imprint', 'FitNewRows', 'Calibrate']


def test_an_old_model_trained_without_the_denying_cases_is_accepted(trained, angiograms, tmp_path):
    checkpoint, first = (
        load_checkpoint(trained / 'model.pth'),
        read(trained / 'protocol.json')['train'][0],
    )

    def deny(coco):
        [case] = [case for case in coco['cases'] if case['id'] == first]
        case['report'] += ' No annular leakage.'

    data = CaseDataset(edited_copy(angiograms, tmp_path / 'data', deny))
    protocol, options = data.protocol(), dict(draws=1, target='novel', pinned=None)
    checkpoint.spec.fingerprints.clear()
    checkpoint.spec.trained_on['train'] = digest(c for c in protocol.train if c.id != first)
    protocol_for(checkpoint, data, **options)
    checkpoint.spec.trained_on['train'] = digest(protocol.train[2:])
    with pytest.raises(UserError, match='training cases could be scored'):
        protocol_for(checkpoint, data, **options)


def test_pinned_support_and_val_classes(tiny_config, trained, tested, tmp_path, no_java):
    words = ['test', tiny_config, trained / 'model.pth', '--work-dir', tmp_path]
    verb(*words, '--support', tested / 'protocol.json')
    ours, theirs = (read(d / 'predictions.json')['draws'][0] for d in (tmp_path, tested))
    assert {k: v['report'] for k, v in ours['novel'].items()} == {
        k: v['report'] for k, v in theirs['novel'].items()
    }
    verb(*words, '--classes', 'val')
    assert all(key.startswith('val/') for key in read(tmp_path / 'metrics.json')['metrics'])
    assert 'mix/CIDEr' in read(tmp_path / 'earlier/1/metrics.json')['metrics']


@pytest.mark.parametrize(
    ('option', 'words'),
    [
        ('data.fold=1/3', 'trained for no fold'),
        ('model.extractor.regions.nms_iou=0.01', 'would change nothing'),
        ('optim_wrapper.optimizer.lr=1', 'would change nothing'),
        ('test_cfg.draw=2', "Did you mean 'draws'"),
        ('data.classes=fewer.json', 'other classes'),
    ],
)
def test_a_protocol_that_does_not_fit_is_refused(
    option, words, tiny_config, trained, angiograms, tmp_path
):
    data = edited_copy(angiograms, tmp_path / 'data', lambda coco: None)
    seen, novel = (read(data / 'classes.json')[group] for group in ('seen', 'novel'))
    (data / 'fewer.json').write_text(json.dumps({'seen': seen[1:], 'novel': [seen[0], *novel]}))
    flags = ['--data', data, '--work-dir', tmp_path, '--cfg-options', option]
    assert words in refusal('test', tiny_config, trained / 'model.pth', *flags)


@pytest.mark.parametrize('config', ['tiny.py', 'steps.py'])
def test_two_processes_train_adapt_and_test(config, tiny_config, angiograms, trained, tmp_path):
    tiny_config, protocol = tiny_config.with_name(config), read(trained / 'protocol.json')
    boxed, normal = protocol['train'][0], protocol['train'][1:3]

    def three_cases(coco):
        """One case a process and step, so in every step some process has no box."""
        gone = set(protocol['train'][3:])
        coco['cases'] = [case for case in coco['cases'] if case['id'] not in gone]
        for case in coco['cases']:
            side = 'val' if case['id'] in protocol['val'] else 'test'
            case['split'] = 'train' if case['id'] in (boxed, *normal) else side
        coco['images'] = [image for image in coco['images'] if image['case_id'] not in gone]
        keep = {image['id'] for image in coco['images'] if image['case_id'] not in normal}
        coco['annotations'] = [box for box in coco['annotations'] if box['image_id'] in keep]

    def launch(script, *words):
        with socket.socket() as probe:
            probe.bind(('127.0.0.1', 0))
            port = str(probe.getsockname()[1])
        flags = dict(PORT=port, GLOO_SOCKET_IFNAME='lo', CUDA_VISIBLE_DEVICES='')
        process(ROOT / 'tools' / script, *words, '--import', 'tiny', **flags)

    data = edited_copy(angiograms, tmp_path / 'data', three_cases)
    options = ['--cfg-options', 'train_dataloader.batch_size=1', 'model.joint=True']
    decoding = tiny_config.with_stem(f'{tiny_config.stem}_decoder')
    launch('dist_train.sh', decoding, 2, '--data', data, '--work-dir', tmp_path / 'run', *options)
    assert len(read(tmp_path / 'run/protocol.json')['train']) == 3
    assert load_checkpoint(tmp_path / 'run/model.pth').model.joint

    words = [trained / 'model.pth', '--draws', 2]
    launch('dist_test.sh', tiny_config, words[0], 2, *words[1:], '--work-dir', tmp_path / 'two')
    alone = [sys.executable, ROOT / 'tools/test.py', tiny_config, *words, '--import', 'tiny']
    process(*alone, '--work-dir', tmp_path / 'one', CUDA_VISIBLE_DEVICES='')
    assert (
        read(tmp_path / 'two/metrics.json')['metrics']
        == read(tmp_path / 'one/metrics.json')['metrics']
    )


def test_the_slurm_scripts_pass_their_arguments(tmp_path):
    (tmp_path / 'srun').write_text('#!/bin/sh\necho "$@"\n')
    (tmp_path / 'srun').chmod(0o755)
    path = f'{tmp_path}:/usr/bin:/bin'
    train = process(
        ROOT / 'tools/slurm_train.sh', 'gpu', 'job', 'c.py', 'w', '--amp', PATH=path, GPUS='16'
    )
    assert '-p gpu --job-name=job --gres=gpu:8 --ntasks=16' in train.stdout
    assert train.stdout.endswith('-m mmfwsrg train c.py --work-dir w --amp --launcher slurm\n')
    test = process(ROOT / 'tools/slurm_test.sh', 'gpu', 'job', 'c.py', 'm.pth', PATH=path)
    assert test.stdout.endswith('-m mmfwsrg test c.py m.pth --launcher slurm\n')


def test_true_boxes_show_what_the_detector_costs(tiny_config, trained, tmp_path, no_java):
    verb('test', tiny_config, trained / 'model.pth', '--work-dir', tmp_path, '--boxes')
    results = read(tmp_path / 'metrics.json')
    assert results['metrics']['mix/disease_F1'] == 1 and results['run']['true_boxes']
