import unicodedata

import pytest
from data_files import LESION, coco, dump, save

from mmfwsrg.errors import UserError
from mmfwsrg.io.folder import load_classes, load_dataset
from mmfwsrg.structures import ClassSplit, TrueBox

NAMES = ['a/10.png', 'a/2.png', 'b é/1.png']


@pytest.fixture
def load(tmp_path):
    for name in NAMES:
        save(tmp_path / 'images' / name)

    def load(annotations, encoding='utf-8'):
        dump(tmp_path / 'annotations.json', annotations, encoding)
        return load_dataset(tmp_path)

    return load


def test_plain_coco_is_a_support_folder(load):
    cases = load(coco(NAMES)).cases
    assert [(c.id, [f.name for f in c.frames]) for c in cases] == [
        ('a', ['a/2.png', 'a/10.png']),
        ('b é', ['b é/1.png']),
    ]
    assert cases[1].frames[0].boxes == (TrueBox('cyst', LESION),)


def test_frame_index_sets_the_order(load):
    annotations = coco(NAMES, case_id=7)
    for image, index in zip(annotations['images'], (1, 2, 0)):
        image['frame_index'] = index
    [case] = load({**annotations, 'cases': [{'id': '7', 'report': 'x', 'split': 'Test'}]}).cases
    assert [frame.name for frame in case.frames] == [NAMES[2], NAMES[0], NAMES[1]]
    assert (case.report, case.split) == ('x', 'test')


def test_coco_as_tools_write_it_reads_as_the_clean_file(load):
    odd = coco([name.replace('/', '\\') for name in NAMES], width=None, height=None, extra=1)
    for item in odd['images']:
        item['id'] -= 1
    for item in odd['categories']:
        item['id'] *= 7
    for item in odd['annotations']:
        item.update(image_id=str(item['image_id'] - 1), category_id=item['category_id'] * 7.0)
    assert load(odd, 'utf-8-sig') == load(coco(NAMES))


def test_accents_match_however_they_are_composed(load):
    case = load(coco([unicodedata.normalize('NFD', NAMES[2])])).cases[0]
    assert (case.id, case.frames[0].path.is_file()) == ('b é', True)


def test_boxes_are_clipped_kept_once_or_dropped_and_counted(load):
    annotations = coco(NAMES)
    for bbox in ([50, -5, 30, 20], [8, 4, 16, 12], [24, 16, -16, -12], [9, 9, 0, 5], [70, 9, 5, 5]):
        annotations['annotations'].append({'image_id': 3, 'category_id': 2, 'bbox': bbox})
    dataset = load(annotations)
    assert [box.bbox for box in dataset.cases[1].frames[0].boxes] == [LESION, (50, 0, 64, 15)]
    assert [note.split(' (')[0] for note in dataset.notes] == [
        'Boxes clipped at the border: 1',
        'Repeated boxes kept once: 2',
        'Boxes dropped for having no area inside their frame: 2',
    ]


def test_a_tilted_cvat_box_becomes_the_box_around_it(load):
    annotations = coco(NAMES[:1])
    annotations['annotations'][0]['attributes'] = {'rotation': 90}
    assert load(annotations).cases[0].frames[0].boxes[0].bbox == (10, 2, 22, 18)


@pytest.mark.parametrize(
    ('key', 'change', 'message'),
    [
        ('annotations', {'image_id': 9}, r"annotations\[0\], no image has the id '9'"),
        ('annotations', {'category_id': 0}, 'no category has the id'),
        ('annotations', {'bbox': [1, 2, 3]}, 'bbox must be'),
        ('annotations', {'bbox': [1, 2, 3, float('nan')]}, 'expected a number'),
        ('images', {'id': 2}, 'two images have the id 2'),
        ('images', {'file_name': 'a/gone.png'}, 'lacks 1 of the listed images: a/gone.png'),
        ('images', {'file_name': '../images/a/2.png'}, 'a path within that folder'),
        ('images', {'width': 10**4, 'height': 10**4 + 1}, '100 megapixels'),
        ('cases', {'report': 'x' * 20_001}, '20,000 characters'),
        ('cases', {'split': 'tarin'}, 'none of train, val and test'),
    ],
)
def test_faults_are_named(load, key, change, message):
    annotations = {**coco(NAMES), 'cases': [{'id': 'a'}]}
    annotations[key][0].update(change)
    with pytest.raises(UserError, match=message):
        load(annotations)


def test_too_many_frames_are_refused_before_any_file_is_sought(load):
    with pytest.raises(UserError, match='2,000 frames'):
        load(coco([f'a/{i}.png' for i in range(2001)]))


def test_classes_come_from_a_name_a_path_or_a_dict(load, tmp_path):
    dataset, groups = load(coco(NAMES)), {'seen': ['drusen'], 'novel': ['cyst']}
    path = dump(tmp_path / 'classes.json', groups)
    for classes in ('classes.json', path, groups):
        assert load_classes(dataset, classes) == ClassSplit(('drusen',), (), ('cyst',))


@pytest.mark.parametrize(
    ('groups', 'message'),
    [
        ({'seen': ['druzen']}, "'druzen' is not a class. Did you mean 'drusen'"),
        ({'seen': ['cyst'], 'novel': ['cyst']}, "'cyst' is in both seen and novel"),
        ({'seen': ['drusen'], 'novle': ['cyst']}, "Did you mean 'novel'"),
        ({'novel': ['cyst']}, 'no seen class'),
        ('other.json', 'other.json does not exist'),
    ],
)
def test_faults_in_the_classes_are_named(load, groups, message):
    with pytest.raises(UserError, match=message):
        load_classes(load(coco(NAMES)), groups)
