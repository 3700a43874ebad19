import json
import shutil

import numpy as np
import pytest
from data_files import LESION, dump, save, save_turned
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from running import refusal, verb

from mmfwsrg.errors import UserError
from mmfwsrg.io.converters.convert import convert_labels
from mmfwsrg.io.folder import load_dataset

DISEASES = ['drusen', 'hard exudate']
SIZE = (64, 48)


def write(path, text, encoding='utf-8'):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


def yolo_text(boxes):
    rows = [
        (DISEASES.index(name), (a + c) / 128, (b + d) / 96, (c - a) / 64, (d - b) / 48)
        for name, (a, b, c, d) in boxes
    ]
    return ''.join('{} {:.6f} {:.6f} {:.6f} {:.6f}\n'.format(*row) for row in rows)


def voc_text(boxes, head='', extra=''):
    corners = '<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>'
    objects = ''.join(
        f'<object><name>{name}</name>{extra}<bndbox>{corners.format(*box)}</bndbox></object>'
        for name, box in boxes
    )
    size = '<size><width>64</width><height>48</height></size>'
    return f'<annotation>{head}{size}{objects}</annotation>'


def labelme_file(shapes, image='1.png'):
    return {'shapes': shapes, 'imagePath': image, 'imageWidth': 64, 'imageHeight': 48}


def mask(*boxes, value=255):
    pixels = np.zeros(SIZE[::-1], np.uint8)
    for x1, y1, x2, y2 in boxes:
        pixels[y1:y2, x1:x2] = value
    return pixels


def write_labels(kind, root, stem, boxes):
    if kind == 'coco':
        image = {'id': 1, 'file_name': f'{stem}.png'}
        drawn = [
            {'image_id': 1, 'category_id': DISEASES.index(name), 'bbox': [a, b, c - a, d - b]}
            for name, (a, b, c, d) in boxes
        ]
        names = [{'id': i, 'name': name} for i, name in enumerate(DISEASES)]
        content = {'images': [image], 'annotations': drawn, 'categories': names}
        dump(root / f'{stem.replace("/", "_")}.json', content)
    elif kind == 'yolo':
        write(root / 'classes.txt', '\n'.join(DISEASES))
        write(root / f'{stem}.txt', yolo_text(boxes))
    elif kind == 'voc':
        write(root / f'{stem}.xml', voc_text(boxes, '<filename>1.png</filename>'))
    elif kind == 'labelme':
        shapes = [
            {'label': name, 'shape_type': 'rectangle', 'points': [box[2:], box[:2]]}
            for name, box in boxes
        ]
        dump(root / f'{stem}.json', labelme_file(shapes))
    else:
        for disease in DISEASES:
            pixels = mask(*(box for name, box in boxes if name == disease))
            save(root / disease / f'{stem}.png', Image.fromarray(pixels))


def converted(root, kind, labels='labels', images='images', **options):
    """Each frame's boxes."""
    shutil.rmtree(root / 'out', ignore_errors=True)
    paths = sorted((root / labels).glob('*.json')) if kind == 'coco' else root / labels
    convert_labels(paths, root / images, root / 'out', kind=kind, **options)
    frames = (frame for case in load_dataset(root / 'out').cases for frame in case.frames)
    return {
        x.name: sorted((box.disease, tuple(round(v, 2) for v in box.bbox)) for box in x.boxes)
        for x in frames
    }


@st.composite
def apart(draw):
    """Boxes that touch no other: one in each of some quarters of the frame."""
    boxes = []
    for left, top in sorted(draw(st.sets(st.tuples(*[st.integers(0, 1)] * 2), min_size=1))):
        x1, x2 = sorted(
            draw(st.sets(st.integers(33 * left, 31 + 33 * left), min_size=2, max_size=2))
        )
        y1, y2 = sorted(draw(st.sets(st.integers(25 * top, 23 + 25 * top), min_size=2, max_size=2)))
        boxes.append((draw(st.sampled_from(DISEASES)), (x1, y1, x2, y2)))
    return sorted(boxes)


@pytest.mark.parametrize('kind', ['coco', 'yolo', 'voc', 'labelme', 'masks'])
@settings(max_examples=12)
@given(first=apart(), second=apart())
def test_boxes_survive_a_round_trip(kind, first, second, tmp_path_factory):
    root, truth = tmp_path_factory.mktemp(kind), {'a/1': first, 'œil b/1': second}
    for stem, boxes in truth.items():
        save(root / 'images' / f'{stem}.png')
        write_labels(kind, root / 'labels', stem, boxes)
    assert converted(root, kind) == {f'{stem}.png': boxes for stem, boxes in truth.items()}


@pytest.mark.parametrize('kind', ['yolo', 'voc', 'labelme', 'masks'])
def test_the_command_takes_text_reports_and_counts_normal_frames(kind, tmp_path, capsys):
    for stem in ('007/1', '007/2', 'b/1'):
        save(tmp_path / f'{stem}.png')
    write_labels(kind, tmp_path / 'labels', '007/1', [('drusen', LESION)])
    write(tmp_path / 'text/007.TXT', 'Drusen, 5 µm.\r\nNo scar.\r\n', 'utf-8-sig')
    write(tmp_path / 'text/b.txt', 'Normal.')
    words = ['--images', tmp_path, '--reports', tmp_path / 'text', '--out', tmp_path / 'out']
    verb('convert', kind, tmp_path / 'labels', *words)
    cases = load_dataset(tmp_path / 'out').cases
    assert [(x.id, x.report, len(x.frames)) for x in cases] == [
        ('007', 'Drusen, 5 µm.\nNo scar.', 2),
        ('b', 'Normal.', 1),
    ]
    said = capsys.readouterr().out
    assert '2 frames without a box are taken as normal. No case has a patient id' in said
    assert 'not listed' not in said


@pytest.mark.parametrize('encoding', ['cp1252', 'utf-16', 'utf-16-le'])
def test_a_report_in_another_encoding_is_named(encoding, tmp_path):
    save(tmp_path / 'images/a.png')
    write_labels('yolo', tmp_path / 'labels', 'a', [('drusen', LESION)])
    write(tmp_path / 'text/a.txt', '5 µm' if encoding == 'cp1252' else 'Drusen', encoding)
    with pytest.raises(UserError, match=r'a\.txt is not UTF-8'):
        converted(tmp_path, 'yolo', reports=tmp_path / 'text')


@pytest.mark.parametrize('kind', ['yolo', 'voc', 'labelme', 'masks'])
def test_a_label_never_lands_on_a_namesake_in_another_case(kind, tmp_path):
    for stem in ('a/1', 'c/1'):
        save(tmp_path / 'images' / f'{stem}.png')
    for stem in ('a/1', 'b/1'):
        write_labels(kind, tmp_path / 'labels', stem, [('drusen', LESION)])
    assert converted(tmp_path, kind) == {'a/1.png': [('drusen', LESION)], 'c/1.png': []}
    write_labels(kind, tmp_path / 'flat', '1', [('drusen', LESION)])
    with pytest.raises(UserError, match=r'could be any of a/1\.png, c/1\.png'):
        converted(tmp_path, kind, 'flat')


@pytest.mark.parametrize(
    ('images', 'labels'),
    [('images/{}', 'labels/{}'), ('{}/images', '{}/labels'), ('obj_{}_data', 'obj_{}_data')],
)
def test_yolo_as_ultralytics_roboflow_and_cvat_lay_it_out(images, labels, tmp_path):
    write(tmp_path / 'set/data.yaml', 'names:\n  0: drusen\n  1: hard exudate\n')
    write(tmp_path / 'set/train.txt', 'data/images/train/a.png\n')
    write(tmp_path / 'set/README.roboflow.txt', 'The dataset includes 2 images.\n')
    for split, disease in zip(('train', 'valid'), DISEASES):
        save(tmp_path / 'set' / images.format(split) / 'a.png')
        write(tmp_path / 'set' / labels.format(split) / 'a.txt', yolo_text([(disease, LESION)]))
    assert list(converted(tmp_path, 'yolo', 'set', 'set').values()) == [
        [(disease, LESION)] for disease in DISEASES
    ]
    # The other split's image is not thereby normal.
    assert len(converted(tmp_path, 'yolo', f'set/{labels.format("train")}', 'set')) == 1


def test_yolo_from_label_studio_finds_the_images_as_they_were_uploaded(tmp_path):
    save_turned(tmp_path / 'images/eye.jpg', 6)
    notes = {'categories': [{'id': 0, 'name': 'drusen'}], 'info': {'contributor': 'Label Studio'}}
    dump(tmp_path / 'export/notes.json', notes)
    write(tmp_path / 'export/labels/0a1b2c3d-eye.txt', yolo_text([('drusen', LESION)]))
    assert converted(tmp_path, 'yolo', 'export') == {'eye.jpg': [('drusen', LESION)]}


@pytest.mark.parametrize(
    ('line', 'names'),
    [
        ('0 .25 .25 .25 .25 0.87', 'names: [no]'),
        ('0.0\t.125 .125 .375 .125 .25 .375', 'names: [no]'),
        ('0 .125 .25 .25 .125 .375 .25 .25 .375 0.9', '{"no": 0}'),
        ('0 .25 .25 .25 .25 .9 .9 2 .1 .1 2', 'names: [no]\nkpt_shape: [2, 3]'),
    ],
)
def test_yolo_predictions_polygons_tilted_boxes_and_poses(line, names, tmp_path):
    save(tmp_path / 'images/a.png')
    write(tmp_path / 'labels/a.txt', f'\r\n{line}\r\n', 'utf-8-sig')
    given = [str(write(tmp_path / 'names.yaml', names))]
    assert converted(tmp_path, 'yolo', names=given) == {'a.png': [('no', (8, 6, 24, 18))]}


@pytest.mark.parametrize(
    ('line', 'names', 'words'),
    [
        ('0 16 10 16 12', ['a'], 'line 1: expected shares'),
        ('1 .2 .2 .1 .1', ['a'], 'line 1: the class 1 has no name'),
        ('0 0,2 0,2 0,1 0,1', ['a'], "line 1: .*'0,2'"),
        ('0 .2 .2 .1', ['a'], 'line 1: expected a class'),
        ('0 .2 .2 .1 .1', [], 'Add --names'),
        ('', ['a'], 'no yolo label'),
    ],
)
def test_wrong_yolo_is_named(line, names, words, tmp_path):
    save(tmp_path / 'images/a.png')
    write(tmp_path / 'labels/a.txt', line)
    with pytest.raises(UserError, match=words):
        converted(tmp_path, 'yolo', names=names)


def test_two_yolo_exports_keep_their_own_numbering(tmp_path):
    for stem, names in (('a', DISEASES), ('b', DISEASES[::-1])):
        save(tmp_path / f'images/{stem}.png')
        write(tmp_path / f'{stem}/classes.txt', '\n'.join(names))
        write(tmp_path / f'{stem}/{stem}.txt', yolo_text([('drusen', LESION)]))
    words = ['--images', tmp_path / 'images', '--out', tmp_path / 'out']
    verb('convert', 'yolo', tmp_path / 'a', tmp_path / 'b', *words)
    assert [x.diseases for x in load_dataset(tmp_path / 'out').cases] == [{x} for x in DISEASES]


TILT = '<attributes><attribute><name>rotation</name><value>90</value></attribute></attributes>'
PART = '<part><name>rim</name><bndbox><xmin>1</xmin></bndbox></part>'


@pytest.mark.parametrize(
    ('box', 'head', 'extra'),
    [
        ((9, 5, 25, 17), '<source><database>roboflow.com</database></source>', ''),
        ((9, 5, 24, 16), '<source><database>The VOC2007 Database</database></source>', PART),
        ((10.0, 2.0, 22.0, 18.0), '<filename>C:\\old\\a.png</filename>', TILT),
    ],
)
def test_voc_as_each_tool_counts(box, head, extra, tmp_path):
    save(tmp_path / 'JPEGImages/a.png')
    write(tmp_path / 'Annotations/a.xml', voc_text([('drusen', box)], head, extra))
    assert converted(tmp_path, 'voc', '.', '.') == {'JPEGImages/a.png': [('drusen', LESION)]}
    assert load_dataset(tmp_path / 'out').cases[0].id == 'a'


def test_a_difficult_object_is_ignored_and_counted(tmp_path):
    save(tmp_path / 'images/a.png')
    write(tmp_path / 'labels/a.xml', voc_text([('drusen', LESION)], '', '<difficult>1</difficult>'))
    converted(tmp_path, 'voc')
    assert load_dataset(tmp_path / 'out').cases[0].frames[0].boxes[0].ignore
    assert 'difficult' in (tmp_path / 'out/conversion.json').read_text()


def test_labelme_shapes(tmp_path):
    save(tmp_path / 'images/eye.png')
    shapes = [
        {'label': 'a', 'shape_type': 'circle', 'points': [[20, 20], [23, 24]]},
        {'label': 'b', 'points': [[1, 2], [9, 1], [5, 7]], 'group_id': 0},
        {
            'label': 'b',
            'shape_type': 'polygon',
            'points': [[9, 9], [12, 9], [9, 11]],
            'group_id': 0,
        },
        {'label': 'A ', 'shape_type': 'mask', 'points': [[40, 4], [49, 8]]},
        {'label': 'c', 'shape_type': 'line', 'points': [[1, 1], [9, 9]]},
        {'label': '_background_', 'points': [[0, 0], [9, 0], [9, 9]]},
    ]
    dump(tmp_path / 'labels/renamed.json', labelme_file(shapes, '..\\images\\eye.png'))
    dump(tmp_path / 'labels/settings.json', {'theme': 'dark'})
    assert converted(tmp_path, 'labelme') == {
        'eye.png': [('a', (15, 15, 25, 25)), ('a', (40, 4, 50, 9)), ('b', (1, 1, 12, 11))]
    }


@pytest.mark.parametrize(
    ('kind', 'name', 'text'),
    [
        ('voc', 'a.xml', voc_text([('drusen', LESION)])[:-9]),
        ('voc', 'a.xml', '<annotation><object><name>a</name><polygon/></object></annotation>'),
        ('labelme', 'a.json', json.dumps(labelme_file([{'label': 'a', 'points': [[1]]}]))),
        ('masks', 'drusen/a.png', 'no picture'),
    ],
)
def test_a_damaged_label_file_is_named_and_nothing_is_written(kind, name, text, tmp_path):
    save(tmp_path / 'images/a.png')
    path = write(tmp_path / 'labels' / name, text)
    words = ['--images', tmp_path / 'images', '--out', tmp_path / 'out']
    assert str(path) in refusal('convert', kind, tmp_path / 'labels', *words)
    assert not (tmp_path / 'out').exists()


def painted(colour, background):
    return Image.fromarray(np.where(mask(LESION)[..., None], colour, background).astype(np.uint8))


@pytest.mark.parametrize(
    ('name', 'image'),
    [
        ('a.png', Image.fromarray(mask(LESION, value=1))),
        ('a_mask.png', Image.fromarray(mask(LESION) > 0)),
        ('a.jpg.png', painted([128, 0, 0], [0, 0, 0]).convert('P')),
        ('a.png', painted([0, 0, 0, 255], [255, 255, 255, 0])),
        ('a.jpg', Image.fromarray(mask(LESION))),
        ('a.tif', Image.fromarray(mask(LESION).astype(np.float32) / 300 + 0.01)),
        ('a.png', Image.fromarray(mask(LESION)).resize((128, 96), Image.Resampling.LANCZOS)),
    ],
)
def test_masks_as_people_save_them(name, image, tmp_path):
    save(tmp_path / 'images/a.jpg')
    save(tmp_path / 'labels/drusen' / name, image)
    assert converted(tmp_path, 'masks') == {'a.jpg': [('drusen', LESION)]}


def test_numbered_lesions_that_touch_stay_two_and_an_inverted_mask_is_refused(tmp_path):
    save(tmp_path / 'images/a.png')
    pixels = mask(LESION, value=1) + mask((24, 4, 30, 9), value=2)
    save(tmp_path / 'labels/drusen/a.png', Image.fromarray(pixels))
    assert [box for _, box in converted(tmp_path, 'masks')['a.png']] == [LESION, (24, 4, 30, 9)]
    save(tmp_path / 'labels/drusen/a.png', Image.fromarray(~mask(LESION)))
    with pytest.raises(UserError, match='background black'):
        converted(tmp_path, 'masks')


@pytest.mark.parametrize(
    'names',
    [DISEASES, ['background', *DISEASES], ['2=hard exudate', '1=drusen'], ['drusen,hard exudate']],
)
def test_label_images(names, tmp_path):
    save(tmp_path / 'images/a.png')
    pixels = mask(LESION, value=1) + mask((30, 30, 40, 40), value=2) + mask((50, 0, 60, 1))
    save(tmp_path / 'labels/a.png', Image.fromarray(pixels))
    assert converted(tmp_path, 'masks', names=names) == {
        'a.png': [('drusen', LESION), ('hard exudate', (30, 30, 40, 40))]
    }
    with pytest.raises(UserError, match='values 2, for which --names has no name'):
        converted(tmp_path, 'masks', names=['drusen'])
    with pytest.raises(UserError, match='no folder that names its disease'):
        converted(tmp_path, 'masks')


def test_cvat_segmentation_masks(tmp_path):
    save(tmp_path / 'set/JPEGImages/a.jpg')
    lines = '# label:color_rgb:parts:actions\ndrusen:250,50,83::\nbackground:0,0,0::\n'
    write(tmp_path / 'set/labelmap.txt', lines)
    save(tmp_path / 'set/SegmentationClass/a.png', painted([250, 50, 83], [0, 0, 0]))
    save(tmp_path / 'set/SegmentationObject/a.png', painted([128, 0, 0], [0, 0, 0]))
    assert converted(tmp_path, 'masks', 'set', 'set') == {'JPEGImages/a.jpg': [('drusen', LESION)]}


def test_a_stack_of_masks_goes_with_a_stack_of_frames(tmp_path):
    blank, boxed = (Image.fromarray(x) for x in (mask(), mask(LESION)))
    save(tmp_path / 'images/a.tif', save_all=True, append_images=[boxed])
    save(tmp_path / 'labels/drusen/a.tif', blank, save_all=True, append_images=[boxed])
    assert converted(tmp_path, 'masks') == {'a.tif#0': [], 'a.tif#1': [('drusen', LESION)]}
