"""COCO files as annotation tools really write them."""

import numpy as np
import pytest
from data_files import LESION, coco, dump, save
from pycocotools import mask as masks
from test_convert_coco import convert, record

from mmfwsrg.cli.main import main
from mmfwsrg.errors import UserError
from mmfwsrg.io.folder import load_dataset

LABEL_STUDIO = {'info': {'contributor': 'Label Studio'}}
FLAT = ['a.png', 'b.png', 'c.png']


def runs():
    mask = np.zeros((48, 64), np.uint8, order='F')
    mask[4:16, 8:24] = 1
    packed = masks.encode(mask)
    return {'size': packed['size'], 'counts': packed['counts'].decode()}


def boxes(dataset):
    return [[(x.bbox, x.ignore) for f in case.frames for x in f.boxes] for case in dataset.cases]


@pytest.mark.parametrize(
    ('changes', 'ignored'),
    [
        (
            dict(iscrowd=1, segmentation=runs(), attributes={'occluded': False, 'rotation': 30}),
            False,
        ),
        (dict(iscrowd=1, segmentation=runs()), True),
        (dict(bbox=[0, 0, 0, 0], segmentation=[[8, 4, 24, 4, 20, 16]]), False),
        (dict(bbox=[], segmentation=[8, 4, 24, 4, 20, 16]), False),
        (dict(bbox=None, segmentation=runs()), False),
    ],
)
def test_masks_and_polygons_become_their_boxes(changes, ignored, tmp_path):
    export = coco(FLAT)
    export['annotations'][0] |= changes
    assert boxes(convert(tmp_path, export, files=FLAT))[0] == [(LESION, ignored)]


def test_a_point_is_dropped_and_counted(tmp_path):
    export = coco(FLAT)
    export['annotations'].append(export['annotations'][0] | {'bbox': [], 'keypoints': [5, 5, 2]})
    assert boxes(convert(tmp_path, export, files=FLAT))[0] == [(LESION, False)]
    assert record(tmp_path)['Boxes dropped for having no area inside their frame'] == ['a.png']


@pytest.mark.parametrize(
    ('changes', 'cause'),
    [
        (dict(bbox=[0.1, 0.2, 0.2, 0.2]), 'from 0 to 1'),
        (dict(bbox=[8, 4, 24, 16], area=192), 'corners'),
        (dict(bbox=[40, 30, 60, 44]), 'corners'),
    ],
)
def test_boxes_of_another_convention_are_refused(changes, cause, tmp_path):
    export = coco(FLAT)
    export['annotations'] = [box | changes for box in export['annotations']]
    with pytest.raises(UserError, match=cause):
        convert(tmp_path, export, files=FLAT)


def test_uploads_of_one_name_stay_two_cases(tmp_path):
    names = ['images/0a1b2c3d__1.png', 'images/9f8e7d6c__1.png', 'images/11223344-b.png']
    dataset = convert(tmp_path, coco(names) | LABEL_STUDIO, files=names)
    assert len(dataset.cases) == 3 and dataset.cases[2].id == 'b'


def test_a_lesion_that_two_readers_drew_is_one_lesion(tmp_path):
    export = coco(['a.png', 'a.png', 'b.png']) | LABEL_STUDIO
    export['annotations'][1]['bbox'] = [9, 3, 16, 13]
    export['annotations'].append(export['annotations'][1] | {'bbox': [40, 30, 9, 9]})
    dataset = convert(tmp_path, export, files=['a.png', 'b.png'])
    assert boxes(dataset)[0] == [(LESION, False), ((40, 30, 49, 39), False)]


def test_roboflows_files_convert_together(tmp_path, capsys):
    splits = {
        'train': ['a_png.rf.' + '1' * 32, 'a_png.rf.' + '2' * 32],
        'valid': ['b_png.rf.' + '3' * 32],
    }
    exports = []
    for split, stems in splits.items():
        names = [save(tmp_path / 'in' / split / f'{stem}.jpg').name for stem in stems]
        exports.append(dump(tmp_path / 'in' / split / '_annotations.coco.json', coco(names)))
    (table := tmp_path / 'reports.csv').write_text('case_id,report\na,Spots.\nb,A cyst.')
    words = [*exports, '--images', tmp_path / 'in', '--reports', table, '--out', tmp_path / 'out']
    main(['convert', 'coco', *map(str, words)])
    cases = load_dataset(tmp_path / 'out').cases
    assert [(x.id, len(x.frames), x.report) for x in cases] == [
        ('a', 2, 'Spots.'),
        ('b', 1, 'A cyst.'),
    ]
    assert '0 frames without a box are taken as normal. No case has' in capsys.readouterr().out


def test_a_case_that_states_an_unboxed_disease_is_not_normal(tmp_path):
    export = coco(FLAT)
    del export['annotations'][:2]
    dataset = convert(tmp_path, export, 'case_id,report\na,A cyst.\nb,No cyst.\nc,A cyst.', FLAT)
    assert [case.frames[0].annotated for case in dataset.cases] == [False, True, True]
    assert [ids for note, ids in record(tmp_path).items() if 'not normal' in note] == [['a']]


@pytest.mark.parametrize(
    ('header', 'patients'),
    [('MRN,other', 'ppq'), ('Subject ID,x', 'ppq'), ('MRN,patient_id', 'xyz')],
)
def test_a_record_number_stands_in_for_the_patient(header, patients, tmp_path):
    table = f'case_id,report,{header}\na,A.,p,x\nb,B.,p,y\nc,C.,q,z'
    dataset = convert(tmp_path, coco(FLAT), table, FLAT)
    assert [case.patient for case in dataset.cases] == list(patients)
