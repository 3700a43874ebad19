import os
import shutil
import sqlite3
from dataclasses import replace

import pytest
from data_files import picture, save, save_dicom
from hypothesis import given
from hypothesis import strategies as st
from spots import CASES, NAME, box, change, edit_of, finish, listed, sign, spot_of, teach

from mmfwsrg.errors import UserError
from mmfwsrg.structures import CaseReport, Frame, Lesion, Sentence
from mmfwsrg.workbench.cases import ConflictError
from mmfwsrg.workbench.edits import apply_edits
from mmfwsrg.workbench.review import Edit, Review
from mmfwsrg.workbench.workbench import Workbench


def sentences(written):
    return [(x.text, x.basis, x.flagged) for x in written.report.sentences]


def test_the_report_follows_the_boxes_even_of_a_disease_that_is_not_taught(bench):
    assert (
        change(bench, 1, boxes=[box(spot_of(0))]).report.report == f'There is evidence of {NAME}.'
    )
    assert 'two places' in change(bench, 1, boxes=[box(spot_of(0)), box(spot_of(7))]).report.report
    assert change(bench, 1, boxes=[]).report.report == 'No lesion was detected.'


def test_a_moved_box_does_not_come_back_at_its_old_place(bench):
    teach(bench)
    [found] = bench.report(6).report.counted
    moved = change(bench, 6, boxes=[box((5, 5, 30, 30), replaces=found.bbox)]).report
    assert [(x.bbox, x.origin) for x in moved.counted] == [((5, 5, 30, 30), 'drawn')]


def test_an_edit_is_kept_and_is_flagged_once_its_boxes_change(bench):
    [line] = change(bench, 1, boxes=[box(spot_of(0))]).lines
    assert sentences(change(bench, 1, edits=[edit_of(line, 'Mine.')])) == [
        ('Mine.', 'edited', False)
    ]
    other = box(spot_of(7), disease='scar')
    beside = change(bench, 1, boxes=[box(spot_of(0)), other])
    assert ('Mine.', 'edited', False) in sentences(beside) and 'scar' in beside.report.report
    moved = change(bench, 1, boxes=[box(spot_of(1))])
    assert sentences(moved) == [('Mine.', 'edited', True)] and moved.state == 'recheck'
    assert 'Mine.' in moved.report.note and moved.report.to_json()['sentences'][0]['flagged']
    kept = change(bench, 1, edits=[edit_of(moved.lines[0], 'Mine.')])
    assert sentences(kept) == [('Mine.', 'edited', False)]
    assert ('Mine.', 'edited', True) in sentences(change(bench, 1, boxes=[]))


def test_a_deleted_sentence_comes_back_when_it_has_news(bench):
    [line] = change(bench, 1, boxes=[box(spot_of(0))]).lines
    assert change(bench, 1, edits=[edit_of(line, '')]).report.report == ''
    assert 'two places' in change(bench, 1, boxes=[box(spot_of(0)), box(spot_of(7))]).report.report


FINDINGS = st.lists(st.tuples(st.sampled_from('abc'), st.integers(0, 3)), unique=True, max_size=5)


@given(FINDINGS, FINDINGS, st.sets(st.integers(0, 4)))
def test_no_edit_is_lost_and_only_one_on_the_same_boxes_is_unflagged(before, after, edited):
    def report(findings):
        lesions = [
            Lesion(i, 'f', (9 * x, 0, 9 * x + 12, 9), name, 1)
            for i, (name, x) in enumerate(findings)
        ]
        written = [Sentence(f'There is {x.disease}.', (x.id,)) for x in lesions]
        return CaseReport('c', (*written,), (*lesions,), frames=(Frame('f', None, 99, 99),))

    lines = list(enumerate(apply_edits(report(before), [])))
    edits = [
        edit_of(x, f'Mine {i}.').model_copy(update={'id': f'e{i}'}) for i, x in lines if i in edited
    ]
    merged = apply_edits(report(after), [*edits, Edit(id='added', text='Added.')])
    flags = {x.sentence.text: x.sentence.flagged for x in merged if x.edit}
    expected = {f'Mine {i}.': before[i] not in after for i, _ in lines if i in edited}
    assert flags == expected | {'Added.': False}
    assert sorted(x.draft for x in merged if x.draft) == sorted(
        x.text for x in report(after).sentences
    )


def test_a_reviewed_case_stays_as_it_was_signed_or_asks_to_be_checked_again(bench):
    assert sign(bench, 7).report.reviewed
    teach(bench)
    sign(bench, 6)
    finish(bench)
    assert [x['id'] for x in listed(bench, state='recheck')] == [7]
    assert not bench.report(7).report.reviewed
    before = bench.report(6).report
    teach(bench, shots=5)
    assert bench.report(6).report.counted == before.counted and bench.report(6).state == 'reviewed'
    assert {x.origin for x in before.counted} == {'accepted'}


def test_a_change_to_an_old_revision_is_refused_unless_it_is_a_repeat(bench):
    first = Review(boxes=[box(spot_of(0))])
    assert bench.save(1, 0, first) == bench.save(1, 0, first) == 1
    with pytest.raises(ConflictError):
        bench.save(1, 0, Review(boxes=[box(spot_of(1))]))
    assert bench.cases.review(1) == (1, first)


@pytest.mark.parametrize(
    'wrong', [box((9, 9, 9, 20)), box((0, 0, 161, 9)), box((0, 0, 9, 9), frame=2)]
)
def test_a_box_outside_the_frames_is_refused(bench, wrong):
    with pytest.raises(UserError, match='does not lie'):
        bench.save(1, 0, Review(boxes=[wrong]))


def test_boxes_follow_a_copied_folder_and_never_pass_to_other_images(start, cases, tmp_path):
    change(bench := start(), 1, boxes=[box(spot_of(0))])
    copy = shutil.copytree(cases, tmp_path / 'copy', copy_function=shutil.copyfile)
    bench = start(cases=copy)
    assert NAME in bench.report(1).report.report
    shutil.copyfile(cases / 'eye05/1.png', copy / 'eye00/1.png')
    with pytest.raises(UserError, match='changed'):
        bench.report(1)
    bench.background.rescan()
    finish(bench)
    old, new = sorted(listed(bench, search='eye00'), key=lambda x: x['id'])
    assert 'is kept' in old['error'] and new['state'] == 'new' and not new['findings']
    bench = start(cases=cases)
    assert NAME in bench.report(1).report.report
    assert len(listed(bench)) == CASES


def test_every_kind_of_case_is_listed_and_a_bad_one_says_why(start, tmp_path):
    root = tmp_path / 'mixed'
    for name in (
        'loose.png',
        'ann/visit 1/a.png',
        'ann/visit 2/a.png',
        'bob/a.png',
        'bob/more/b.png',
    ):
        save(root / name)
    save(root / os.fsdecode(b'caf\xe9.png'))
    for study in (1, 2):
        save_dicom(root / f'pacs/{study}/IM1', picture(), StudyInstanceUID=f'1.2.{study}')
    (root / 'text.png').write_text('no picture')
    (root / 'cut.png').write_bytes((root / 'loose.png').read_bytes()[:-60])
    (root / 'notes.txt').write_text('')
    rows = {x['name']: x for x in listed(start(cases=root))}
    assert {name: x['frames'] for name, x in rows.items() if not x['error']} == {
        **dict.fromkeys(
            ['loose', 'ann/visit 1', 'ann/visit 2', 'caf\\udce9', 'pacs/1', 'pacs/2'], 1
        ),
        'bob': 2,
    }
    assert all('Cannot read' in rows[name]['error'] for name in ('text.png', 'cut'))


def test_a_failure_of_the_model_on_one_case_stops_no_other(bench, monkeypatch):
    teach(bench)
    detect = type(bench.model).detect
    monkeypatch.setattr(
        type(bench.model),
        'detect',
        lambda m, case, p: detect(m, case if case.id != 'eye05' else replace(case, frames=()), p),
    )
    finish(bench)
    assert [x['id'] for x in listed(bench) if x['error'] or x['waiting']] == [6]


def test_a_workspace_is_refused_if_it_is_open_newer_or_among_the_cases(start, cases, tmp_path):
    bench = start()
    with pytest.raises(UserError, match='Another run'):
        Workbench(None, cases, tmp_path / 'workspace')
    with pytest.raises(UserError, match='among the cases'):
        Workbench(None, cases, cases / 'work')
    assert bench.db.value('PRAGMA user_version') == 1 and not (cases / 'work').exists()
    with sqlite3.connect(tmp_path / 'workspace/workspace.sqlite') as other:
        other.execute('PRAGMA user_version = 2')
    with pytest.raises(UserError, match='format 2'):
        start()
