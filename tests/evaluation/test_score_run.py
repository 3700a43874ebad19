import csv
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from mmfwsrg.cli.main import main
from mmfwsrg.evaluation.metrics.misses import ERROR_TYPES
from mmfwsrg.evaluation.run import score_run
from mmfwsrg.evaluation.scorer import Predicted, score_setting
from mmfwsrg.evaluation.setting import DrawOutcome
from mmfwsrg.files import write_json
from mmfwsrg.structures import Case, CaseReport, Disease, Frame, Lesion, Sentence, TrueBox

SEEN, NOVEL = ['scar', 'edema'], ['cyst', 'nevus']
DISEASES = [Disease(name) for name in SEEN + NOVEL]
HERE, ELSEWHERE = (10.0, 10.0, 30.0, 30.0), (50.0, 50.0, 70.0, 70.0)
NOTHING = Predicted([], [])
pytestmark = pytest.mark.usefixtures('no_java')


def case(id_, disease, report=None, patient=None):
    frame = Frame(id_, Path(id_), 99, 99, boxes=(TrueBox(disease, HERE),) if disease else ())
    return Case(id_, (frame,), report or f'There is a {disease} in view {id_}.', patient)


def said(case, disease, bbox=HERE, score=0.9, text=None):
    sentence = Sentence(text or f'There is a {disease} in view {case.id}.', (0,))
    lesion = Lesion(0, case.id, bbox, disease, score, counted=score >= 0.5)
    return CaseReport(case.id, (sentence,), (lesion,), threshold=0.5, linked=True)


def answered(cases, always=None):
    return Predicted(cases, [said(x, always or min(x.diseases)) for x in cases])


def scored(seen, draws, **options):
    return score_run(
        diseases=DISEASES,
        seen_names=SEEN,
        novel_names=NOVEL,
        train_reports=['There is a scar.', 'There is a scar.', 'Clear.', 'Mild edema here.'],
        seen=seen,
        draws=draws,
        **options,
    )


def whole_run(always=None, count=12, **options):
    seen = [case(f's{i}', SEEN[i % 2]) for i in range(count)]
    novel = [case(f'n{i}', NOVEL[i % 2]) for i in range(count)]
    draws = [
        DrawOutcome(
            NOVEL,
            answered(query, always),
            answered(seen + query, always),
            answered(seen + query, 'scar'),
            proposals={},
        )
        for query in (novel[1:], novel[:-2])
    ]
    return scored(answered(seen, always), draws, **options)


def test_the_truth_scores_one_and_the_controls_do_not():
    record = json.loads(json.dumps(whole_run().to_json(), allow_nan=False))
    metrics, controls = record['metrics'], record['controls']
    for setting in ('seen', 'novel', 'mix'):
        for key in ('BLEU_4', 'ROUGE_L', 'bbox_mAP', 'disease_F1', 'grounding_recall'):
            assert metrics[f'{setting}/{key}'] == pytest.approx(1)
            assert record['intervals'][f'{setting}/{key}'] == pytest.approx([1, 1])
    assert (metrics['seen/cases'], metrics['novel/cases']) == (12, 10.5)
    assert record['settings']['novel']['patients'] == 12
    assert metrics['mix/seen_bbox_mAP_50_before'] < 0.5 < metrics['mix/seen_bbox_mAP_50']
    assert controls['name_all']['seen/disease_F1'] == pytest.approx(2 / 3)
    assert controls['constant_report']['seen/disease_F1'] == pytest.approx(1 / 3)
    assert controls['constant_report']['mix/novel_disease_F1'] == 0
    assert controls['reference_report']['mix/disease_F1'] == 1
    assert record['per_class']['seen']['scar']['true_positives'] == 6


def test_disease_f1_and_grounding_by_hand():
    cases = [
        case('right', 'scar'),
        case('misplaced', 'scar'),
        case('denied', 'scar'),
        case('false', None, 'Normal.'),
        case('excused', None, 'An old scar.'),
        case('label without a case', None, 'Normal.'),
    ]
    reports = [said(x, 'scar') for x in cases]
    reports[1] = said(cases[1], 'scar', ELSEWHERE)
    reports[2] = said(cases[2], 'scar', text='No scar.')
    reports[5] = said(cases[5], 'edema')
    scores = score_setting(Predicted(cases, reports), DISEASES, SEEN)
    assert scores['disease_F1'] == pytest.approx(2 * 2 / (2 * 2 + 1 + 1))
    assert scores['grounding_precision'] == pytest.approx(1 / 5)
    assert scores['grounding_recall'] == pytest.approx(1 / 3)
    assert scores.keys() == score_setting(NOTHING, DISEASES, SEEN).keys()


def test_the_harm_of_teaching_by_hand():
    cases = [case('a', 'cyst'), case('b', 'cyst'), case('c', 'scar'), case('d', 'scar')]
    cases.append(case('excused', None, 'A small cyst.'))
    after = [
        said(cases[0], 'cyst', score=0.9),
        said(cases[1], 'cyst', score=0.3, text='Normal.'),
        said(cases[2], 'cyst', score=0.6),
        said(cases[3], 'scar'),
        said(cases[4], 'cyst', score=1.0),
    ]
    before = [said(x, 'scar', text=None if 'scar' in x.diseases else 'Normal.') for x in cases]
    draw = DrawOutcome(['cyst'], NOTHING, Predicted(cases, after), Predicted(cases, before))
    metrics = scored(NOTHING, [draw]).to_json()['metrics']
    assert metrics['mix/novel_case_AUC'] == pytest.approx(3 / 4)
    assert metrics['mix/novel_case_recall'] == pytest.approx(1 / 2)
    # Half of the cases without a cyst are given one, and none is given a nevus.
    assert metrics['mix/novel_false_alarms'] == pytest.approx((1 / 2 + 0) / 2)
    assert metrics['mix/seen_disease_F1_before'] == 1
    assert metrics['mix/seen_disease_F1'] == pytest.approx(2 / 3)


def test_each_novel_lesion_has_one_fate():
    cases = [case(fate, 'cyst') for fate in ERROR_TYPES]
    found, unproposed, weak, as_seen, as_novel = cases
    reports = [
        said(found, 'cyst'),
        said(unproposed, 'cyst', ELSEWHERE),
        said(weak, 'cyst', score=0.1),
        said(as_seen, 'scar'),
        said(as_novel, 'nevus'),
    ]
    mix = Predicted(cases, reports)
    proposals = {weak.id: np.array([HERE]), unproposed.id: np.array([ELSEWHERE])}
    scores = scored(NOTHING, [DrawOutcome(NOVEL, NOTHING, mix, mix, proposals)])
    assert [scores.to_json()['metrics'][f'mix/{fate}'] for fate in ERROR_TYPES] == [0.2] * 5


def test_nulls_have_reasons_and_the_keys_stay():
    one = case('a', 'scar')
    plain = Predicted([one], [CaseReport('a', (Sentence('A scar.'),))])
    record = scored(plain, [DrawOutcome(['cyst'], NOTHING, plain, plain)]).to_json()
    assert record['metrics'].keys() == whole_run().to_json()['metrics'].keys()
    nulls = ('novel/BLEU_1', 'seen/CIDEr', 'seen/bbox_mAP', 'mix/grounding_recall')
    assert [record['metrics'][key] for key in nulls] == [None] * 4
    assert (record['metrics']['novel/cases'], record['intervals']) == (0, {})
    for reason in ('only novel', 'one case', 'no detector', 'does not link', 'Fewer than', 'nevus'):
        assert any(reason in note for note in record['notes']), reason


def test_a_draw_without_cases_is_left_out_of_the_mean():
    novel = answered([case('a', 'cyst'), case('b', 'cyst')])
    draws = [DrawOutcome(NOVEL, x, x, x) for x in (NOTHING, novel)]
    metrics = scored(NOTHING, draws, prefix='val/').to_json()['metrics']
    assert (metrics['val/novel/disease_F1'], metrics['val/novel/cases']) == (1, 2)
    assert metrics['val/CIDEr'] == metrics['val/mix/CIDEr'] > 0


def test_patients_are_resampled_whole():
    def span(copies):
        patients = [(str(i), SEEN[i % 3 == 0]) for i in range(12)]
        cases = [case(f'{x}-{n}', name, patient=x) for x, name in patients for n in range(copies)]
        return scored(answered(cases, 'scar'), []).to_json()['intervals']['seen/disease_F1']

    assert span(1) == pytest.approx(span(5))
    assert span(1)[0] < 0.4 < span(1)[1]


def saved(folder, scores, name):
    about = {'name': name, 'protocol': 'patient', 'shots': 5}
    write_json(folder / 'metrics.json', {**scores.to_json(), 'run': about})
    scores.save_samples(folder / 'resamples.npz')
    return str(folder)


def compared(out, *arguments):
    main(['compare', '--out', str(out), *arguments])
    with (out / 'scores.csv').open(encoding='utf-8') as file:
        rows = {(row['model'], row['metric']): row for row in csv.DictReader(file)}
    return rows, (out / 'tables.md').read_text('utf-8'), (out / 'tables.tex').read_text('utf-8')


def test_compare_tests_runs_against_the_first_and_keeps_names_as_text(tmp_path):
    hostile = r'=cmd()|<script>\input{x}_$'
    runs = [
        saved(tmp_path / 'a', whole_run('scar'), 'weak'),
        saved(tmp_path / 'b', whole_run('scar'), 'twin'),
        saved(tmp_path / 'c', whole_run(), hostile),
    ]
    rows, markdown, latex = compared(tmp_path, *runs)
    assert float(rows['twin', 'seen/disease_F1']['p']) == 1
    better = rows[f"'{hostile}", 'seen/disease_F1']
    assert float(better['difference']) == pytest.approx(2 / 3)
    assert float(better['p']) == pytest.approx(2 / 1001)
    assert rows['name_all', 'seen/disease_F1']['kind'] == 'control'
    assert 'Patient-level protocol, 12 patients' in markdown
    assert '**1.000**†' in markdown
    assert r'=cmd()\|&lt;script&gt;' in markdown
    assert r'\input' not in latex
    assert (tmp_path / 'scores.png').read_bytes().startswith(b'\x89PNG')


def test_compare_does_not_rank_runs_on_different_cases(tmp_path):
    runs = [saved(tmp_path / str(n), whole_run(x, n), 'same') for x, n in ((None, 12), ('scar', 8))]
    with pytest.raises(SystemExit, match='different cases'):
        compared(tmp_path, *runs)
    rows, markdown, _ = compared(tmp_path, *runs, '--unranked')
    assert rows['8', 'seen/disease_F1']['p'] == ''
    assert '**' not in markdown
    assert '8 patients' in markdown


def test_compare_makes_no_test_on_a_few_patients(tmp_path):
    runs = [saved(tmp_path / str(x), whole_run(x, count=8), str(x)) for x in (None, 'scar')]
    rows, _, _ = compared(tmp_path, *runs)
    assert rows['scar', 'seen/disease_F1']['p'] == ''
    assert float(rows['scar', 'mix/disease_F1']['p']) < 0.05


def test_compare_does_not_test_with_stale_resamples(tmp_path):
    runs = [saved(tmp_path / name, whole_run(), name) for name in 'ab']
    whole_run('scar').save_samples(tmp_path / 'b/resamples.npz')
    rows, markdown, _ = compared(tmp_path, *runs)
    assert rows['b', 'seen/CIDEr']['p'] == ''
    assert 'No paired tests' in markdown
    with pytest.raises(SystemExit, match='holds no metrics'):
        compared(tmp_path, str(tmp_path))


def test_a_changed_reference_makes_other_cases():
    one = case('a', 'scar')
    records = [scored(answered([x]), []).settings for x in (one, replace(one, report='Scar.'))]
    assert records[0]['seen']['digest'] != records[1]['seen']['digest']


def score_arguments(folder, predictions, references):
    write_json(folder / 'ours.json', predictions)
    write_json(folder / 'true.json', references)
    files = [str(folder / name) for name in ('ours.json', 'true.json', 'out.json')]
    return ['score', *files[:2], '--out', files[2]]


@pytest.mark.parametrize(('flags', 'rouge'), [([], 1), (['--pretokenized'], 0)])
def test_score_runs_without_torch_or_java(tmp_path, flags, rouge):
    ours, true = {'b': 'SCAR.', 'a': ['Cyst,\n|||edema.']}, {'a': 'cyst edema .', 'b': 'scar .'}
    arguments = score_arguments(tmp_path, ours, true) + flags
    code = (
        'import sys; from mmfwsrg.cli.main import main; main(); '
        'import mmfwsrg.evaluation.compare.chart, mmfwsrg.evaluation.compare.markup; '
        'import mmfwsrg.evaluation.run; '
        'sys.exit(bool({"torch", "mmengine"} & set(sys.modules)))'
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv('PATH', '')
        subprocess.run([sys.executable, '-c', code, *arguments], check=True)
    record = json.loads((tmp_path / 'out.json').read_bytes())
    assert (record['metrics']['ROUGE_L'], record['metrics']['METEOR']) == (rouge, None)
    assert record['notes'][0].startswith('METEOR is null')


@pytest.mark.parametrize(
    ('predictions', 'message'),
    [
        ({'b': 'Scar.'}, "lacks 1 .* 'a'"),
        ({'a': None}, 'not a text'),
        (['Scar.'], 'no reports by case id'),
        ({'a': 'x' * 20_001}, '20,000'),
    ],
)
def test_score_names_what_is_wrong(tmp_path, predictions, message):
    with pytest.raises(SystemExit, match=message):
        main(score_arguments(tmp_path, predictions, {'a': 'Scar.'}))


def test_claims_are_content_words_with_their_status():
    one = case('a', 'scar', 'Mild scars at L4/L5. No edema.')
    said_of_it = said(one, 'scar', text='There is a scar at L4-L5 and edema.')
    scores = score_setting(Predicted([one], [said_of_it]), DISEASES, SEEN)
    # Right: scar, L4 and L5. Edema is claimed, but denied; mild and no edema are missed.
    assert (scores['claim_precision'], scores['claim_recall']) == (3 / 4, 3 / 5)
    assert scores['claim_F1'] == pytest.approx(2 / 3)


def test_shuffled_cases_get_the_reports_of_other_patients():
    cases = [case(f'c{i}', 'scar', f'Sign{i // 2}.', patient=str(i // 2)) for i in range(12)]
    reports = [said(x, 'scar', text=x.report) for x in cases]
    results = scored(Predicted(cases, reports), []).to_json()
    assert results['metrics']['seen/claim_precision'] == 1
    assert results['controls']['shuffled_cases']['seen/claim_precision'] == 0
