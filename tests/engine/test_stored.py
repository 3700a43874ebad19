"""What users stored keeps opening. Never rewrite a folder of `tests/stored`; add one."""

from pathlib import Path

import pytest
import torch
from running import edited_copy, read, same_weights, verb

from mmfwsrg.apis import ReportInferencer
from mmfwsrg.engine.migrations import FORMAT
from mmfwsrg.io.folder import load_classes, load_dataset

FORMATS = sorted((Path(__file__).parents[1] / 'stored').glob('format_*'))
DATA = FORMATS[0] / 'data'
"""Datasets have had only one format."""


@pytest.mark.parametrize('folder', FORMATS, ids=lambda folder: folder.name)
def test_a_stored_dataset_and_checkpoint_give_what_they_gave(folder):
    expected, dataset = read(folder / 'expected.json'), load_dataset(DATA)
    assert {case.id: sorted(case.diseases) for case in dataset.cases} == expected['diseases']
    assert all(case.report for case in dataset.cases) and not dataset.notes

    inferencer = ReportInferencer(folder / 'model.pth', device='cpu', amp=False)
    assert inferencer.diseases == [*load_classes(dataset).seen, *expected.get('taught', ())]
    for result in inferencer([case.frames[0].path.parent for case in dataset.cases]):
        report, score = expected['reports'][result['case']]
        assert result['report'] == report
        assert result['lesions'][0]['score'] == pytest.approx(score, abs=1e-3)
        for name, scores in expected.get('taught', {}).items():
            best = next(x['score'] for x in result['lesions'] if x['disease'] == name)
            assert best == pytest.approx(scores[result['case']], abs=2e-3)
    assert inferencer.teach(DATA).keys() == set(expected['teachable'])
    steps = [{'type': 'FineTune', 'steps': 3}, {'type': 'Calibrate'}]
    assert inferencer.checkpoint.spec.adaptation[-2:] == ([] if 'taught' in expected else steps)


def test_a_disease_taught_in_format_2_stays_through_more_teaching(tmp_path, capsys):
    folder, cases = FORMATS[0].with_name('taught_format_2'), sorted((DATA / 'images').iterdir())
    expected, inferencer = (
        read(folder / 'expected.json'),
        ReportInferencer(folder / 'model.pth', amp=False),
    )
    assert inferencer.taught == expected['taught']
    assert {x['case']: x['report'] for x in inferencer(cases)} == expected['reports']

    def rename(coco):
        [category] = [c for c in coco['categories'] if c['name'] == 'annular leakage']
        category.update(name='stellate staining', aliases=[])
        coco['categories'] = [
            c for c in coco['categories'] if c is category or c['name'] != category['name']
        ]

    second = edited_copy(DATA, tmp_path / 'support', rename)
    verb('teach', folder / 'model.pth', second, '--out', tmp_path / 'new.pth')
    later = ReportInferencer(tmp_path / 'new.pth', amp=False)
    assert later.taught == expected['taught'] | {'stellate staining': 2}
    later.forget('stellate staining')
    assert later(cases) == inferencer(cases)
    verb('info', tmp_path / 'new.pth')
    assert 'Taught from 2 frames, and not assessed' in capsys.readouterr().out


def test_every_format_is_stored():
    stored = [torch.load(folder / 'model.pth')['format'] for folder in FORMATS]
    assert stored == list(range(1, FORMAT + 1))


def test_a_run_saved_in_format_1_resumes(tiny_config, tmp_path):
    verb('train', tiny_config, '--work-dir', tmp_path / 'new')
    content = torch.load(tmp_path / 'new/epoch_1.pth')
    for weights in (content['weights'], content['run']['best']['weights']):
        del weights['extractor.bbox_head.log_priors']
    (tmp_path / 'old').mkdir()
    torch.save(content | {'format': 1}, tmp_path / 'old/epoch_1.pth')
    verb('train', tiny_config, '--work-dir', tmp_path / 'old', '--resume')
    assert same_weights(tmp_path / 'old/model.pth', tmp_path / 'new/model.pth')
