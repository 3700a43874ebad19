"""The second promise, from training to the report."""

import re
import shutil
import zipfile
from dataclasses import replace

import matplotlib.cbook
import numpy as np
import pytest
import torch
from PIL import Image
from running import edited_copy, read, renamed, verb
from tiny import write_config

from mmfwsrg.apis import ReportInferencer
from mmfwsrg.datasets.dataset import CaseDataset
from mmfwsrg.demo.synthetic import write_angiograms
from mmfwsrg.engine.training.writer_stage import fit_writer
from mmfwsrg.io.folder import load_dataset
from mmfwsrg.models.writer import Confirmation

ON_TIME = re.compile('which|phase|time')
PRIVATE = [b'quenby', b'tavish', b'zorvik', b'5512093', b'2021', b'palpable', b'herd']


@pytest.fixture(scope='module')
def strangers(tmp_path_factory):
    write_angiograms(root := tmp_path_factory.mktemp('strangers'), cases=60, size=64, seed=2)
    return load_dataset(root).cases


def with_true_boxes(inferencer, frames, folder):
    folder.mkdir(parents=True)
    lesions = []
    for number, frame in enumerate(frames):
        shutil.copy(frame.path, folder / f'{number}.jpg')
        known = (box for box in frame.boxes if box.disease in inferencer.diseases)
        lesions += [dict(frame=f'{number}.jpg', bbox=x.bbox, disease=x.disease) for x in known]
    return inferencer.write(folder, lesions)


@pytest.mark.parametrize('base', ['fwsrg_plus_r18', 'pointing'])
def test_nothing_private_reaches_a_checkpoint(base, angiograms, tmp_path, capsys):
    def edit(coco):
        for number, case in enumerate(coco['cases']):
            own = f' zorvik{"abcdefgh"[number % 8]}{"abcdefgh"[number // 8]} is cooperative.'
            case['report'] = (
                f'Patient Orla Quenby, MRN 5512093\nHISTORY: Palpable lump.\nCOMPARISON: 03/14/2021'
                f'\nFINDINGS: {case["report"]}{own}\nIra Tavish'
            )
        for case in coco['cases'][:4]:
            case['report'] = 'Bei 8 Uhr echoarmer Herd, keine Zyste nachweisbar.'

    data = edited_copy(angiograms, tmp_path / 'data', edit)
    verb('check', data, '--out', tmp_path / 'samples', '--quick')
    printed = capsys.readouterr().out
    for words in ('identifiers taken', 'names taken', 'comparison taken', 'in German'):
        assert words in printed
    verb('train', write_config(tmp_path, data, base), '--work-dir', tmp_path / 'run')
    stored = read_text_parts(tmp_path / 'run/model.pth')
    assert b'quadrant' in stored or b'eye' in stored
    assert not [word for word in PRIVATE if word in stored or word.decode() in printed.lower()]


def read_text_parts(checkpoint):
    with zipfile.ZipFile(checkpoint) as archive:
        return archive.read(next(x for x in archive.namelist() if x.endswith('data.pkl'))).lower()


def test_check_counts_the_reports_that_a_decoder_would_cut(angiograms, tmp_path, capsys):
    def lengthen(coco):
        for case in coco['cases']:
            case['report'] = 'The vessels fill normally. ' * 100 + case['report']

    verb('check', edited_copy(angiograms, tmp_path / 'data', lengthen), '--out', tmp_path / 'out')
    count = len(CaseDataset(angiograms).protocol().train)
    assert f'first 400 tokens of a report, which cuts {count} ' in capsys.readouterr().out


def test_time_is_spoken_of_only_where_the_frames_can_show_it(trained, strangers, tmp_path):
    inferencer = ReportInferencer(trained / 'model.pth')
    series = [
        [replace(x, boxes=tuple(b for b in x.boxes if b.disease == leak)) for x in case.frames]
        for case in strangers
        for leak in case.diseases & {'linear leakage', 'stellate leakage'}
        if case.frames[0].annotated and case.frames[-1].annotated
    ]
    assert len(series) > 1
    for number, frames in enumerate(series):
        orders = dict(forward=frames, back=frames[::-1], one=frames[:1], frozen=frames[:1] * 3)
        said = {
            k: with_true_boxes(inferencer, x, tmp_path / f'{number}{k}') for k, x in orders.items()
        }
        areas = [said[key]['findings'][0]['change']['area'] for key in ('forward', 'back')]
        assert areas[0] > 1 > areas[1]
        assert not re.search('shrinks', said['forward']['report'])
        assert not re.search('grows|spreads', said['back']['report'])
        assert not ON_TIME.search(said['one']['report'] + said['frozen']['report'])


def test_views_are_never_read_as_time(tiny_config, trained, angiograms, strangers, tmp_path):
    data = edited_copy(angiograms, tmp_path / 'data', lambda coco: coco.pop('frames'))
    reuse = ['--cfg-options', f'extractor_from={trained / "model.pth"}']
    verb('train', tiny_config, '--data', data, '--work-dir', tmp_path / 'run', *reuse)
    for folder, has_time in ((trained, True), (tmp_path / 'run', False)):
        inferencer = ReportInferencer(folder / 'model.pth')
        cases = ((x.frames, tmp_path / f'{has_time}{x.id}') for x in strangers[:15])
        text = ' '.join(with_true_boxes(inferencer, *case)['report'] for case in cases)
        assert bool(ON_TIME.search(text)) == inferencer.info()['time_series'] == has_time


def test_the_same_boxes_under_two_names_differ_only_in_the_name(
    trained, support, strangers, tmp_path
):
    case, reports = strangers[0].frames[0].path.parent, []
    boxes = [('1.jpg', [8, 8, 24, 24]), ('2.jpg', [8, 8, 24, 24]), ('2.jpg', [40, 40, 56, 56])]
    for name in ('annular leakage', 'Ring scars'):
        inferencer = ReportInferencer(trained / 'model.pth')
        inferencer.teach(renamed(support, tmp_path / name, name))
        written = inferencer.write(
            case, [dict(frame=f, bbox=box, disease=name) for f, box in boxes]
        )
        assert [finding['taught'] for finding in written['findings']] == [True, True]
        reports.append(written['report'].replace(name, 'NAME'))
    assert reports[0] == reports[1] and 'NAME' in reports[0]


def test_every_sentence_has_a_basis_and_every_counted_lesion_a_finding(tested):
    for report in read(tested / 'predictions.json')['draws'][0]['mix'].values():
        assert {x['basis'] for x in report['sentences']} <= {'predicted', 'measured', 'standard'}
        grouped = sorted(id for finding in report['findings'] for id in finding['lesions'])
        assert grouped == [x['id'] for x in report['lesions'] if x['counted']]


def test_a_doubted_box_is_listed_but_does_not_count_unless_a_person_gives_it(
    trained, strangers, tmp_path
):
    inferencer = ReportInferencer(trained / 'model.pth')
    inferencer.checkpoint = replace(inferencer.checkpoint, confirmation=None)
    folders = (case.frames[0].path.parent for case in strangers)
    folder, before = next((x, r) for x in folders if (r := inferencer(x)[0])['findings'])
    width = 6 * inferencer.checkpoint.reporter().encode(strangers[0].frames[0]).shape[-1]
    doubting = Confirmation(torch.zeros(width), -1, torch.zeros(0), threshold=0.5)
    replace(inferencer.checkpoint, confirmation=doubting).save(tmp_path / 'model.pth')
    later = ReportInferencer(tmp_path / 'model.pth')
    [after] = later(folder)
    assert (
        after['lesions']
        == later.detect(folder)
        == [x | {'counted': False} for x in before['lesions']]
    )
    assert not after['findings'] and 'not the same as healthy' in after['note']
    assert later.write(folder, before['lesions']) == before


def test_info_lists_the_phrases(trained, capsys):
    verb('info', trained / 'model.pth')
    assert re.search(r'\d+% of \d+ +\* in the \w+ \w+', capsys.readouterr().out)


def test_a_blank_frame_is_flagged_and_can_be_forced(taught, tmp_path, capsys):
    Image.new('L', (64, 64)).save(black := tmp_path / 'black.png')
    verb('report', taught, black, '--out', tmp_path / 'plain')
    verb('report', taught, black, '--out', tmp_path / 'forced', '--force')
    plain, forced = (read(tmp_path / name / 'black.json') for name in ('plain', 'forced'))
    assert plain['unfamiliar'] and not (plain['findings'] or plain['lesions'] or plain['forced'])
    assert 'eye' not in plain['report'] and '--force' in capsys.readouterr().out
    assert forced['unfamiliar'] and forced['forced'] and 'forced' in forced['note']


def test_other_pictures_are_unfamiliar_and_other_patients_are_not(
    default_features, trained, angiograms, strangers, tmp_path
):
    inferencer = ReportInferencer(trained / 'model.pth')
    checkpoint = replace(inferencer.checkpoint, features=default_features)
    inferencer.checkpoint = fit_writer(checkpoint, CaseDataset(angiograms).protocol().train, [])
    own = inferencer([case.frames[0].path.parent for case in strangers[:25]])
    assert not any(report['unfamiliar_frames'] for report in own)

    Image.open(strangers[0].frames[0].path).resize((200, 200)).save(tmp_path / 'a.jpg', quality=60)
    Image.open(matplotlib.cbook.get_sample_data('grace_hopper.jpg')).save(tmp_path / 'b.png')
    noise = np.random.default_rng(0).integers(256, size=(64, 64), dtype=np.uint8)
    Image.fromarray(noise).save(tmp_path / 'c.png')
    alone = inferencer([tmp_path / name for name in ('a.jpg', 'b.png', 'c.png')])
    assert [report['unfamiliar'] for report in alone] == [False, True, True]

    (tmp_path / 'c.png').unlink()
    [mixed] = inferencer(tmp_path)
    assert (mixed['unfamiliar'], mixed['unfamiliar_frames']) == (False, ['b.png'])
    assert 'b.png' in mixed['note'] and all(x['frame'] == 'a.jpg' for x in mixed['lesions'])
