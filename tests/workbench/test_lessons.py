from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from spots import CASES, NAME, SPOTTED, box, change, export, finish, listed, sign, spot_of, teach

from mmfwsrg.apis import ReportInferencer
from mmfwsrg.errors import UserError
from mmfwsrg.structures.boxes import iou
from mmfwsrg.teaching.closed_form.sketches import CELLS, estimate_peaks, make_sketch
from mmfwsrg.workbench.listing import suggest_case


def rows(bench, name=NAME):
    return bench.model._taught(name).rows


def described(bench, name=NAME):
    return next(x for x in bench.diseases.summaries() if x['name'] == name)


def test_a_lesson_ranks_the_cases_at_once_and_then_boxes_them(bench):
    teach(bench)
    for kind in ('estimate', 'model'):
        ranking = listed(bench, disease=NAME, weak=True, state='undecided', sort='score')
        assert {x['id'] for x in ranking[:4]} == set(range(5, SPOTTED + 1))
        assert {x['findings'][0]['kind'] for x in ranking} == {kind}
        finish(bench)
    assert [x['id'] for x in listed(bench, disease=NAME)] == list(range(1, SPOTTED + 1))
    assert iou([bench.report(6).report.counted[0].bbox], [spot_of(5)]) > 0.4
    assert 'found 4 of 4' in ' '.join(described(bench)['assessment'])
    assert [x['id'] for x in listed(bench, search='EYE07 bright')] == [8]


def test_the_likeliest_cases_are_read_first(bench):
    teach(bench)
    for _ in range(SPOTTED):
        bench.background.step()
    assert [x['waiting'] for x in listed(bench)] == [False] * SPOTTED + [True] * (CASES - SPOTTED)


def test_the_suggestion_is_the_least_certain_undecided_case(bench):
    teach(bench)
    finish(bench)
    others = listed(bench, disease=NAME, weak=True, state='undecided')
    nearest = min(others, key=lambda x: abs(x['findings'][0]['score'] - 0.5))['id']
    assert suggest_case(bench.db, NAME, 0.5) == nearest
    sign(bench, nearest)
    assert suggest_case(bench.db, NAME, 0.5) not in (nearest, 1, 2, 3, 4)


def test_only_what_a_person_decided_is_an_example(bench):
    sign(bench, 11)  # Before the disease had a name.
    teach(bench)
    first = rows(bench)
    assert 'and 0 frames without a box' in described(bench)['assessment'][0]
    finish(bench)
    bench.diseases.teach(NAME)
    assert torch.allclose(rows(bench), first, atol=1e-6) and not described(bench)['stale']
    sign(bench, 12)
    assert described(bench)['stale']
    bench.diseases.teach(NAME)
    assert 'and 2 frames without a box' in described(bench)['assessment'][0]


def test_a_rejection_teaches_its_own_place_and_not_the_rest_of_its_frame(bench):
    def score_after(boxes):
        change(bench, 5, boxes=boxes)
        bench.diseases.teach(NAME)
        [own], [frame, _] = [bench.model._taught(NAME)], bench.cases.open(6).frames
        found = own.candidates(frame, bench.model._teacher.features(frame, own.side))
        return max(x.peak for x in found)

    teach(bench)
    plain = score_after([])
    assert score_after([box((115, 115, 155, 155), 'rejected')]) == pytest.approx(plain, rel=0.03)
    assert score_after([box(spot_of(4), 'rejected')]) < 0.8 * plain
    assert not any(iou([x.bbox], [spot_of(4)]) > 0.3 for x in bench.report(5).report.lesions)


def test_lessons_and_colours_outlast_a_restart_that_downloads_nothing(start, monkeypatch):
    teach(bench := start())
    monkeypatch.delattr('mmfwsrg.models.backbones.frozen.read_pretrained')
    before, colours = bench.report(6).report, bench.diseases.colours
    bench = start()
    assert bench.report(6).report == before and bench.diseases.colours == colours


def test_rename_keeps_the_lesson_the_colour_and_the_reviews(bench):
    teach(bench)
    before, colour = sign(bench, 6).report, bench.diseases.colours[NAME]
    assert bench.diseases.rename(NAME, ' white  patch ') == 'white patch'
    after = bench.report(6)
    assert after.report.report == before.report.replace(NAME, 'white patch')
    assert after.state == 'reviewed' and bench.diseases.colours == {'white patch': colour}
    assert 'white patch' in bench.report(7).report.report


def test_a_misspelt_name_can_join_its_disease(bench):
    teach(bench)
    change(bench, 5, boxes=[box(spot_of(4), disease='brigt spot')])
    with pytest.raises(UserError, match='another disease'):
        bench.diseases.rename(NAME, 'brigt spot')
    assert bench.diseases.rename('brigt spot', 'Bright spots') == NAME
    assert described(bench)['boxes'] == 5 and list(bench.diseases.colours) == [NAME]


def test_forget_drops_the_models_boxes_and_keeps_the_persons(bench):
    teach(bench)
    finish(bench)
    bench.diseases.forget(NAME)
    assert [x['id'] for x in listed(bench, disease=NAME, weak=True)] == [1, 2, 3, 4]
    assert not bench.report(6).report.lesions and NAME in bench.report(1).report.report
    assert 'Teach one first' in export(bench, 'checkpoint').error


@pytest.mark.parametrize('typed', ['', '?!', 'x' * 101])
def test_a_name_needs_words(bench, typed):
    with pytest.raises(UserError, match='name'):
        bench.diseases.add(typed)


def test_a_checkpoints_diseases_are_there_and_its_taught_ones_can_change(start, taught, angiograms):
    cases, inferencer = angiograms / 'images' / 'case_001', ReportInferencer(taught)
    bench, [name] = start(taught, angiograms), inferencer.taught
    [id_] = [x['id'] for x in listed(bench, search='case_001')]
    report, [expected] = bench.report(id_).report, inferencer(cases)
    assert report.report == expected['report']
    assert [x.score for x in report.lesions] == [x['score'] for x in expected['lesions']]
    for refused in (bench.diseases.forget, bench.diseases.teach):
        with pytest.raises(UserError, match='trained on'):
            refused(inferencer.diseases[0])
    bench.diseases.forget(name)
    assert not start(taught, angiograms).model.taught


def test_another_model_keeps_the_boxes_and_drops_the_lessons(start, trained):
    teach(start())
    bench = start(trained / 'model.pth', force=True)
    assert described(bench)['boxes'] == 4 and not described(bench)['assessment']
    bench.diseases.teach(NAME)
    assert bench.model.taught == {NAME: 4}


def test_the_papers_model_can_be_corrected_but_not_taught(start, imprinting):
    bench = start(imprinting, force=True)
    assert NAME in change(bench, 1, boxes=[box(spot_of(0))]).report.report
    with pytest.raises(UserError, match="paper's steps"):
        bench.diseases.teach(NAME)


def test_a_persons_box_on_an_unfamiliar_case_is_kept_but_not_reported(start, trained):
    bench = start(trained / 'model.pth')
    checkpoint = bench.model.inferencer.checkpoint
    strict = type('Strict', (), {'knows': lambda *_: False})()
    bench.model.inferencer.checkpoint = replace(checkpoint, familiarity=strict)
    report = change(bench, 1, boxes=[box(spot_of(0))]).report
    assert report.unfamiliar and not report.findings
    assert [(x.origin, x.counted) for x in report.lesions] == [('drawn', False)]
    assert 1 in [x['id'] for x in listed(bench, state='faulty')]


@given(st.integers(1, 70), st.integers(1, 12), st.integers(0, 99))
def test_a_sketch_keeps_the_one_cell_that_stands_out(frames, side, seed):
    noise = torch.Generator().manual_seed(seed)
    grids, row = torch.randn(frames, side, side, 16, generator=noise) / 10, torch.ones(17)
    grids[seed % frames, seed % side, 0] = 2
    sketch = make_sketch(grids, frames)
    assert sketch['cells'].shape == (CELLS, 16)
    assert estimate_peaks(np.stack([sketch]), row) == pytest.approx([33], rel=0.01)
