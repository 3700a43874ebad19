import shutil
import sys

import numpy as np
import pytest
from PIL import Image
from running import ROOT, process, read, refusal, verb
from tiny import UNHEARD

from mmfwsrg.apis import ReportInferencer
from mmfwsrg.errors import UserError
from mmfwsrg.io.folder import load_dataset


@pytest.fixture
def case(angiograms):
    return (
        next(c for c in load_dataset(angiograms).cases if len(c.diseases) > 1).frames[0].path.parent
    )


def test_report_needs_only_the_checkpoint(taught, case, tmp_path):
    shutil.copy(taught, tmp_path)
    offline = dict(HF_HUB_OFFLINE='1', HF_HOME=str(tmp_path / 'empty'))
    words = [tmp_path / taught.name, case, '--out', tmp_path / 'out', '--import', 'tiny']
    done = process(sys.executable, ROOT / 'tools/report.py', *words, **offline)
    assert done.stderr == ''
    written = read(tmp_path / 'out' / f'{case.name}.json')
    assert written['report'] == ReportInferencer(taught)(case)[0]['report']
    assert written['lesions'][0].keys() == {
        'id',
        'frame',
        'bbox',
        'disease',
        'score',
        'counted',
        'origin',
    }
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
    for path in folders[2].iterdir():
        shutil.copyfile(next(case.iterdir()), path)
    verb('report', taught, folders[2], '--out', tmp_path / 'out')
    assert (tmp_path / 'out/cut.json').exists()


def test_a_later_run_adds_to_the_folder_and_replaces_only_its_own_case(taught, case, tmp_path):
    first, second = (shutil.copytree(case, tmp_path / name / 'eye') for name in 'ab')
    (second / 'clip.avi').write_bytes(b'RIFF')
    for folder in (first, second, first):
        verb('report', taught, folder, '--out', tmp_path / 'out')
    written = {path.stem: read(path) for path in (tmp_path / 'out').glob('*.json')}
    assert {name: x['source'] for name, x in written.items()} == {
        'eye': str(first),
        'eye-2': str(second),
    }
    assert written['eye-2']['skipped'] == [{'file': 'clip.avi', 'reason': 'not an image'}]
    index = (tmp_path / 'out/index.html').read_text()
    assert index.count('href="eye.html"') == index.count('href="eye-2.html"') == 1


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


@pytest.mark.parametrize('keep_shape', [True, False])
def test_boxes_are_in_each_frames_own_pixels(keep_shape, trained, case, tmp_path):
    image = Image.open(sorted(case.iterdir())[-1])
    # Each wide frame reaches the canvas as the square one does: cut short, or to be stretched.
    scale = (4, 4) if keep_shape else (4, 2)
    wide = image.resize((64 * scale[0], 64 * scale[1]), Image.Resampling.BICUBIC)
    if keep_shape:
        image.paste(0, (0, 56, 64, 64))
        wide = wide.crop((0, 0, 256, 224))
    image.save(tmp_path / 'same.png')
    wide.save(tmp_path / 'wide.png')
    inferencer = ReportInferencer(trained / 'model.pth', amp=False)
    inferencer.frames.keep_shape = keep_shape
    [report] = inferencer(tmp_path)
    same, wide = (
        [lesion['bbox'] for lesion in report['lesions'] if lesion['frame'] == name]
        for name in ('same.png', 'wide.png')
    )
    best = np.minimum(same[0], [64, 56] * 2) if keep_shape else same[0]
    assert np.abs(np.divide(wide, scale * 2) - best).max(1).min() < 2


def test_a_case_without_lesions_still_gets_a_report(trained, case):
    inferencer = ReportInferencer(trained / 'model.pth')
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


@pytest.mark.parametrize('kind', ['taught', 'imprinting'])
def test_detecting_then_writing_is_reporting(kind, request, angiograms):
    inferencer = ReportInferencer(request.getfixturevalue(kind))
    for folder in sorted((angiograms / 'images').iterdir())[:8]:
        assert [inferencer.write(folder, inferencer.detect(folder))] == inferencer(folder)


def test_a_report_follows_the_lesions_that_it_is_given(taught, case):
    inferencer = ReportInferencer(taught)
    drawn = {'frame': '1.jpg', 'bbox': [10, 10, 30, 99], 'disease': UNHEARD[0]}
    result = inferencer.write(case, [drawn | {'disease': 'focal leakage', 'counted': False}, drawn])
    assert inferencer.checkpoint.model.diseases.matcher.asserted(result['report']) == {UNHEARD[0]}
    assert [s['lesions'] for s in result['sentences'] if s['lesions']] == [[1]]
    assert result['lesions'][1]['bbox'] == [10, 10, 30, 64]
    assert inferencer.write(case, [])['note']


@pytest.mark.parametrize(
    ('change', 'words'),
    [
        ({'disease': 'focal leak'}, "Did you mean 'focal leakage'"),
        ({'frame': '1.png'}, "Did you mean '1.jpg'"),
        ({'bbox': [70, 70, 90, 90]}, 'no area inside'),
        ({'bbox': [1, 2, 3]}, 'x1, y1, x2, y2'),
        ({'bbox': [1, 2, 3, float('nan')]}, 'expected a number'),
        ({'score': 90}, 'up to 1'),
    ],
)
def test_a_wrong_lesion_is_named(change, words, taught, case):
    drawn = {'frame': '1.jpg', 'bbox': [10, 10, 30, 30], 'disease': 'focal leakage'}
    with pytest.raises(UserError, match=f'Lesion 1 .*{words}'):
        ReportInferencer(taught).write(case, [drawn, drawn | change])
