from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmfwsrg.structures import Case, Change, Disease, Finding, Frame, Size, TrueBox
from mmfwsrg.text.mentions import MentionMatcher
from mmfwsrg.text.wording.changes import ChangeWording
from mmfwsrg.text.wording.composing import Composer
from mmfwsrg.text.wording.parsing import parse_report
from mmfwsrg.text.wording.phrases import Phrase, find_phrases
from mmfwsrg.text.wording.spelling import learn_spelling
from mmfwsrg.text.wording.style import Style

MATCHER = MentionMatcher([Disease('bulge'), Disease('scar')])
FRAMES = (Frame('f', Path(), 9, 9, boxes=(TrueBox('bulge', (0, 0, 1, 1)),)),)


def parsed(*reports, copies=3):
    cases = [Case(str(i), FRAMES, report) for i, report in enumerate(reports * copies)]
    return [(case.id, parse_report(case, MATCHER, {})) for case in cases]


def texts(*reports, **options):
    return {(phrase.kind, phrase.text) for phrase in find_phrases(parsed(*reports, **options))}


def test_a_sentence_falls_into_modifiers_places_and_details():
    assert texts(
        '- Mild bulge noted at L4/L5 level, mildly compressing the thecal sac.\nMuscle spasm',
        'Diffuse bulges noted at L3-4 and L5-S1 levels with annular tear.',
        'Diffuse bulge at L3/L4 level.',
        'Mild diffuse bulge.',
    ) == {
        ('modifier', 'mild'),
        ('modifier', 'diffuse'),
        ('place', 'at L3-L4 level'),
        ('place', 'at L4-L5 level'),
        ('place', 'at L5-S1 level'),
        ('detail', 'compressing the thecal sac'),
        ('detail', 'with annular tear'),
        ('sentence', 'Muscle spasm.'),
    }


@pytest.mark.parametrize(
    'claim',
    [
        'It measures 4 x 4 mm.',
        'BI-RADS 4b.',
        'BI-RADS IV.',
        'Biopsy is recommended.',
        'The vessels fade in the late phase.',
        'The canal is unchanged.',
        'Possibly a fracture.',
        'Several ribs are broken.',
        'The heart is large.',
        'A scar is seen.',
    ],
)
def test_what_pixels_cannot_bear_out_is_no_candidate(claim):
    assert texts(f'A bulge. {claim}') == set()


def test_one_patients_wording_is_no_candidate():
    assert texts('A bulge. Muscle spasm.', 'A bulge. Muscle spasm.', 'Quenby note.', copies=1) == {
        ('sentence', 'Muscle spasm.')
    }


def test_slips_are_mended_but_not_rare_words():
    reports = ['compressing hypoechoic'] * 9 + ['comperssing hyperechoic', 'compresing']
    spelling = learn_spelling(reports)
    assert spelling['comperssing'] == spelling['compresing'] == 'compressing'
    assert 'hyperechoic' not in spelling


def finding(place=None, disease='bulge', frame='1', id=0, unit='px', taught=False, **more):
    return Finding(disease, (id,), taught, (frame,), 1, Size(12.4, 8, unit), place=place, **more)


def written(findings, *site, changes=None):
    mild = {'mild': Phrase('modifier', 'mild', frozenset())}
    return Composer(Style.learn(parsed(*site)), changes or ChangeWording(), mild).compose(
        findings, []
    )


TWO = [finding('at L3-L4 level'), finding('at L4-L5 level', frame='2', id=1)]


@pytest.mark.parametrize(
    ('site', 'expected'),
    [
        ('Bulge noted here.', 'Bulges noted at L3-L4 and L4-L5 levels.'),
        ('A bulge is seen.', 'Bulges are seen at L3-L4 and L4-L5 levels.'),
        ('There is a bulge.', 'There are bulges at L3-L4 and L4-L5 levels.'),
        (
            'There is a mass. Impression: bulge.',
            'There are masses at L3-L4 and L4-L5 levels. Impression: bulge.',
        ),
    ],
)
def test_the_sentence_is_built_as_the_site_builds_it(site, expected):
    sentences = written(TWO, site)
    assert ' '.join(x.text for x in sentences) == expected
    assert {(x.lesions, x.basis) for x in sentences} == {((0, 1), 'predicted')}


def test_a_sentence_points_only_at_the_lesions_that_it_is_true_of():
    findings = [TWO[0], finding('at L4-L5 level', id=1, descriptions=('mild',)), finding(id=2)]
    assert [(x.text, x.lesions) for x in written(findings)] == [
        ('There is a bulge at L3-L4 level.', (0,)),
        ('There is a mild bulge at L4-L5 level.', (1,)),
        ('There is a bulge elsewhere.', (2,)),
    ]


def test_only_lesions_of_one_frame_are_counted():
    assert written([finding(), finding(id=1)])[0].text == 'There are bulges in two places.'
    assert written([finding(), finding(frame='2', id=1)])[0].text == 'There is a bulge.'


def test_a_size_is_written_in_mm_only_and_only_where_the_site_gives_sizes():
    measuring = 'There is a bulge. It measures 3 x 2 mm.'
    [_, size] = written([finding(unit='mm')], measuring)
    assert (size.text, size.basis) == ('It measures 12 x 8 mm.', 'measured')
    assert len(written([finding()], measuring)) == 1
    assert len(written([finding(unit='mm')], 'There is a bulge.')) == 1


@given(
    st.sampled_from(
        ['ring scar', 'eGFR-spot', 'Drusen', 'no-flow area', 'St. Elmo sign', 'öl {x}']
    ),
    st.sampled_from(['Bulge noted.', 'A bulge is seen.', 'A mass is seen. Diagnosis: bulge.']),
    st.integers(1, 2),
)
def test_a_taught_name_is_written_as_given_and_changes_nothing_else(name, site, count):
    def report(disease):
        findings = [finding(x.place, disease, taught=True) for x in TWO[:count]]
        return ' '.join(sentence.text for sentence in written(findings, site))

    assert name in report(name) and report(name).replace(name, 'leakage') == report('leakage')


def test_a_change_is_worded_as_the_site_words_it_if_that_claims_nothing_more():
    grown, steady = Change(1.2, 1.02, False), Change(1, 1, False)
    site = {
        'A bulge that spreads in the late phase.': grown,
        'A bulge that grows and blurs in the late phase.': grown,
        'A bulge keeps its edge in the late phase.': steady,
    }
    examples = [
        (f'{text}{patient}', report.descriptions['bulge'][0], change)
        for text, change in site.items()
        for patient, report in parsed(text, copies=5)
    ]
    wording = ChangeWording.learn(examples, fewest=3)
    assert wording.clause(grown) == 'spreads in the late phase'
    assert wording.clause(steady) == 'keeps its edge in the late phase'
    assert wording.clause(Change(1 / 1.2, 0.98, False)) == 'shrinks over time'
    # Without reports to show that so little growth is real, it is not stated.
    assert ChangeWording().clause(grown) is ChangeWording().clause(steady) is None
