"""`score --data`, and `compare` on seeds and folds."""

import json

import numpy as np
import pytest
from running import read, refusal, verb
from scipy import stats

from mmfwsrg.evaluation.bootstrap import RESAMPLES, interval
from mmfwsrg.evaluation.compare.comparison import Comparison
from mmfwsrg.evaluation.compare.groups import load_groups
from mmfwsrg.evaluation.scores import Scores

KEY = 'mix/CIDEr'


def write_run(root, name, value, seed=0, fold=None):
    """Its patients move the score by 0.01."""
    samples = value + np.append(0, np.random.RandomState(0).normal(0, 0.01, RESAMPLES))
    setting = {'patients': 50, 'draws': 1, 'digest': str(fold)}
    scores = Scores({KEY: samples}, {'mix/cases': 50}, settings={'mix': setting})
    (folder := root / f'{name}{seed}{fold and fold[0]}').mkdir()
    config = {'seed': seed, 'data': {'fold': fold}, 'model': {'type': name}}
    about = dict(
        name=name, config=config, training={'seed': seed}, fold=fold, checkpoint=folder.name
    )
    (folder / 'metrics.json').write_text(json.dumps(scores.to_json() | {'run': about}))
    scores.save_samples(folder / 'resamples.npz')
    return folder


def rows(root, key, **values):
    folders = [
        write_run(root, name, value, **{key: n if key == 'seed' else f'{n + 1}/3'})
        for name, own in values.items()
        for n, value in enumerate(own)
    ]
    return Comparison(load_groups(folders)).rows


def test_seeds_are_one_row_whose_interval_is_students(tmp_path):
    [row] = rows(tmp_path, 'seed', a=(values := [4.0, 5.0, 4.5, 4.2, 5.3]))
    expected = stats.t.interval(0.95, 4, np.mean(values), stats.sem(values))
    assert row.values[KEY] == pytest.approx(4.6)
    assert row.intervals[KEY] == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize(('other', 'holds'), [([1.3, 1.8, 1.1], False), ([3.0, 3.1, 2.9], True)])
def test_a_difference_within_the_seeds_spread_does_not_hold(other, holds, tmp_path):
    _, second = rows(tmp_path, 'seed', a=[1.0, 1.3, 1.2], b=other)
    assert (second.differences[KEY].p < 0.05) == holds


def test_no_interval_passes_what_a_score_can_be(tmp_path):
    first, second = rows(tmp_path, 'seed', a=[0.1, 0.0, 3.0], b=[9.9, 10.0, 7.0])
    assert first.intervals[KEY][0] == 0 and second.intervals[KEY][1] == 10
    assert second.differences[KEY].interval[1] == 10


def test_folds_are_paired(tmp_path):
    first, second = rows(tmp_path, 'fold', a=[1.0, 2.0, 3.0], b=[1.2, 2.21, 3.19])
    assert second.differences[KEY].p < 0.05 and np.ptp(first.intervals[KEY]) > 2
    assert first.values['mix/cases'] == 150


def test_one_checkpoint_twice_is_not_two_seeds(tmp_path):
    folder = write_run(tmp_path, 'a', 1.0)
    [first, _] = load_groups([folder, folder])
    assert np.ptp(interval(first.samples(KEY))) > 0.03
    assert 'one checkpoint' in refusal('compare', folder, folder, '--names', 'a', 'a')


def test_score_gives_tests_own_figures_and_compare_takes_them(
    tested, angiograms, tmp_path, no_java
):
    given = [tested / 'predictions.json', tested / 'references.json']
    verb('score', *given, '--out', tmp_path / 'text.json')
    verb('score', *given, '--data', angiograms, '--out', tmp_path / 'mine.json')
    theirs, text, ours = (
        read(x)['metrics']
        for x in (tested / 'metrics.json', tmp_path / 'text.json', tmp_path / 'mine.json')
    )
    for key in ('mix/CIDEr', 'seen/BLEU_4', 'novel/ROUGE_L'):
        assert text[key] == pytest.approx(theirs[key])
    for key in ('mix/CIDEr', 'mix/novel_disease_F1', 'seen/bbox_mAP_50', 'mix/grounding_precision'):
        assert ours[key] == pytest.approx(theirs[key])
    _, second, *_ = Comparison(load_groups([tested, tmp_path / 'mine.json'])).rows
    assert (second.name, second.differences['mix/CIDEr'].value) == ('mine', pytest.approx(0))


def test_another_systems_texts_get_the_scores_on_diseases(tested, angiograms, tmp_path, no_java):
    references = tested / 'references.json'
    verb('score', references, references, '--data', angiograms, '--out', tmp_path / 'a.json')
    metrics = read(tmp_path / 'a.json')['metrics']
    assert metrics['novel/disease_F1'] == metrics['seen/disease_F1'] == 1
    assert metrics['mix/bbox_mAP_50'] is None
    (tmp_path / 'seen.json').write_text(json.dumps(read(tested / 'predictions.json')['seen']))
    verb('score', tmp_path / 'seen.json', references, '--out', tmp_path / 'b.json')
    assert read(tmp_path / 'b.json')['metrics']['CIDEr'] == pytest.approx(
        read(tested / 'metrics.json')['metrics']['seen/CIDEr']
    )
