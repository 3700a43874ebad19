import json
import pickle

import numpy as np
import pytest
from PIL import Image
from running import read
from tiny import UNHEARD

from mmfwsrg.apis import ReportInferencer, test, train
from mmfwsrg.errors import UserError


@pytest.fixture(scope='module')
def inferencer(taught):
    return ReportInferencer(taught)


@pytest.fixture
def folders(angiograms):
    return sorted((angiograms / 'images').iterdir())[:2]


def pictures(folder):
    return [Image.open(path) for path in sorted(folder.iterdir())]


def gist(result):
    return result['report'], [(x['bbox'], x['disease']) for x in result['lesions'] if x['counted']]


@pytest.mark.parametrize(
    'form',
    [
        lambda x: x,
        np.asarray,
        lambda x: np.asarray(x.convert('RGBA')),
        lambda x: np.asarray(x) / 255,
        lambda x: np.asarray(x).astype(np.uint16) * 257,
    ],
)
def test_pictures_in_memory_give_the_report_of_their_files(form, inferencer, folders):
    for folder in folders:  # The second has the first one's frame names, and must not hit a cache.
        [result] = inferencer([form(x) for x in pictures(folder)])
        assert gist(result) == gist(inferencer(folder)[0])
        assert result['source'] is None


def test_a_list_of_lists_is_several_cases(inferencer, folders):
    results = inferencer([pictures(folders[0]), folders[1], pictures(folders[1])[0]])
    assert [len(x['frames']) for x in results] == [*(len(pictures(x)) for x in folders), 1]
    assert len(inferencer(np.array([str(x) for x in folders]))) == 2
    frames = pictures(folders[0])
    assert inferencer.write(frames, inferencer.detect(frames))['report'] == results[0]['report']


@pytest.mark.parametrize(
    ('given', 'words'),
    [
        (np.zeros((3, 64, 64)), 'shape'),
        (np.zeros((0, 64)), 'shape'),
        (np.zeros((8, 8), complex), 'not numbers'),
        (np.broadcast_to(0, (20_000, 20_000)), 'megapixels'),
        ([np.zeros((8, 8))] * 2001, '2,000 frames'),
        (7, 'A case is a path'),
    ],
)
def test_what_is_no_case_is_named(given, words, inferencer):
    with pytest.raises(UserError, match=words):
        inferencer(given)


def test_a_result_is_a_dict_that_shows_itself(inferencer, folders, tmp_path):
    Image.open(folders[0] / '1.jpg').save(path := tmp_path / '<script>.png')
    result = inferencer.write(
        path, [{'frame': path.name, 'bbox': [9, 9, 30, 30], 'disease': UNHEARD[0]}]
    )
    html = result._repr_html_()
    assert UNHEARD[0] in html and 'data:image/jpeg' in html and '<script' not in html
    assert json.loads(json.dumps(result)) == pickle.loads(pickle.dumps(result)) == result
    assert inferencer(folders)._repr_html_().count('<h4>') == 2


def test_train_and_test_are_functions(tiny_config, angiograms, tmp_path, no_java):
    model = train(tiny_config, angiograms, tmp_path, cfg_options={'data.shots': 2})
    metrics = test(tiny_config, model, work_dir=tmp_path, cfg_options={'data.shots': 2})
    assert metrics['metrics'] == read(tmp_path / 'metrics.json')['metrics']
    assert metrics['run']['shots'] == 2
