"""What users stored keeps opening. Never rewrite a folder of `tests/stored`; add one."""

from pathlib import Path

import pytest
from running import read

from mmfwsrg.apis import ReportInferencer
from mmfwsrg.datasets.folder import load_classes, load_dataset

FORMATS = sorted((Path(__file__).parents[1] / 'stored').glob('format_*'))


@pytest.mark.parametrize('folder', FORMATS, ids=lambda folder: folder.name)
def test_a_stored_dataset_and_checkpoint_give_what_they_gave(folder):
    expected, dataset = read(folder / 'expected.json'), load_dataset(folder / 'data')
    assert {case.id: sorted(case.diseases) for case in dataset.cases} == expected['diseases']
    assert all(case.report for case in dataset.cases) and not dataset.notes

    inferencer = ReportInferencer(folder / 'model.pth', device='cpu', amp=False)
    assert inferencer.diseases == list(load_classes(dataset).seen)
    for result in inferencer([case.frames[0].path.parent for case in dataset.cases]):
        report, score = expected['reports'][result['case']]
        assert result['report'] == report
        assert result['lesions'][0]['score'] == pytest.approx(score, abs=1e-3)
    assert inferencer.teach(folder / 'data').keys() == set(expected['teachable'])
