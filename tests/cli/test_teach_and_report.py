import shutil
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from running import ROOT, edited_copy, process, read, refusal, verb
from tiny import UNHEARD

from mmfwsrg.apis import ReportInferencer
from mmfwsrg.datasets.folder import load_dataset
from mmfwsrg.engine.checkpoint import load_checkpoint


@pytest.fixture(scope='module')
def taught(tmp_path_factory, trained, support):
    before = (trained / 'model.pth').read_bytes()
    out = tmp_path_factory.mktemp('taught') / 'taught.pth'
    verb('teach', trained / 'model.pth', support, '--out', out)
    assert (trained / 'model.pth').read_bytes() == before
    return out


@pytest.fixture
def case(angiograms):
    return (
        next(c for c in load_dataset(angiograms).cases if len(c.diseases) > 1).frames[0].path.parent
    )


def renamed(support, folder, name):
    def rename(coco):
        coco['categories'] = [{'id': coco['annotations'][0]['category_id'], 'name': name}]

    return edited_copy(support, folder, rename)


def test_a_name_that_training_never_met_is_written_and_linked(taught, support):
    inferencer = ReportInferencer(taught)
    assert 'quokka' not in inferencer.checkpoint.model.report_head.vocabulary.words
    assert inferencer.taught == {UNHEARD[0]: 5}
    frames = [frame for case in load_dataset(support).cases for frame in case.frames]
    hits = 0
    for frame, report in zip(frames, inferencer([frame.path for frame in frames])):
        for sentence in report['sentences']:
            if UNHEARD[0] in sentence['text'].lower():
                linked = [report['lesions'][n] for n in sentence['lesions']]
                best = next(lesion for lesion in linked if lesion['disease'] == UNHEARD[0])
                hits += np.abs(np.subtract(best['bbox'], frame.boxes[0].bbox)).max() < 12
    assert hits >= 2


def test_teaching_twice_keeps_the_earlier_diseases(taught, support, tmp_path, capsys):
    verb(
        'teach', taught, renamed(support, tmp_path / 's', UNHEARD[1]), '--out', tmp_path / 'two.pth'
    )
    assert f'{UNHEARD[1]}: the new model finds' in capsys.readouterr().out
    first, second = (load_checkpoint(path).model for path in (taught, tmp_path / 'two.pth'))
    assert second.diseases.names == [*first.diseases.names, UNHEARD[1]]
    assert second.diseases.shots == dict.fromkeys(UNHEARD, 5)
    rows = [model.extractor.bbox_head.visual.rows for model in (first, second)]
    assert torch.equal(rows[0], rows[1][:-1])
    assert torch.equal(
        first.diseases.vectors()[: len(rows[0])], second.diseases.vectors()[: len(rows[0])]
    )


def test_teaching_with_data_fine_tunes(taught, support, angiograms, tmp_path):
    second = renamed(support, tmp_path / 's', UNHEARD[1])
    verb('teach', taught, second, '--out', tmp_path / 'new.pth', '--data', angiograms)
    old, new = (load_checkpoint(path).model.extractor for path in (taught, tmp_path / 'new.pth'))
    assert not torch.equal(old.rpn_head.conv.weight, new.rpn_head.conv.weight)


@pytest.mark.parametrize('name', [UNHEARD[0], 'Quokka Spots', 'focal leakage'])
def test_a_name_that_exists_is_a_named_clash(name, taught, support, tmp_path):
    message = refusal(
        'teach', taught, renamed(support, tmp_path / 's', name), '--out', tmp_path / 'n.pth'
    )
    assert repr(name) in message and not (tmp_path / 'n.pth').exists()


def test_teach_never_overwrites(taught, support):
    assert 'never overwritten' in refusal('teach', taught, support, '--out', taught)


def test_report_needs_only_the_checkpoint(taught, case, tmp_path):
    shutil.copy(taught, tmp_path)
    offline = dict(HF_HUB_OFFLINE='1', HF_HOME=str(tmp_path / 'empty'))
    words = [tmp_path / taught.name, case, '--out', tmp_path / 'out', '--import', 'tiny']
    done = process(sys.executable, ROOT / 'tools/report.py', *words, **offline)
    assert done.stderr == ''
    written = read(tmp_path / 'out' / f'{case.name}.json')
    assert written['report'] == ReportInferencer(taught)(case)[0]['report']
    assert written['lesions'][0].keys() == {'id', 'frame', 'bbox', 'disease', 'score'}
    assert {f'{case.name}.html', 'index.html'} <= {
        path.name for path in (tmp_path / 'out').iterdir()
    }


def test_a_bad_case_is_named_and_the_others_finish(taught, case, tmp_path):
    folders = [
        shutil.copytree(case, tmp_path / name) for name in ('a/eye', 'b/Eye', 'cut', 'c/index')
    ]
    frame = next(folders[2].iterdir())
    frame.write_bytes(frame.read_bytes()[:-200])
    message = refusal('report', taught, *folders, tmp_path / 'absent', '--out', tmp_path / 'out')
    assert str(frame) in message and 'absent' in message
    written = sorted((tmp_path / 'out').glob('*.json'))
    assert [path.name for path in written] == ['Eye-2.json', 'eye.json', 'index-2.json']
    assert len({read(path)['report'] for path in written}) == 1


def test_frames_as_people_save_them_give_the_same_lesions(taught, case, tmp_path):
    (folder := tmp_path / 'œil gauche').mkdir()
    (folder / 'Thumbs.db').write_bytes(b'x')
    (folder / '._1.jpg').write_bytes(b'x')
    turned = Image.Exif()
    turned[0x0112] = 6
    for number, path in enumerate(sorted(case.iterdir()), 9):
        image = Image.open(path).convert('RGBA' if number % 2 else 'RGB')
        image.rotate(90, expand=True).save(folder / f'{number}.PNG', exif=turned)
    clean, saved = ReportInferencer(taught)([case, folder])
    assert saved['report'] == clean['report']
    assert saved['lesions'][0]['bbox'] == pytest.approx(clean['lesions'][0]['bbox'], abs=0.02)


def test_boxes_are_in_each_frames_own_pixels(taught, case, tmp_path):
    image = Image.open(sorted(case.iterdir())[-1])
    image.save(tmp_path / 'same.png')
    image.resize((256, 128), Image.Resampling.BICUBIC).save(tmp_path / 'wide.png')
    [report] = ReportInferencer(taught)(tmp_path)
    same, wide = (
        [lesion['bbox'] for lesion in report['lesions'] if lesion['frame'] == name]
        for name in ('same.png', 'wide.png')
    )
    assert np.abs(np.divide(wide, [4, 2, 4, 2]) - same[0]).max(1).min() < 2


def test_a_case_without_lesions_still_gets_a_report(taught, case):
    inferencer = ReportInferencer(taught)
    inferencer.checkpoint.model.extractor.threshold.fill_(1)
    [report] = inferencer(case)
    assert report['report'] and 'not the same as healthy' in report['note']


def test_a_long_case_is_streamed_with_the_same_result(taught, case, tmp_path, monkeypatch):
    inferencer = ReportInferencer(taught)
    inferencer.checkpoint.model.extractor.chunk = 1
    whole, loads, load = inferencer(case), [], inferencer.frames.load
    monkeypatch.setattr('mmfwsrg.datasets.loader.BATCH_PIXELS', 1)
    monkeypatch.setattr(inferencer.frames, 'load', lambda f: loads.append(len(f)) or load(f))
    assert inferencer(case) == whole and set(loads) == {1}

    frame = next(shutil.copytree(case, tmp_path / 'cut').iterdir())
    frame.write_bytes(frame.read_bytes()[:-200])
    failed = []
    done = inferencer.reports([tmp_path / 'cut', case], lambda name, error: failed.append(name))
    assert [c.id for c, _ in done] == [case.name] and failed == ['cut']
