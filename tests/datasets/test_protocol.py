from dataclasses import replace
from itertools import combinations
from pathlib import Path

import pytest
from data_files import dump
from hypothesis import given
from hypothesis import strategies as st

from mmfwsrg.datasets.protocol import make_protocol
from mmfwsrg.datasets.support import read_support
from mmfwsrg.errors import UserError
from mmfwsrg.io.folder import load_classes, load_dataset
from mmfwsrg.structures import Case, ClassSplit, Dataset, Disease, Frame, TrueBox

CLASSES = ClassSplit(('drusen', 'scar'), ('edema',), ('cyst', 'hole'))
NAMES = (*CLASSES.seen, *CLASSES.val, *CLASSES.novel, 'stray')
HELD_OUT = {*CLASSES.val, *CLASSES.novel}


def case(id_, *frames, report='Some text.', patient=None, split=None):
    """Each frame is its boxed diseases, or None where it is not annotated."""

    def frame(i, names):
        boxes = tuple(TrueBox(name, (0, 0, 4, 4)) for name in names or ())
        return Frame(f'{id_}/{i}', Path(), 9, 9, annotated=names is not None, boxes=boxes)

    return Case(id_, tuple(frame(*pair) for pair in enumerate(frames)), report, patient, split)


def protocol(cases, shots=2, seed=0, **options):
    dataset = Dataset(Path(), tuple(map(Disease, NAMES)), tuple(cases))
    return make_protocol(dataset, CLASSES, shots, seed, **options)


def ids(cases):
    return {case.id for case in cases}


def patients(cases):
    return {case.patient for case in cases}


def teachers(cases, draw):
    names = {frame.name for frame in draw.support_frames()}
    return [case for case in cases if any(frame.name in names for frame in case.frames)]


@st.composite
def datasets(draw):
    def one(i):
        names = draw(st.sampled_from([CLASSES.seen, CLASSES.seen, CLASSES.novel, NAMES]))
        boxed = st.lists(st.sampled_from(names), max_size=2, unique=True)
        return case(
            f'c{i}',
            *draw(st.lists(boxed | st.none(), min_size=1, max_size=3)),
            report=draw(st.sampled_from(['Drusen.', 'A scar.', 'Normal.', 'No cysts.', ''])),
            patient=draw(st.sampled_from([None, None, None, 'p', 'q', 'r'])),
            split=draw(st.sampled_from([None, None, 'train', 'val', 'test'])),
        )

    return [one(i) for i in range(draw(st.integers(8, 25)))]


@given(datasets(), st.integers(1, 4), st.integers(0, 9))
def test_nothing_leaks_and_every_case_is_accounted_for(cases, shots, seed):
    made = protocol(cases, shots, seed, draws=2)
    unchanged = {case.id for case in made.train_of_format_2}
    for trained in made.train:
        assert trained.diseases <= set(CLASSES.seen)
        assert 'cyst' not in trained.report and (trained.report or trained.id not in unchanged)
    assert not patients(made.train) & patients(c for c in cases if c.diseases & HELD_OUT)
    for draw in made.draws:
        queries = [case for case in draw.mix if case not in made.seen]
        sides = [made.train, made.val, made.seen, queries, teachers(cases, draw)]
        assert not any(patients(a) & patients(b) for a, b in combinations(sides, 2))
        assert all(c.diseases and c.diseases <= set(CLASSES.novel) for c in draw.novel)
        assert not any('edema' in case.diseases for case in draw.mix)
        used = ids(case for side in sides[:4] for case in side)
        assert used.isdisjoint(made.left_out)
        rest = [case for case in cases if case.id not in {*used, *made.left_out}]
        assert patients(rest) <= patients(sides[4])


@given(datasets(), st.integers(1, 4))
def test_k_stays_k_and_a_class_short_of_it_is_named(cases, shots):
    made = protocol(cases, shots)
    [draw] = made.draws
    for name in CLASSES.novel:
        boxed = [f for f in draw.support_frames() if TrueBox(name, (0, 0, 4, 4)) in f.boxes]
        assert len(boxed) == len(draw.support.get(name, ())) <= shots
        if len(boxed) < shots or not any(name in case.diseases for case in draw.mix):
            assert any(name in note for note in made.notes)


@given(datasets())
def test_validation_touches_no_test_patient_and_shares_the_training_set(cases):
    test, val = protocol(cases, 1), protocol(cases, 3, draws=2, target='val')
    assert (val.train, val.val, val.seen) == (test.train, test.val, test.val)
    tested = patients([*test.draws[0].mix, *teachers(cases, test.draws[0])])
    for draw in val.draws:
        assert set(draw.support) <= {'edema'}
        assert tested.isdisjoint(patients([*draw.mix, *teachers(cases, draw)]))


@given(datasets())
def test_the_draw_ignores_case_order_and_support_reports(cases):
    made = protocol(cases)
    support = teachers(cases, made.draws[0])
    changed = protocol([replace(c, report='') if c in support else c for c in reversed(cases)])
    assert ids(changed.train) == ids(made.train)
    assert changed.draws[0].support == made.draws[0].support
    assert ids(changed.draws[0].mix) == ids(made.draws[0].mix)


def test_support_is_spread_over_cases_but_spares_a_query():
    cases = [case(f'c{i}', *[['cyst']] * 4) for i in range(4)]
    made = protocol(cases, 5, draws=6)
    for draw in made.draws:
        assert (len(draw.support['cyst']), len(teachers(cases, draw)), len(draw.novel)) == (5, 3, 1)
    assert len({draw.novel for draw in made.draws}) > 1
    assert "'hole' cannot be taught" in ' '.join(made.notes)


def test_split_is_followed_and_only_the_missing_side_is_drawn():
    cases = [case(f'c{i}', ['drusen'], split='test' if i < 3 else 'train') for i in range(20)]
    made = protocol([*cases, case('rare', ['scar'])], draws=0)
    assert (ids(made.seen), len(made.val), made.draws) == ({'c0', 'c1', 'c2'}, 2, ())
    assert 'rare' in ids(made.train)


def test_reasons_for_leaving_out():
    cases = [
        case('tested', ['scar'], patient='p', split='test'),
        case('twin', ['scar'], patient='p', split='train'),
        case('validated', ['scar'], split='val'),
        case('novel', ['cyst'], patient='q'),
        case('fellow', ['scar'], patient='q'),
        case('asserts', ['scar'], report='There are holes.'),
        case('silent', ['scar'], report=''),
        case('unboxed', None),
        case('val', ['edema']),
    ]
    assert protocol(cases).left_out == {
        'twin': 'its patient is also in test',
        'fellow': 'its patient has a val or novel box',
        'asserts': 'its report asserts a val or novel disease',
        'silent': 'has no report',
        'unboxed': 'has no annotated frame',
        'val': 'has a val box',
    }


@pytest.mark.parametrize('level', ['patient', 'image'])
def test_a_training_report_loses_only_the_sentence_that_denies_a_novel_disease(level):
    text = 'A 1.5 mm scar. There are no holes. No drusen.'
    cases = [case(side, ['scar'], report=text, split=side) for side in ('train', 'val', 'test')]
    made = protocol(cases * (level == 'patient') or cases[:1], level=level)
    assert [c.report for c in made.train] == ['A 1.5 mm scar. No drusen.']
    assert not made.train_of_format_2 and any(
        'naming a val or novel' in note for note in made.notes
    )
    assert all(c.report == text for c in made.val + made.seen)


def test_a_saved_protocol_pins_the_support(tmp_path):
    cases = [case(f'c{i}', ['cyst'], ['hole', 'cyst']) for i in range(9)]
    first = protocol(cases, seed=1)
    pinned = read_support(dump(tmp_path / 'protocol.json', first.to_json()))
    [again] = protocol(cases, seed=2, draws=3, pinned=pinned).draws
    assert replace(again, seed=1) == first.draws[0]
    with pytest.raises(UserError, match="Did you mean 'c3/1'"):
        protocol(cases, pinned={'hole': ['c3/0']})
    with pytest.raises(UserError, match='pins no support'):
        read_support(dump(tmp_path / 'empty.json', protocol(cases, draws=0).to_json()))


def test_the_image_level_shares_patients_but_never_a_frame():
    cases = [case('a', *[['scar']] * 10), case('b', *[['cyst']] * 4, None)]
    made = protocol(cases, level='image')
    [draw] = made.draws
    assert ids(made.train) == ids(made.seen) == {'a'}
    assert ids(draw.novel) == ids(teachers(cases, draw)) == {'b'}
    used = [f.name for c in (*made.train, *made.val, *draw.mix) for f in c.frames]
    used += [frame.name for frame in draw.support_frames()]
    assert len(used) == len(set(used)) == 14


@pytest.mark.parametrize(('name', 'sizes'), [('breast_usg', (125, 54, 22)), ('idrid', (24, 13, 0))])
def test_the_real_datasets(shared_data, name, sizes):
    dataset = load_dataset(shared_data / name)
    made = make_protocol(dataset, load_classes(dataset), 5, 0)
    assert (len(made.train), len(made.seen), len(made.draws[0].novel)) == sizes
