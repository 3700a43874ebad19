import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmfwsrg.structures import Disease
from mmfwsrg.text.mentions import Mention, MentionMatcher
from mmfwsrg.text.plurals import inflect, is_countable, is_plural
from mmfwsrg.text.reading.statuses import Status
from mmfwsrg.text.tokenizer import tokenize

NST = 'carcinoma of no special type'
NAMES = ['cyst', 'scar', 'edema', 'macular edema', 'carcinoma', NST, 'non-perfusion', 'nevus']
MATCHER = MentionMatcher(
    [*map(Disease, NAMES), Disease('hemorrhage', ('bleed',)), Disease('avascular zone (AZ)')]
)


@pytest.mark.parametrize(
    ('text', 'asserted'),
    [
        ('Cysts, nevi and two bleeds.', {'cyst', 'nevus', 'hemorrhage'}),
        ('A cystic, scar-like area and a vascular zone.', set()),
        ('An avascular zone.', {'avascular zone (AZ)'}),
        ('Macular edema.', {'macular edema'}),
        ('Nonperfusion.', {'non-perfusion'}),
        ('Non perfusion.', {'non-perfusion'}),
        ('Carcinomas of no special type and a cyst.', {NST, 'cyst'}),
        (f'No {NST}.', set()),
        ('No cyst, scar or edema.', set()),
        ('No cyst, scar, or edema is seen.', set()),
        ('No cyst, scar, edema.', set()),
        ('No obvious cyst and scar were seen.', set()),
        ('There is no obvious cyst, visible scar or apparent edema.', set()),
        ('There is no evidence of a cyst, a scar or edema.', set()),
        ('The scan does not show a cyst, scar or edema.', set()),
        ('Neither cyst nor scar.', set()),
        ('Negative for: cyst, scar.', set()),
        ('No cyst.2.Scar', {'scar'}),
        ('No cyst; scar.', {'scar'}),
        ('No cyst but a scar.', {'scar'}),
        ('No cyst, a scar.', {'scar'}),
        ('No cyst, scar is seen.', {'scar'}),
        ('No cyst, scar in the left eye.', {'scar'}),
        ('No cyst, and edema is present.', {'edema'}),
        ('No cyst is seen, edema and scar.', {'edema', 'scar'}),
        ('There is no cyst and there is a scar.', {'scar'}),
        ('There is no cyst and edema is seen.', {'edema'}),
        ('A cyst without edema.', {'cyst'}),
        ('A cyst with no halo.', {'cyst'}),
        ('A cyst with absent halo.', {'cyst'}),
        ('No halo, consistent with a cyst.', {'cyst'}),
        ('A cyst is not seen.', set()),
        ('Cyst, scar and edema are absent.', set()),
        ('A cyst was ruled out.', set()),
        ('The edema has resolved.', set()),
        ('There is a cyst, and edema is not seen.', {'cyst'}),
        ('Cyst present, edema absent.', {'cyst'}),
        ('Cyst: none. Scar: yes. Edema: not seen.', {'scar'}),
        ('Diagnosis: no cyst.', set()),
        ('The cyst is not enlarged.', {'cyst'}),
        ('A cyst cannot be excluded.', {'cyst'}),
        ('No change in the scar.', {'scar'}),
    ],
)
def test_asserted(text, asserted):
    assert MATCHER.asserted(text) == asserted


def test_mentions_give_place_number_and_polarity():
    assert MATCHER.find(tokenize('Macular edema without cysts')) == [
        Mention('macular edema', 0, 2, Status.PRESENT, plural=False),
        Mention('cyst', 3, 4, Status.ABSENT, plural=True),
    ]


@pytest.mark.parametrize(
    ('singular', 'plural'),
    [
        (NST, 'carcinomas of no special type'),
        ('hard exudate', 'hard exudates'),
        ('hemorrhage', 'hemorrhages'),
        ('Roth spot', 'Roth spots'),
        ('Choroidal Nevus', 'Choroidal Nevi'),
        ('metastasis', 'metastases'),
        ('opacity', 'opacities'),
        ('mass', 'masses'),
        ('patch', 'patches'),
        ('bulla', 'bullae'),
        ('RPE tear (large)', 'RPE tears (large)'),
    ],
)
def test_countable_names(singular, plural):
    for name in (singular, plural):
        assert is_countable(name)
        assert is_plural(name) == (name == plural)
        assert (inflect(name, False), inflect(name, True)) == (singular, plural)


@pytest.mark.parametrize(
    'name',
    [
        'leakage',
        'edema',
        'atrophy',
        'staining',
        'non-perfusion',
        'drusen',
        'fibrosis',
        'CNV',
        '3.1',
    ],
)
def test_mass_nouns_and_codes_stay(name):
    assert not is_countable(name)
    assert inflect(name, True) == inflect(name, False) == name
    assert is_plural(name) == (name == 'drusen')


ENDINGS = st.sampled_from(['', 's', 'es', 'us', 'y', 'ies', 'a', 'ae', 'sis', 'x', ' of no type'])


@given(st.from_regex(r'[A-Za-zé]{2,8}([ _-][a-z]{1,8})?', fullmatch=True), ENDINGS, st.booleans())
def test_an_inflected_name_matches_its_disease(stem, ending, plural):
    name = stem + ending
    assert MentionMatcher([Disease(name)]).asserted(f'{inflect(name, plural)}.') == {name}


@given(st.permutations(NAMES), st.integers(1, 4))
def test_a_denied_list_ends_with_its_sentence(names, count):
    *first, last = names[: count + 1]
    text = f'No {", ".join(first)} or {last}. There is {names[-1]}.'
    assert MATCHER.asserted(text) == {names[-1]}
    assert MATCHER.statuses(text).keys() == {*first, last, names[-1]}


@given(st.lists(st.sampled_from([*NAMES, 'no', 'not seen', 'and', 'or', 'but', *',.:'])))
def test_mentions_are_ordered_and_apart(words):
    mentions = MATCHER.find(tokenize(' '.join(words)))
    assert len(mentions) == sum(word in NAMES for word in words)
    assert all(one.end <= other.start for one, other in zip(mentions, mentions[1:]))  # noqa: RUF007


@pytest.mark.parametrize('dataset', ['breast_usg', 'idrid'])
def test_templated_reports_assert_their_boxed_diseases(shared_data, dataset):
    coco = json.loads((shared_data / dataset / 'annotations.json').read_bytes())
    diseases = {
        c['id']: Disease(c['name'], tuple(c.get('aliases', ()))) for c in coco['categories']
    }
    case_of = {image['id']: image['case_id'] for image in coco['images']}
    boxed = {case['id']: set() for case in coco['cases']}
    for box in coco['annotations']:
        if not box.get('iscrowd'):
            boxed[case_of[box['image_id']]].add(diseases[box['category_id']].name)
    matcher = MentionMatcher(list(diseases.values()))
    for case in coco['cases']:
        assert boxed[case['id']] <= matcher.asserted(case['report'])
