import csv
import shutil
import subprocess

import highdicom
import numpy as np
import pydicom
import pytest
from data_files import dump, save_dicom, save_study
from PIL import Image
from pycocotools.coco import COCO
from running import read, refusal, renamed, verb
from tiny import UNHEARD

from mmfwsrg.apis import ReportInferencer
from mmfwsrg.io.folder import load_dataset


@pytest.fixture
def cases(angiograms):
    return sorted((angiograms / 'images').iterdir())[:8]


@pytest.fixture
def pacs(cases, tmp_path):
    for number, case in enumerate(cases[:3]):
        pictures = [np.asarray(Image.open(path).convert('L')) for path in sorted(case.iterdir())]
        tags = dict(SpecificCharacterSet='ISO_IR 100', PatientName='Secret^Zoë', Laterality='L')
        save_study(
            tmp_path / f'pacs/{number}',
            number,
            f'SECRET-{number}',
            pictures,
            PixelSpacing=[0.2, 0.1],
            **tags,
        )
    return tmp_path / 'pacs'


def texts(folder):
    return {x.stem: read(x)['report'] for x in folder.glob('*.json') if 'coco' not in x.name}


def drawn(images, disease='focal leakage'):
    """A box on the first image."""
    return {
        'images': [{'id': id_, **image} for id_, image in enumerate(images)],
        'categories': [{'id': 1, 'name': disease}, {'id': 2, 'name': 'unused'}],
        'annotations': [{'image_id': 0, 'category_id': 1, 'bbox': [10, 20, 30, 10]}],
    }


def test_exported_boxes_give_the_same_text_and_a_dataset(taught, cases, pacs, tmp_path):
    namesake = shutil.copytree(cases[1], tmp_path / 'other' / cases[0].name)
    alone = shutil.copy(cases[2] / '2.jpg', tmp_path)
    stack = [np.asarray(Image.open(path).convert('L')) for path in sorted(cases[3].iterdir())]
    given = [*cases, namesake, alone, save_dicom(tmp_path / 'cine.dcm', stack), pacs]
    verb('report', taught, *given, '--out', tmp_path / 'a', '--export', 'coco')
    exported = tmp_path / 'a/lesions.coco.json'
    verb('report', taught, *given, '--out', tmp_path / 'b', '--boxes', exported)
    assert texts(tmp_path / 'a') == texts(tmp_path / 'b') and len(texts(tmp_path / 'a')) == 14
    lesions = [
        x for name in texts(tmp_path / 'a') for x in read(tmp_path / f'a/{name}.json')['lesions']
    ]
    assert len(COCO(exported).anns) == sum(x['counted'] for x in lesions) > 10

    verb('report', taught, pacs, '--out', tmp_path / 'c', '--export', 'coco')
    words = ['--images', pacs, '--out', tmp_path / 'data']
    verb('convert', 'coco', tmp_path / 'c/lesions.coco.json', *words)
    assert [case.id for case in load_dataset(tmp_path / 'data').cases] == ['0', '1', '2']


def test_given_boxes_are_the_only_lesions(taught, cases, tmp_path, capsys):
    names = [f'C:\\scans\\{cases[0].name}\\2.jpg', f'{cases[1].name}/1.jpg']
    images = [{'file_name': name, 'width': 128, 'height': 128} for name in names]
    words = [
        '--out',
        tmp_path,
        '--boxes',
        dump(tmp_path / 'in/b.json', drawn(images, 'Focal Leakage')),
    ]
    assert f'{cases[2].name}: ' in refusal('report', taught, *cases[:3], *words)
    [lesion] = read(tmp_path / f'{cases[0].name}.json')['lesions']
    assert (lesion['frame'], lesion['bbox'], lesion['counted']) == ('2.jpg', [5, 10, 20, 15], True)
    assert read(tmp_path / f'{cases[1].name}.json')['lesions'] == []


@pytest.mark.parametrize(
    ('name', 'disease', 'words'),
    [('1.jpg', 'focal leakage', 'could be any of'), ('{}/1.jpg', 'focal leak', 'Did you mean')],
)
def test_boxes_that_do_not_fit_are_named(name, disease, words, taught, cases, tmp_path):
    boxes = dump(tmp_path / 'b.json', drawn([{'file_name': name.format(cases[0].name)}], disease))
    assert words in refusal('report', taught, *cases[:2], '--out', tmp_path, '--boxes', boxes)


def test_the_table_has_each_finding_of_every_run_and_no_formula(taught, cases, tmp_path):
    formula = shutil.copytree(cases[0], tmp_path / '=1+1 µ')
    for given in ([formula], cases):
        verb('report', taught, *given, '--out', tmp_path / 'out', '--export', 'csv')
    with (tmp_path / 'out/findings.csv').open(encoding='utf-8-sig', newline='') as file:
        rows = list(csv.DictReader(file))
    stored = [read(tmp_path / f'out/{x.name}.json') for x in (formula, *cases)]
    findings = [finding for report in stored for finding in report['findings']]
    assert [(x['disease'], float(x['long'])) for x in rows] == [
        (x['disease'], x['size']['long']) for x in findings
    ]
    assert rows[0]['case'] == "'=1+1 µ"


def test_another_patient_at_the_same_path_replaces_nothing(taught, cases, pacs, tmp_path):
    for source in (pacs / '0', pacs / '1', cases[0], cases[1], pacs / '0'):
        shutil.rmtree(tmp_path / 'inbox', ignore_errors=True)
        verb(
            'report', taught, shutil.copytree(source, tmp_path / 'inbox'), '--out', tmp_path / 'out'
        )
    assert texts(tmp_path / 'out').keys() == {'inbox', 'inbox-2', 'inbox-3', 'inbox-4'}


def test_the_structured_report_cites_its_study_and_alone_names_the_patient(
    trained, support, pacs, tmp_path
):
    name, out = f'{UNHEARD[1]} \\ µ' + ' very long' * 8, tmp_path / 'out'
    verb(
        'teach',
        trained / 'model.pth',
        renamed(support, tmp_path / 's', name),
        '--out',
        tmp_path / 'm.pth',
    )
    boxes = drawn([{'file_name': '0/IM1'}, {'file_name': '1/IM1'}, {'file_name': '2/IM1'}], name)
    words = ['--boxes', dump(tmp_path / 'b.json', boxes), '--export', 'dicom-sr', 'coco', 'csv']
    verb('report', tmp_path / 'm.pth', pacs, '--out', out, *words)
    assert {x.name for x in out.iterdir() if b'secret' in x.read_bytes().lower()} == {
        '0.dcm',
        '1.dcm',
        '2.dcm',
    }
    document, image = highdicom.sr.srread(out / '0.dcm'), pydicom.dcmread(pacs / '0/IM1')
    assert (document.VerificationFlag, document.PatientName) == ('UNVERIFIED', 'Secret^Zoë')
    assert document.StudyInstanceUID == image.StudyInstanceUID
    assert document.ContentTemplateSequence[0].TemplateIdentifier == '1500'
    [group] = document.content.get_planar_roi_measurement_groups()
    assert group.roi.value[[0, 2]].tolist() == [[10, 20], [40, 30]]
    assert group.roi.ContentSequence[0].referenced_sop_instance_uid == image.SOPInstanceUID
    assert [(x.value, x.unit.value) for x in group.get_measurements()[:2]] == [(3, 'mm'), (2, 'mm')]
    values = [x.value for x in pydicom.dcmread(out / '0.dcm').iterall() if x.keyword == 'TextValue']
    assert read(out / '0.json')['report'] in values and any('algorithm' in x for x in values)
    assert 'not the same as healthy' in (out / '1.dcm').read_bytes().decode(errors='ignore')
    for path in out.glob('*.dcm') if shutil.which('dciodvfy') else ():
        assert b'Error' not in subprocess.run(['dciodvfy', path], capture_output=True).stderr


def test_a_structured_report_never_replaces_an_image_and_needs_dicom(taught, cases, pacs):
    scan = shutil.copy(pacs / '0/IM1', pacs / 'scan.dcm')
    message = refusal('report', taught, scan, cases[0], '--out', pacs, '--export', 'dicom-sr')
    assert 'no DICOM report' in message and 'is not DICOM' in message
    assert scan.read_bytes() == (pacs / '0/IM1').read_bytes()
    assert (pacs / 'scan-2.dcm').exists() and (pacs / f'{cases[0].name}.json').exists()


def test_no_report_names_another_side_than_its_files(taught, angiograms, tmp_path):
    inferencer, named = ReportInferencer(taught), set()
    for number, case in enumerate(sorted((angiograms / 'images').iterdir())[:6]):
        pictures = [np.asarray(Image.open(path).convert('L')) for path in sorted(case.iterdir())]
        save_study(folder := tmp_path / str(number), number, 'P', pictures, Laterality='L')
        named |= {
            side for side in ('left', 'right') if side in inferencer(case)[0]['report'].lower()
        }
        assert 'right' not in inferencer(folder)[0]['report'].lower()
    assert 'right' in named
