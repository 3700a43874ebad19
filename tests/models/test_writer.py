"""An invented site, whose frames show some of what its reports say and not the rest."""

import io
import random
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from mmfwsrg.evaluation.scorer import Predicted, score_setting
from mmfwsrg.models import Diseases
from mmfwsrg.models.findings import FindingMaker, Track
from mmfwsrg.models.writer import Confirmation, PhraseWriter
from mmfwsrg.models.writer.examples import Example
from mmfwsrg.models.writer.inputs import CaseInputs
from mmfwsrg.models.writer.predictors import PhraseTrial, Predictor
from mmfwsrg.structures import Case, CaseReport, Disease, Frame, Lesion, TrueBox
from mmfwsrg.structures.reports import ranked
from mmfwsrg.text.wording.parsing import parse_report
from mmfwsrg.text.wording.phrases import Phrase

SEEN = [Disease('bulge'), Disease('cyst'), Disease('scar')]
DISEASES = Diseases(SEEN, [], torch.zeros(3, 1))
LEVELS, BOX = ['L3-L4', 'L4-L5', 'L5-S1'], (30, 30, 60, 60)
NORMAL = 'No lesion is seen.'


def make_case(number):
    """Shape and severity show in the pixels; a halo goes with the disease; spasm is chance."""
    rng = random.Random(number)
    disease, shape = rng.choice(SEEN).name, rng.choice(['oval', 'irregular'])
    grade, levels = rng.choice(['mild', 'severe']), sorted(rng.sample(range(3), rng.randint(0, 2)))
    frames = tuple(
        Frame(
            f'{number}/{i}',
            Path(shape, grade, disease, str(i)),
            100,
            100,
            boxes=(TrueBox(disease, BOX),) * (i in levels),
        )
        for i in range(3)
    )
    where = ' and '.join(LEVELS[i] for i in levels) + ' level' + 's' * (len(levels) > 1)
    found = f'{grade} {shape} {disease} noted at {where}' + ' with a halo' * (disease == 'cyst')
    spasm = 'Muscle spasm.\n' * (rng.random() < 0.85)
    return Case(str(number), frames, f'Spine MRI\n{spasm}{found if levels else NORMAL}')


def encode(frame, window=None):
    shape, grade, disease, level = frame.path.parts
    facts = [shape == 'oval', grade == 'mild', *(disease == x.name for x in SEEN)]
    facts += [level == x for x in '012']
    noise = torch.Generator().manual_seed(random.Random(frame.name).getrandbits(32))
    return torch.tensor(facts).repeat(3) + 0.3 * torch.randn(4, 4, 24, generator=noise)


def maker(case, taught=()):
    return FindingMaker(case, [].__getitem__, False, taught)


def fitted(misses=0):
    cases = map(make_case, range(150))
    examples = [Example.of(maker(x), parse_report(x, DISEASES.matcher, {}), encode) for x in cases]
    detected = [({'cyst'}, set() if i < misses else {'cyst'}) for i in range(20)]
    (writer := PhraseWriter()).fit(examples, detected + [(set(), set())] * 10, time_series=False)
    return writer


@pytest.fixture(scope='module')
def writer():
    return fitted()


@pytest.fixture(scope='module')
def strangers():
    return [make_case(number) for number in range(1000, 1060)]


def report(writer, case, name=None, taught=()):
    boxes = ((frame, box) for frame in case.frames for box in frame.boxes)
    lesions = ranked(Lesion(0, f.name, box.bbox, name or box.disease, 0.9) for f, box in boxes)
    findings, sentences = writer.write(maker(case, taught), lesions, encode, DISEASES)
    return CaseReport(case.id, sentences, lesions, 0.5, True, findings)


def test_only_what_the_frames_show_earns_a_place(writer):
    assert {x.phrase.text: x.inputs for x in writer.predictors if x.phrase.kind != 'modifier'} == {
        **{f'at {level} level': 'order' for level in LEVELS},
        NORMAL: 'absence',
    }
    modifiers = {x.phrase.text: x for x in writer.predictors if x.phrase.kind == 'modifier'}
    assert modifiers.keys() == {'oval', 'irregular', 'mild', 'severe'}
    assert all(x.right > 0.9 for x in modifiers.values())


@pytest.mark.parametrize('seed', range(8))
def test_a_side_that_the_frames_do_not_show_is_never_learned(seed):
    random_numbers = torch.Generator().manual_seed(seed)
    phrases = [Phrase('place', f'in the left lobe {n}', frozenset()) for n in range(10)]
    labels = torch.randint(2, (80, 10), generator=random_numbers).float()
    inputs = {'anatomy': torch.randn(80, 1, 30, generator=random_numbers)}
    assert not list(
        PhraseTrial(phrases, labels, list(map(str, range(80))), ['cyst'] * 80, inputs).run(0.8)
    )


def test_new_patients_get_their_own_levels_and_shapes(writer, strangers):
    for case in strangers:
        written = report(writer, case)
        assert (written.sentences[0].text, written.sentences[0].basis) == ('Spine MRI.', 'standard')
        assert len(written.findings) == len(written.lesions)
        for sentence in written.sentences:
            own = {LEVELS[int(written.lesions[id].frame[-1])] for id in sentence.lesions}
            assert {level for level in LEVELS if level in sentence.text} == own
        if case.diseases:
            assert case.frames[0].path.parts[0] in written.report
        assert 'spasm' not in written.report and 'halo' not in written.report


def test_a_frames_number_says_nothing_in_a_case_of_another_length(writer, strangers):
    case = next(x for x in strangers if x.frames[2].boxes)
    assert 'level' not in report(writer, replace(case, frames=case.frames[2:])).report


def test_levels_follow_the_frames_when_their_order_is_another(writer, strangers):
    for case in strangers[:20]:
        turned = report(writer, replace(case, frames=case.frames[::-1]))
        stated = {turned.lesions[x.lesions[0]].frame[-1]: x.place for x in turned.findings}
        boxed = [i for i, frame in enumerate(case.frames) if frame.boxes]
        assert stated == {str(i): f'at {LEVELS[i]} level' for i in boxed}


def test_a_taught_disease_gets_a_shape_and_a_place_but_no_grade(writer, strangers):
    case = next(x for x in strangers if x.frames[0].boxes)
    shape, grade, *_ = case.frames[0].path.parts
    assert grade in report(writer, case).report.lower()
    text = report(writer, case, 'Odd spot', taught=['Odd spot']).report
    assert f'{shape} Odd spot noted at L3-L4' in text and grade not in text.lower()


def test_all_clear_is_said_only_if_the_detector_seldom_misses(writer, strangers):
    normal = next(x for x in strangers if not x.diseases)
    assert report(writer, normal).report == f'Spine MRI. {NORMAL}'
    assert report(fitted(misses=8), normal).report == 'Spine MRI.'
    assert report(PhraseWriter(), normal).report == 'No lesion was detected.'


def saying(chances):
    """A writer that predicts each of these sentences for every case, with its chance."""
    writer = PhraseWriter()
    for text, chance in chances.items():
        phrase = Phrase('sentence', text, frozenset([text]))
        width = CaseInputs(maker(make_case(0)), [], encode).frames.shape[1]
        writer.predictors.append(
            Predictor(phrase, 'frames', 9, 1, True, torch.zeros(width), chance)
        )
    return writer


@pytest.mark.parametrize('side', ['left', 'right'])
def test_no_sentence_names_another_side_than_the_files_do(side, strangers):
    writer, case = saying({'The left eye.': 0.9, 'The right eye.': 0.8}), strangers[0]
    frames = tuple(replace(frame, laterality=side, boxes=()) for frame in case.frames)
    assert report(writer, replace(case, frames=frames)).report == f'The {side} eye.'


def test_a_disease_that_was_found_is_not_denied(strangers):
    writer, case = saying({'No cyst is seen.': 0.9}), next(x for x in strangers if x.diseases)
    assert 'No cyst' in report(writer, case, 'scar').report
    assert 'No cyst' not in report(writer, case, 'cyst').report


def test_of_two_sentences_that_clash_the_surer_is_written(strangers):
    writer = saying({'The spine is curved.': 0.8, 'The spine is straight.': 0.9})
    normal = next(x for x in strangers if not x.diseases)
    assert len(report(writer, normal).sentences) == 2
    writer.clashes = {('The spine is curved.', 'The spine is straight.')}
    assert report(writer, normal).report == 'The spine is straight.'


def judged(numbers, shows):
    """The detector boxes every frame. An oval in the pixels marks the true ones, if `shows`."""
    cases = []
    for case in map(make_case, numbers):
        look = ['oval' if shows and x.boxes else 'irregular' for x in case.frames]
        frames = [replace(x, path=Path(s, 'mild', 'cyst', '0')) for x, s in zip(case.frames, look)]
        tracks = [Track((Lesion(i, x.name, BOX, 'cyst', 0.9),)) for i, x in enumerate(frames)]
        inputs = CaseInputs(maker(replace(case, frames=tuple(frames))), tracks, encode)
        cases.append((inputs, torch.tensor([bool(x.boxes) for x in frames])))
    return cases


@pytest.mark.parametrize('shows', [True, False])
def test_a_second_opinion_is_kept_only_if_it_removes_false_boxes(shows):
    train, val = judged(range(60), shows), judged(range(100, 160), shows)
    fitted = Confirmation.fit(train, val, sum(int(hits.sum()) for _, hits in val), threshold=0.5)
    assert bool(fitted) == shows
    for inputs, hits in judged(range(200, 210), shows) if fitted else ():
        assert torch.equal(fitted.chances(inputs) >= fitted.bar, hits)


def test_random_weights_score_badly_on_claims_but_not_on_diseases(writer, strangers):
    def scores(writer):
        predicted = Predicted(strangers, [report(writer, case) for case in strangers])
        return score_setting(predicted, SEEN, DISEASES.names)

    (broken := PhraseWriter()).load(writer.to_plain())
    noise = torch.Generator().manual_seed(0)
    broken.predictors = [
        replace(x, weights=torch.randn(x.weights.shape, generator=noise)) for x in writer.predictors
    ]
    good, bad = scores(writer), scores(broken)
    assert good['disease_F1'] == bad['disease_F1'] == 1
    assert good['claim_precision'] > 0.97 and bad['claim_F1'] < good['claim_F1'] - 0.1


def test_it_writes_the_same_after_saving(writer, strangers):
    torch.save(writer.to_plain(), stored := io.BytesIO())
    (loaded := PhraseWriter()).load(torch.load(io.BytesIO(stored.getvalue()), weights_only=True))
    assert [report(loaded, x) for x in strangers] == [report(writer, x) for x in strangers]


WORDS = (
    'bulge cysts mass no the a of at in with and or , . : ( ) - ? \n L4/5 1. mild left MRI there is'
)
PROSE = st.lists(
    st.sampled_from([*WORDS.split(' '), 'pressing', 'sac', 'all four levels']), max_size=16
)


@settings(max_examples=25)
@given(st.lists(PROSE.map(' '.join), min_size=1, max_size=3), st.integers(1, 12))
def test_any_prose_gives_a_writer_that_asserts_just_what_was_found(texts, count):
    cases = [replace(make_case(n), report=texts[n % len(texts)]) for n in range(count)]
    examples = [Example.of(maker(x), parse_report(x, DISEASES.matcher, {}), encode) for x in cases]
    (writer := PhraseWriter()).fit(examples, [], time_series=False)
    for case in cases[:3]:
        assert DISEASES.matcher.asserted(report(writer, case).report) == case.diseases


def test_a_usual_all_clear_is_no_standard_title():
    cases = [make_case(number) for number in range(40)]
    cases = [x if x.diseases else replace(x, report='Unremarkable study.') for x in cases]
    cases = [replace(x, report=x.report.replace('Spine MRI', '')) for x in cases]
    cases = [x for x in cases if not x.diseases] * 4 + cases
    examples = [Example.of(maker(x), parse_report(x, DISEASES.matcher, {}), encode) for x in cases]
    (writer := PhraseWriter()).fit(examples, [], time_series=False)
    assert not writer.title
