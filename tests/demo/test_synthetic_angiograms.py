import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmfwsrg.demo.synthetic import score_places, write_angiograms
from mmfwsrg.demo.synthetic.diseases import GROUPS, PATTERNS, deal_diseases
from mmfwsrg.demo.synthetic.fundus import draw_fundus
from mmfwsrg.demo.synthetic.lesions import draw_lesions
from mmfwsrg.errors import UserError
from mmfwsrg.files import read_json, write_json
from mmfwsrg.io.folder import load_dataset
from mmfwsrg.io.images.reader import read_frame
from mmfwsrg.text.mentions import MentionMatcher
from mmfwsrg.text.tokenizer import tokenize

SIZE = 64
seeds = st.integers(0, 2**32)
sides = st.sampled_from(['left', 'right'])
hands = st.lists(st.sampled_from(PATTERNS), min_size=1, max_size=3, unique=True)


@pytest.fixture(scope='module')
def dataset(tmp_path_factory):
    root = tmp_path_factory.mktemp('angiograms')
    write_angiograms(root, cases=60, size=SIZE)
    return load_dataset(root)


@pytest.fixture(scope='module')
def truth(dataset):
    return {case['id']: case for case in read_json(dataset.root / 'annotations.json')['cases']}


def draw(patterns, side, size, seed):
    rng = np.random.default_rng(seed)
    fundus = draw_fundus(side, size, rng)
    return fundus, draw_lesions(patterns, side, fundus.disc_centre, size, rng)


def test_the_folder_loads_without_repairs_and_says_that_it_is_synthetic(dataset):
    assert len(dataset.cases) == 60 and not dataset.notes
    assert 'Synthetic' in read_json(dataset.root / 'annotations.json')['info']['description']
    classes = read_json(dataset.root / 'classes.json')
    assert [len(classes[group]) for group in ('seen', 'val', 'novel')] == [9, 2, 3]


def test_a_small_dataset_has_every_kind_of_case(dataset, truth):
    counts = Counter(name for case in dataset.cases for name in case.diseases)
    assert len(counts) == 14 and min(counts.values()) >= 3
    assert {len(case.diseases) for case in dataset.cases} == {0, 1, 2, 3}
    assert {len(case.frames) for case in dataset.cases} == {2, 3, 4}
    eyes = {(case.patient, truth[case.id]['side']) for case in dataset.cases}
    assert len(eyes) == 60 > len({patient for patient, _ in eyes})


def test_annotated_frames_box_every_lesion_and_the_others_none(dataset, truth):
    assert not all(frame.annotated for case in dataset.cases for frame in case.frames)
    for case in dataset.cases:
        assert any(frame.annotated for frame in case.frames)
        lesions = len(truth[case.id]['lesions'])
        assert all(len(frame.boxes) == lesions * frame.annotated for frame in case.frames)


def test_reports_assert_exactly_the_boxed_diseases(dataset):
    matcher = MentionMatcher(dataset.diseases)
    seen = {pattern.name for pattern in GROUPS['seen']}
    denied = set()
    for case in dataset.cases:
        assert matcher.asserted(case.report) == case.diseases
        assert len(tokenize(case.report)) <= 60
        denied |= matcher.statuses(case.report).keys() - case.diseases
        assert ('hemorrhage' in case.report) == ('linear hemorrhage' in case.diseases)
    assert denied and denied <= seen


def test_held_out_diseases_are_new_combinations_of_seen_parts():
    assert len({(p.shape, p.behaviour) for p in PATTERNS}) == len(PATTERNS)
    assert {p.shape for p in PATTERNS} == {p.shape for p in GROUPS['seen']}
    assert {p.behaviour for p in PATTERNS} == {p.behaviour for p in GROUPS['seen']}
    assert not any(a.name in b.name for a, b in itertools.permutations(PATTERNS, 2))


def test_the_stated_place_is_where_the_box_is(dataset, truth):
    for case in dataset.cases:
        places = {x['disease']: x['place'] for x in truth[case.id]['lesions']}
        for box in (box for frame in case.frames for box in frame.boxes):
            x, y = np.reshape(box.bbox, (2, 2)).mean(0) / SIZE - 0.5
            nasal = (x > 0) == (truth[case.id]['side'] == 'right')
            quadrant = f'{"superior" if y < 0 else "inferior"} {"nasal" if nasal else "temporal"}'
            assert places[box.disease] == ('central' if max(abs(x), abs(y)) < 0.1 else quadrant)


def test_the_disc_is_on_the_nasal_side(dataset, truth):
    for case in dataset.cases:
        row = np.asarray(read_frame(case.frames[-1]))[29:35].mean((0, 2))
        assert (row[50:56].mean() > row[8:14].mean()) == (truth[case.id]['side'] == 'right')


def test_the_seed_alone_decides_the_files(tmp_path):
    def files(name, seed):
        write_angiograms(tmp_path / name, cases=4, size=SIZE, seed=seed)
        return [path.read_bytes() for path in sorted((tmp_path / name).rglob('*.*'))]

    assert files('a', 1) == files('b', 1) != files('c', 2)


@pytest.mark.parametrize('arguments', [{'cases': 0}, {'size': 16}])
def test_impossible_sizes_are_refused(tmp_path, arguments):
    with pytest.raises(UserError, match='at least one case and 48 px'):
        write_angiograms(tmp_path, **arguments)


@given(st.integers(1, 300), seeds)
def test_diseases_are_dealt_evenly(cases, seed):
    dealt = deal_diseases(cases, np.random.default_rng(seed))
    assert len(dealt) == cases
    assert all(len(set(hand)) == len(hand) <= 3 for hand in dealt)
    for group in GROUPS.values():
        counts = [sum(pattern in hand for hand in dealt) for pattern in group]
        assert max(counts) - min(counts) <= 1


@given(hands, sides, st.sampled_from([48, 64, 128]), seeds)
def test_lesions_lie_apart_and_inside_the_frame(patterns, side, size, seed):
    fundus, lesions = draw(patterns, side, size, seed)
    boxed = np.zeros((size, size), int)
    for lesion in lesions:
        _, mask = lesion.paint(fundus.at(1), 1)
        boxed += np.outer(mask.any(1), mask.any(0))
        assert mask.any()
    assert boxed.max() == 1 and boxed[1:-1, 1:-1].sum() == boxed.sum()


@given(st.sampled_from(PATTERNS), sides, seeds)
def test_leakage_grows_blockage_stays_dark_and_staining_keeps_its_edge(pattern, side, seed):
    fundus, [lesion] = draw([pattern], side, 128, seed)
    (early, before), (late, after) = (lesion.paint(fundus.at(phase), phase) for phase in (0, 1))
    if pattern.behaviour == 'leakage':
        assert after.sum() > 1.1 * before.sum()
    else:
        assert (after == before).all()
    for picture, phase in ((early, 0), (late, 1)):
        change = (picture - fundus.at(phase))[before].mean()
        assert change < -0.1 if pattern.behaviour == 'blockage' else change > 0.1


def test_the_reference_reports_place_every_lesion(dataset):
    scores = score_places(dataset.root, {case.id: case.report for case in dataset.cases})
    lesions = sum(len(case.diseases) for case in dataset.cases)
    assert scores == {'side_and_place': 1, 'side': 1, 'place': 1, 'named_lesions': lesions}


@pytest.mark.parametrize(
    ('report', 'expected'),
    [
        ('left eye . focal leakage in the superior nasal quadrant .', (1, 1, 1, 1)),
        ('Right eye. Focal leakage in the superior nasal quadrant.', (0, 0, 1, 1)),
        ('Left eye. Right eye. Superior nasal focal leakage.', (0, 0, 1, 1)),
        ('Left eye. Superior nasal and temporal focal leakage.', (0, 1, 0, 1)),
        ('Left eye. Focal leakage. The superior nasal quadrant.', (0, 1, 0, 1)),
        ('Left eye. Central focal leakage. Central linear hemorrhage.', (0.5, 1, 0.5, 2)),
        ('Left eye. No focal leakage. Central focal blockage.', (0, 0, 0, 0)),
        ('', (0, 0, 0, 0)),
    ],
)
def test_places_worked_by_hand(tmp_path, report, expected):
    lesions = [
        {'disease': 'focal leakage', 'place': 'superior nasal'},
        {'disease': 'linear hemorrhage', 'place': 'central'},
    ]
    case = {'id': 'a', 'side': 'left', 'lesions': lesions}
    write_json(tmp_path / 'annotations.json', {'cases': [case]})
    assert tuple(score_places(tmp_path, {'a': report}).values()) == expected


def test_a_case_without_true_places_is_named(dataset):
    with pytest.raises(UserError, match="no true places for case 'other'"):
        score_places(dataset.root, {'other': 'Left eye.'})
