"""No patient that a checkpoint has met is scored, whatever was done to the dataset since."""

import json
import shutil

import pytest
import torch
from PIL import Image
from running import edited_copy, read, refusal, verb

from mmfwsrg.apis import ReportInferencer
from mmfwsrg.datasets.dataset import CaseDataset
from mmfwsrg.demo.pipeline import write_support
from mmfwsrg.demo.synthetic import write_angiograms
from mmfwsrg.engine.checkpoint import load_checkpoint
from mmfwsrg.engine.teaching import training_cases
from mmfwsrg.engine.testing.held_out import protocol_for
from mmfwsrg.errors import UserError


@pytest.fixture(scope='module')
def checkpoint(trained):
    return load_checkpoint(trained / 'model.pth')


def scored(checkpoint, root, **options):
    data = CaseDataset(root, **options)
    protocol, _ = protocol_for(checkpoint, data, draws=1, target='novel', pinned=None)
    return protocol, {case.id.removeprefix('x') for case in protocol.draws[0].mix}


def drop_a_frame_of_each(coco, root):
    gone = {image['id'] for image in coco['images'] if image['file_name'].endswith('/1.jpg')}
    coco['images'] = [image for image in coco['images'] if image['id'] not in gone]
    coco['annotations'] = [box for box in coco['annotations'] if box['image_id'] not in gone]


def rename_all(coco, root):
    for number, case in enumerate(coco['cases']):
        case.update(id=f'x{case["id"]}', patient_id=f'new {number}')
    for number, image in enumerate(coco['images']):
        Image.open(root / 'images' / image['file_name']).save(root / f'images/{number}.png')
        image.update(file_name=f'{number}.png', case_id=f'x{image["case_id"]}')


def mark_all_test(coco, root):
    for case in coco['cases']:
        case['split'] = 'test'


def make_all_novel(coco, root):
    novel = read(root / 'classes.json')['novel'][0]
    [category] = [x['id'] for x in coco['categories'] if x['name'] == novel]
    for box in coco['annotations']:
        box['category_id'] = category


@pytest.mark.parametrize('seed', [0, 1])
@pytest.mark.parametrize(
    'edit', [None, drop_a_frame_of_each, rename_all, mark_all_test, make_all_novel]
)
def test_no_edit_lets_a_training_patient_be_scored(
    edit, seed, checkpoint, trained, angiograms, tmp_path
):
    root, before = tmp_path / 'copy', read(trained / 'protocol.json')
    edited_copy(angiograms, root, lambda coco: edit and edit(coco, root))
    protocol, ids = scored(checkpoint, root, seed=seed)
    assert len(ids) > 10 and not ids & {*before['train'], *before['val']}
    assert any('Patients left out of the test' in note for note in protocol.notes)
    if edit is not make_all_novel:
        assert ids >= set(before['seen'])
    if edit is None and not seed:
        assert protocol.to_json() | {'notes': 0} == before | {'notes': 0}


def test_a_new_case_of_a_training_patient_is_not_scored(checkpoint, trained, angiograms, tmp_path):
    before = read(trained / 'protocol.json')
    pair = {before['train'][0], before['seen'][0]}

    def join(coco):
        for case in (case for case in coco['cases'] if case['id'] in pair):
            case['patient_id'] = 'one'

    assert not pair & scored(checkpoint, edited_copy(angiograms, tmp_path / 'data', join))[1]


def test_frames_that_were_compressed_again_are_refused(checkpoint, angiograms, tmp_path):
    for path in shutil.copytree(angiograms, tmp_path / 'data').rglob('*.jpg'):
        Image.open(path).resize((128, 128)).save(path, quality=80)
    with pytest.raises(UserError, match='resized or saved again'):
        scored(checkpoint, tmp_path / 'data')


def test_the_training_dataset_with_other_pixels_is_no_other_site(checkpoint, angiograms, tmp_path):
    for path in shutil.copytree(angiograms, tmp_path / 'data').rglob('*.jpg'):
        Image.open(path).rotate(180).save(path)
    with pytest.raises(UserError, match='frame names of the training dataset'):
        scored(checkpoint, tmp_path / 'data')


def test_the_checkpoint_names_no_patient(trained, angiograms):
    content = json.dumps({k: v for k, v in torch.load(trained / 'model.pth').items()}, default=str)
    cases = read(angiograms / 'annotations.json')['cases']
    assert not any(
        f'"{x}' in content
        for case in cases
        for x in (case['id'], case.get('patient_id', case['id']))
    )


def test_another_site_is_scored_whole(steps_config, checkpoint, trained, tmp_path, no_java):
    write_angiograms(root := tmp_path / 'site', cases=60, size=64, seed=5)
    classes = read(root / 'classes.json')
    (root / 'classes.json').write_text(json.dumps(classes | {'seen': classes['seen'][1:]}))
    verb('test', steps_config, trained / 'model.pth', '--data', root, '--work-dir', tmp_path)
    results, cases = read(tmp_path / 'metrics.json'), CaseDataset(root).dataset.cases
    only_seen = [case.id for case in cases if case.diseases <= set(classes['seen'][1:])]
    protocol = read(tmp_path / 'protocol.json')
    kept = [x for x in only_seen if 'its patient has' not in protocol['left_out'].get(x, '')]
    assert protocol['seen'] == kept and len(kept) > 20
    assert 'FineTune' not in str(results['run']['adaptation'])
    assert results['controls']['constant_report']['seen/CIDEr'] > 0
    with pytest.raises(UserError, match='trained on no frame'):
        training_cases(checkpoint, edited_copy(root, tmp_path / 'other', lambda coco: None), [])


def test_teaching_with_renamed_data_takes_only_training_cases(
    checkpoint, trained, angiograms, tmp_path
):
    root = tmp_path / 'copy'
    cases = training_cases(
        checkpoint, edited_copy(angiograms, root, lambda x: rename_all(x, root)), []
    )
    assert {case.id[1:] for case in cases} == set(read(trained / 'protocol.json')['train'])


def test_a_taught_checkpoint_is_scored_as_it_is(
    tiny_config, trained, tested, angiograms, tmp_path, no_java
):
    frames = [
        x for own in read(tested / 'protocol.json')['draws'][0]['support'].values() for x in own
    ]
    write_support(angiograms, frames, tmp_path / 'support')
    verb('teach', trained / 'model.pth', tmp_path / 'support', '--out', model := tmp_path / 'm.pth')
    verb('test', tiny_config, model, '--work-dir', tmp_path)
    [draw] = read(tmp_path / 'predictions.json')['draws']
    assert draw['novel'] and not draw['mix'].keys() & {x.partition('/')[0] for x in frames}
    results = ReportInferencer(model, amp=False)([angiograms / 'images' / x for x in draw['mix']])
    assert [x['report'] for x in results] == [x['report'] for x in draw['mix'].values()]
    assert 'scored as it is' in refusal(
        'test', tiny_config, model, '--draws', 2, '--work-dir', tmp_path
    )


def test_metrics_state_the_checkpoints_own_training(tested):
    run = read(tested / 'metrics.json')['run']
    assert run['config']['train_cfg']['max_epochs'] == 4  # The config that `test` was given has 1.
    assert (run['training']['epochs'], run['training']['steps']) == (4, 400)


@pytest.mark.parametrize('total', [2, 3, 5])
def test_folds_test_each_patient_once_and_never_train_on_them(total, angiograms):
    protocols = [CaseDataset(angiograms, fold=f'{n}/{total}').protocol() for n in range(total)]
    tested = [{case.patient for case in x.draws[0].mix} for x in protocols]
    assert sum(map(len, tested)) == len(set.union(*tested))
    assert {x.patient for x in protocols[0].train} <= set.union(*tested[1:])
    for protocol, own in zip(protocols, tested):
        assert protocol.val and not own & {x.patient for x in (*protocol.train, *protocol.val)}


def test_folds_are_trained_tested_and_compared(tiny_config, tmp_path, capsys, no_java):
    for n in (1, 2):
        verb('train', tiny_config, '--fold', f'{n}/2', '--work-dir', tmp_path / str(n))
        trained = read(tmp_path / f'{n}/protocol.json')
        verb('test', tiny_config, tmp_path / f'{n}/model.pth', '--work-dir', tmp_path / str(n))
        assert read(tmp_path / f'{n}/protocol.json')['draws'] == trained['draws']
    words = ['test', tiny_config, tmp_path / '1/model.pth', '--work-dir', tmp_path]
    assert 'trained for fold 1/2' in refusal(*words, '--fold', '2/2')
    verb('compare', tmp_path / '1', tmp_path / '2', '--out', tmp_path / 'out')
    assert '2 folds' in (tmp_path / 'out/tables.md').read_text()
