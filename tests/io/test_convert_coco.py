import json
import shutil

import numpy as np
import pytest
from data_files import LESION, coco, dump, picture, save, save_dicom, save_turned, snapshot
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from mmfwsrg.errors import UserError
from mmfwsrg.io.converters import output
from mmfwsrg.io.converters.convert import convert_labels
from mmfwsrg.io.folder import load_classes, load_dataset
from mmfwsrg.io.images.reader import read_frame
from mmfwsrg.structures import ClassSplit

NAMES = ['007/1.png', '007/2.png', 'b/1.png']


def convert(root, annotations, table=None, files=(), **options):
    for name in files:
        save(root / 'source' / name)
    if table is not None:
        options['reports'] = root / 'reports.csv'
        options['reports'].write_text(table)
    convert_labels(dump(root / 'boxes.json', annotations), root / 'source', root / 'out', **options)
    return load_dataset(root / 'out')


def record(root):
    return json.loads((root / 'out' / 'conversion.json').read_text())


def test_an_export_and_a_table_become_a_dataset(tmp_path):
    table = 'case_id,report,patient_id,split\n7,Drusen.,p,Train\nb,A cyst.,,\nghost,None.,q,\n'
    dataset = convert(tmp_path, coco(NAMES), table, [*NAMES, 'b/spare.png'], novel=['cyst'])
    assert [(c.id, c.report, c.patient, c.split, len(c.frames)) for c in dataset.cases] == [
        ('007', 'Drusen.', 'p', 'train', 2),
        ('b', 'A cyst.', 'b', None, 1),
    ]
    assert load_classes(dataset) == ClassSplit(('drusen',), (), ('cyst',))
    assert sorted(record(tmp_path).values()) == [['7 = 007'], ['b'], ['b/spare.png'], ['ghost']]


def test_a_table_keeps_the_patients_that_the_export_states(tmp_path):
    annotations = {**coco(NAMES), 'cases': [{'id': 'b', 'report': 'Old.', 'patient_id': 'p'}]}
    case = convert(tmp_path, annotations, 'case_id,report\nb,New.', NAMES).cases[0]
    assert (case.report, case.patient) == ('New.', 'p')


def test_a_dataset_can_be_moved_and_outlives_its_source(tmp_path):
    convert(tmp_path, coco(NAMES), files=NAMES)
    shutil.rmtree(tmp_path / 'source')
    moved = load_dataset((tmp_path / 'out').rename(tmp_path / 'moved'))
    assert [read_frame(x).size for case in moved.cases for x in case.frames] == [(64, 48)] * 3


def test_images_can_be_linked_and_deleting_the_dataset_spares_them(tmp_path):
    dataset = convert(tmp_path, coco(NAMES), files=NAMES, link=True)
    assert dataset.cases[0].frames[0].path.samefile(tmp_path / 'source' / NAMES[0])
    assert not (tmp_path / 'out' / 'classes.json').exists()
    shutil.rmtree(tmp_path / 'out' / 'images')
    assert len(snapshot(tmp_path / 'source')) == 3


def test_the_truth_scored_against_itself_gives_ap_1(tmp_path):
    annotations = coco(NAMES)
    for i, box in enumerate(annotations['annotations']):
        box['id'] = i
    convert(tmp_path, annotations, files=NAMES)
    truth = COCO(tmp_path / 'out' / 'annotations.json')
    found = truth.loadRes([{**box, 'score': 1.0} for box in truth.dataset['annotations']])
    scorer = COCOeval(truth, found, 'bbox')
    scorer.evaluate(), scorer.accumulate(), scorer.summarize()
    assert scorer.stats[0] == pytest.approx(1)


@pytest.mark.parametrize(
    ('listed', 'on_disk'),
    [
        ('{}.png', '{}.png'),
        ('images/{}.png', '{}.png'),
        ('{}.png', 'images/default/{}.png'),
        ('C:\\Users\\me\\{}\\1.PNG', '{}/1.png'),
        ('images\\0a1b2c3d-{}.png', 'images/0a1b2c3d-{}.png'),
        ('..\\..\\media\\upload\\4\\0a1b2c3d-{}.png', '{}.png'),
        ('/data/local-files/?d=scans/{}/x%201.png', '{}/x 1.png'),
    ],
)
def test_paths_as_tools_write_them_find_their_file_and_case(tmp_path, listed, on_disk):
    annotations = {
        **coco([listed.format(c) for c in 'ab']),
        'info': {'contributor': 'Label Studio'},
    }
    files = [on_disk.format(c) for c in 'ab']
    dataset = convert(tmp_path, annotations, 'case_id,report\na,A.\nb,B.', files)
    assert [(c.report, c.frames[0].name) for c in dataset.cases] == [*zip(('A.', 'B.'), files)]


def test_a_missing_frame_is_not_replaced_by_its_namesake_and_cannot_cause_a_leak(tmp_path):
    names = ['a/1.png', 'b/2.png', 'b/1.png']
    dataset = convert(tmp_path, coco(names), files=names[:2], novel=['cyst'])
    assert record(tmp_path)['Frames dropped as not on disk'] == ['b/1.png']
    assert record(tmp_path)['Boxes dropped with their frame'] == ['b/1.png']
    assert [[f.annotated for f in case.frames] for case in dataset.cases] == [[True], [False]]


@pytest.mark.parametrize('partly_boxed', [False, True])
def test_frames_without_boxes_are_normal_unless_told(tmp_path, partly_boxed):
    annotations = coco(NAMES)
    del annotations['annotations'][1]
    frames = convert(tmp_path, annotations, files=NAMES, partly_boxed=partly_boxed).cases[0].frames
    assert [frame.annotated for frame in frames] == [True, not partly_boxed]


def test_boxes_follow_a_resized_copy(tmp_path):
    save(tmp_path / 'source' / 'a.png', Image.new('L', (32, 24)))
    [frame] = convert(tmp_path, coco(['a.png'])).cases[0].frames
    assert (frame.width, frame.boxes[0].bbox) == (32, (4, 2, 12, 8))


@pytest.mark.parametrize('orientation', range(1, 9))
def test_boxes_drawn_on_the_stored_pixels_land_on_the_lesion(tmp_path, orientation):
    stored = save_turned(tmp_path / 'source' / 'a.png', orientation)
    annotations = coco(['a.png'], width=stored.shape[1], height=stored.shape[0])
    annotations['annotations'][0]['bbox'] = [
        *(corner := Image.fromarray(stored == 240).getbbox())[:2],
        corner[2] - corner[0],
        corner[3] - corner[1],
    ]
    dataset = convert(tmp_path, annotations, drawn_on='stored')
    assert dataset.cases[0].frames[0].boxes[0].bbox == LESION


def test_a_swapped_size_is_understood_from_label_studio_and_otherwise_asked_about(tmp_path):
    save_turned(tmp_path / 'source' / 'a.jpg', 6)
    annotations = coco(['a.jpg'], width=48, height=64)
    with pytest.raises(UserError, match='--drawn-on'):
        convert(tmp_path, annotations)
    # Its rectangles are in upright pixels, but its polygons are scaled to the stated size.
    polygon = {'bbox': [6, 16 / 3, 12, 16], 'segmentation': [[6, 16 / 3, 18, 16 / 3, 18, 64 / 3]]}
    annotations['annotations'].append({'id': 9, 'image_id': 1, 'category_id': 1, **polygon})
    dataset = convert(tmp_path, {**annotations, 'info': {'contributor': 'Label Studio'}})
    assert [box.bbox for box in dataset.cases[0].frames[0].boxes] == [LESION, LESION]


def test_dicom_pages_need_their_number_and_no_tag_is_written(tmp_path):
    save_dicom(tmp_path / 'source' / 'a.dcm', np.stack([picture()] * 3))
    with pytest.raises(UserError, match='"page"'):
        convert(tmp_path, coco(['a.dcm']))
    [frame] = convert(tmp_path, coco(['a.dcm'], page=2)).cases[0].frames
    assert (frame.name, frame.page) == ('a.dcm#2', 2)
    assert not any('secret' in p.read_text().lower() for p in (tmp_path / 'out').glob('*.json'))


@pytest.mark.parametrize(
    ('table', 'options', 'message'),
    [
        ('case_id,report\nx,X.', {}, r'No case_id in .* \(x\) is a case of the images \(007, b\)'),
        ('case_id,report\n7,X.\n07,Y.', {}, 'ambiguous'),
        ('case_id,report\nb,X.', {'novel': ['cist']}, "Did you mean 'cyst'"),
    ],
)
def test_a_refusal_leaves_nothing(tmp_path, table, options, message):
    with pytest.raises(UserError, match=message):
        convert(tmp_path, coco(NAMES), table, NAMES, **options)
    assert {path.name for path in tmp_path.iterdir()} == {'source', 'boxes.json', 'reports.csv'}


def test_an_interrupted_write_leaves_nothing_and_a_dataset_is_not_overwritten(tmp_path):
    def interrupt(*args, **options):
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(output, 'write_json', interrupt)
        convert(tmp_path, coco(NAMES), files=NAMES)
    assert {path.name for path in tmp_path.iterdir()} == {'source', 'boxes.json'}
    convert(tmp_path, coco(NAMES))
    with pytest.raises(UserError, match='already exists'):
        convert(tmp_path, coco(NAMES))


@given(st.lists(st.sampled_from(['..', '.', '', 'source', 'out', 'b']), max_size=3))
def test_no_listed_path_reaches_outside_the_output(tmp_path_factory, parts):
    root = tmp_path_factory.mktemp('paths') / 'x' / 'y' / 'z'
    save(root / 'outside.png'), save(root / 'source' / 'b' / '1.png')
    annotations = coco(['/'.join([*parts, name]) for name in ('outside.png', 'b/1.png')])
    before = {**snapshot(root.parents[2]), dump(root / 'boxes.json', annotations): None}
    dataset = convert(root, annotations)
    assert [frame.name for case in dataset.cases for frame in case.frames] == ['b/1.png']
    assert all(p.is_relative_to(root / 'out') for p in snapshot(root.parents[2]).keys() - before)


@given(st.lists(st.lists(st.sampled_from([-9, 0, 7.25, 30, 99]), min_size=4, max_size=4)))
def test_every_box_is_kept_inside_its_frame_or_counted(tmp_path_factory, bboxes):
    root, annotations = tmp_path_factory.mktemp('boxes'), coco(['a.png'])
    annotations['annotations'] = [{'image_id': 1, 'category_id': 1, 'bbox': b} for b in bboxes]
    dataset = convert(root, annotations, files=['a.png'])
    kept = [box.bbox for box in dataset.cases[0].frames[0].boxes]
    lost = sum(len(names) for what, names in record(root).items() if 'clipped' not in what)
    assert len(kept) + lost == len(bboxes)
    assert all(0 <= x1 < x2 <= 64 and 0 <= y1 < y2 <= 48 for x1, y1, x2, y2 in kept)
    assert not dataset.notes
