import csv
import shutil
from pathlib import Path

import pydicom
from data_files import picture, save_dicom
from running import read, verb
from spots import CASES, NAME, box, change, edit_of, export, sign, spot_of, teach

from mmfwsrg.apis import ReportInferencer
from mmfwsrg.io.folder import load_dataset


def contents(folder):
    return {x: (x.read_bytes(), x.stat().st_mtime_ns) for x in folder.rglob('*') if x.is_file()}


def test_the_checkpoint_writes_what_the_workbench_does(bench, cases):
    teach(bench)
    change(bench, 12, boxes=[box(spot_of(0), disease='scar')])
    done = export(bench, 'checkpoint')
    assert ReportInferencer(done.path)(cases / 'eye05') == [bench.report(6).report.to_json()]
    assert done.notes == ['scar was not taught, so it is not in the checkpoint.']
    assert export(bench, 'checkpoint').path != done.path and Path(done.path).exists()


def test_the_dataset_holds_only_what_a_person_decided_and_trains(
    bench, cases, tiny_config, tmp_path
):
    assert 'Nobody has drawn' in export(bench, 'dataset').error
    before = contents(cases)
    teach(bench)
    for id_ in (1, 2, 3, 5, 6, 7, 9, 10, 11):
        sign(bench, id_)
    out = Path(export(bench, 'dataset').path)
    exported = {case.id: case for case in load_dataset(out).cases}
    assert not {'eye07', 'eye11'} & exported.keys()
    assert [x.annotated for x in exported['eye03'].frames] == [True, False]
    assert not exported['eye03'].report and NAME in exported['eye04'].report
    assert all(x.annotated and not x.boxes for x in exported['eye08'].frames)
    origins = [x['origin'] for x in read(out / 'annotations.json')['annotations']]
    assert origins == ['drawn'] * 4 + ['accepted'] * 3
    assert contents(cases) == before
    shutil.rmtree(cases)
    (names := tmp_path / 'names.json').write_text(f'{{"{NAME}": [1, 0]}}')
    options = ['--cfg-options', f'text_encoder={names}']
    verb('train', tiny_config, '--data', out, '--work-dir', tmp_path / 'run', *options)
    assert ReportInferencer(tmp_path / 'run/model.pth').diseases == [NAME]


def test_reports_tell_a_persons_boxes_and_words_from_the_models(bench):
    teach(bench)
    assert 'no reviewed case' in export(bench, 'reports').error
    change(bench, 1, edits=[edit_of(bench.report(1).lines[0], '=1+1')])
    for id_ in (1, 5):
        sign(bench, id_)
    assert len(list(Path(export(bench, 'reports').path).parent.glob('eye*.json'))) == 2
    out = Path(export(bench, 'reports', only_reviewed=False).path).parent
    assert len(list(out.glob('eye*.html'))) == CASES
    expected = ['drawn'] * 4 + ['accepted'] + ['model'] * 3
    assert [x['origin'] for x in read(out / 'lesions.coco.json')['annotations']] == expected
    rows = list(csv.DictReader((out / 'findings.csv').read_text('utf-8-sig').splitlines()))
    assert [x['origin'] for x in rows] == expected
    assert (rows[0]['text'], rows[0]['edited'], rows[0]['reviewed']) == ("'=1+1", 'True', 'True')
    assert (rows[5]['edited'], rows[5]['reviewed']) == ('False', 'False')
    assert read(out / 'eye00.json')['sentences'][0]['basis'] == 'edited'
    assert 'Drawn or corrected by a person' in (out / 'eye00.html').read_text('utf-8')


def test_dicom_studies_get_a_dicom_report_and_keep_their_patient(start, tmp_path):
    for study in (1, 2):
        tags = {'StudyInstanceUID': f'1.2.{study}', 'SeriesInstanceUID': f'1.3.{study}'}
        save_dicom(tmp_path / f'pacs/s{study}/IM1', picture(), **tags)
    bench = start(cases=tmp_path / 'pacs')
    for id_ in (1, 2):
        [line] = change(bench, id_, boxes=[box((8, 4, 24, 16))]).lines
        change(bench, id_, edits=[edit_of(line, 'Mine.')])
        sign(bench, id_)
    document = str(pydicom.dcmread(Path(export(bench, 'reports').path).with_name('s1.dcm')))
    assert 'Drawn or corrected by a person' in document and 'Detection score' not in document
    dataset = load_dataset(Path(export(bench, 'dataset').path))
    assert len(dataset.cases) == 2 and len({case.patient for case in dataset.cases}) == 1
    assert not any(b'SECRET' in content for content, _ in contents(dataset.root).values())
