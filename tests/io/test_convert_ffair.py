import json

import pytest
from data_files import dump, save, snapshot
from ffair_layout import write_ffair_raw
from hypothesis import given
from hypothesis import strategies as st

from mmfwsrg.cli.main import main
from mmfwsrg.demo.synthetic import write_angiograms
from mmfwsrg.errors import UserError
from mmfwsrg.io.converters.ffair import convert_ffair
from mmfwsrg.io.converters.ffair_classes import NOVEL, SEEN
from mmfwsrg.io.folder import load_classes, load_dataset

BOX = [8, 4, 24, 16]


@pytest.fixture
def raw(tmp_path):
    raw = tmp_path / 'raw'
    paths = ['case_1/10.jpeg', 'case_1/2.jpeg', 'case_2/1.jpeg']
    for path in paths:
        save(raw / 'scans' / path)
    cases = {
        'train': {'case_1': {'Image_path': [*paths[:2], 'case_1/3.jpeg'], 'En_Report': 'Scar.'}},
        'test': {'case_2': {'Image_path': paths[2:], 'En_Report': float('nan')}},
    }
    dump(raw / 'ffair_annotation.json', cases)
    boxes = {paths[0]: [[1, *BOX]], f'FFAIR/{paths[2]}': [[3.0, *BOX], ['3', *BOX], ['3.1', *BOX]]}
    dump(raw / 'lesion_info.json', boxes)
    dump(raw / 'lesion_dict.json', {'1': 'scar', '3.0': 'cyst', '3.1': 'hole'})
    return raw


def test_synthetic_angiograms_survive_the_raw_layout(tmp_path):
    write_angiograms(tmp_path / 'drawn', cases=60, size=48, seed=0)
    names = write_ffair_raw(tmp_path / 'drawn', tmp_path / 'raw')
    before = snapshot(tmp_path / 'raw')
    main(['convert', 'ffair', f'{tmp_path}/raw', '--names', str(names), '--out', f'{tmp_path}/out'])
    drawn, converted = load_dataset(tmp_path / 'drawn'), load_dataset(tmp_path / 'out')

    def content(dataset):
        cases = {
            (c.report, *((f.path.read_bytes(), f.boxes) for f in c.frames)) for c in dataset.cases
        }
        classes = load_classes(dataset)
        return cases, set(classes.seen), set(classes.val), set(classes.novel)

    assert content(converted) == content(drawn)
    assert snapshot(tmp_path / 'raw') == before


def test_gaps_in_the_download_are_counted_and_named(raw, tmp_path):
    convert_ffair(raw, tmp_path / 'out')
    dataset = load_dataset(tmp_path / 'out')
    frames = [(frame.path.name, frame.annotated) for frame in dataset.cases[0].frames]
    assert frames == [('2.jpeg', False), ('10.jpeg', True)]
    assert load_classes(dataset).novel == ('cyst', 'hole')
    assert json.loads((tmp_path / 'out' / 'conversion.json').read_text()) == {
        'Frames dropped as not on disk': ['case_1/3.jpeg'],
        'Repeated boxes kept once': ['scans/case_2/1.jpeg'],
        'Cases without a report, which can only be support': ['case_2'],
    }


def test_the_two_splits_of_46_classes(raw, tmp_path):
    codes = [*SEEN, *NOVEL, *range(50, 56)]
    dump(raw / 'lesion_info.json', {'case_1/2.jpeg': [[code, *BOX] for code in codes]})
    dump(raw / 'lesion_dict.json', {code: f'class {code}' for code in codes})
    dataset = convert_ffair(raw, tmp_path / 'out')
    first, second = load_classes(dataset), load_classes(dataset, 'classes_32_5_9.json')
    sizes = [(len(c.seen), len(c.val), len(c.novel)) for c in (first, second)]
    assert sizes == [(34, 5, 7), (32, 5, 9)]
    assert first.novel == second.novel[:7] == tuple(f'class {code}' for code in NOVEL)
    assert first.val == second.val
    assert {f'class {code}' for code in SEEN} < set(first.seen)


def test_groups_can_be_chosen_by_name_or_code(raw, tmp_path):
    classes = load_classes(convert_ffair(raw, tmp_path / 'out', novel=['scar'], val=['3.10']))
    assert (classes.seen, classes.val, classes.novel) == (('cyst',), ('hole',), ('scar',))


@pytest.mark.parametrize(
    'value', ['瘢痕 scar', ['CNV瘢痕', 'scar'], {'Chinese': 'CNV瘢痕', 'En_Name': 'scar'}]
)
def test_plausible_shapes_of_the_dictionary(raw, tmp_path, value):
    dump(raw / 'lesion_dict.json', {'1': value, '3': 'cyst', '3.1': 'hole'})
    assert convert_ffair(raw, tmp_path / 'out').diseases[0].name == 'scar'


def test_without_names_a_table_is_written_to_fill_in_and_never_overwritten(raw, tmp_path):
    (raw / 'lesion_dict.json').unlink()
    table = tmp_path / 'out_names.csv'
    with pytest.raises(UserError, match=r'on request.*out_names\.csv'):
        convert_ffair(raw, tmp_path / 'out')
    assert table.read_text('utf-8-sig').split() == ['Class,Name,Aliases', '1,,', '3,,', '3.1,,']
    table.write_text(filled := 'Class;Name;Aliases\n1;scar;"mark; trace"\n3,0;cyst\n')
    with pytest.raises(UserError, match=r'1 classes \(3.1\)'):
        convert_ffair(raw, tmp_path / 'out', names=table)
    assert (table.read_text(), (tmp_path / 'out').exists()) == (filled, False)
    table.write_text(filled + '3,1;hole')
    assert convert_ffair(raw, tmp_path / 'out', names=table).diseases[0].aliases == (
        'mark',
        'trace',
    )


@pytest.mark.parametrize(
    ('name', 'content', 'found'),
    [
        ('ffair_annotation.json', {'train': [{'id': 'case_1'}]}, "'id': 'case_1'"),
        ('ffair_annotation.json', {'train': {'c': {'Image_path': [], 'Text': 'x'}}}, "'Text'"),
        ('lesion_info.json', {'case_1/2.jpeg': [[1, 2, 3]]}, r'\[\[1, 2, 3\]\]'),
        ('lesion_info.json', {'case_1/2.jpeg': [{'x': 1}]}, "'x': 1"),
        ('lesion_dict.json', {'1': ['one', 'two']}, "'one', 'two'"),
        ('lesion_dict.json', {'1': 'scar', '3': 'Cyst', '3.1': 'cyst'}, 'several classes one name'),
    ],
)
def test_another_layout_is_shown(raw, tmp_path, name, content, found):
    dump(raw / name, content)
    with pytest.raises(UserError, match=found):
        convert_ffair(raw, tmp_path / 'out')
    assert not (tmp_path / 'out').exists()


PREFIXES = st.lists(st.sampled_from(['..', '.', '', 'FFAIR', 'C:', 'é é']), max_size=3)
SPELLINGS = st.sampled_from([3, 3.0, '3', '3.0', '3,0'])


@given(PREFIXES, st.sampled_from('/\\'), SPELLINGS, st.booleans(), st.booleans())
def test_any_spelling_of_a_path_code_and_box_gives_the_same_dataset(
    tmp_path_factory, prefix, slash, code, right_to_left, upwards
):
    folder = tmp_path_factory.mktemp('spelling')
    save(folder / 'raw/scans/case_1/1.jpeg')
    listed = slash.join([*prefix, 'case_1', '1.jpeg'])
    (x1, x2), (y1, y2) = sorted(BOX[::2], reverse=right_to_left), sorted(BOX[1::2], reverse=upwards)
    case = {'Image_path': [listed], 'En_Report': 'A cyst.'}
    dump(folder / 'raw/ffair_annotation.json', {'train': {'case_1': case}})
    dump(folder / 'raw/lesion_info.json', {listed: [[1, *BOX], [code, x1, y1, x2, y2]]})
    dump(folder / 'raw/lesion_dict.json', {'1': 'scar', '3': 'cyst'})
    convert_ffair(folder / 'raw', folder / 'out')
    [[frame]] = (case.frames for case in load_dataset(folder / 'out').cases)
    assert frame.name == 'scans/case_1/1.jpeg'
    assert [(box.disease, list(box.bbox)) for box in frame.boxes] == [('scar', BOX), ('cyst', BOX)]
    assert sorted(path.name for path in folder.iterdir()) == ['out', 'raw']
