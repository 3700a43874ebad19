import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmfwsrg.models.heads.base import parse
from mmfwsrg.structures import Disease, Lesion
from mmfwsrg.text.mentions import MentionMatcher
from mmfwsrg.text.slots import NOTHING_DETECTED, Pointer, Slot, from_script, to_script
from mmfwsrg.text.tokenizer import tokenize

NAMES = ['cyst', 'leakage', 'exudate', 'drusen', 'carcinoma of no special type']
MATCHER = MentionMatcher([Disease(name) for name in NAMES])


def script_of(report, found):
    return to_script(*parse(report, MATCHER), found)


def written(script, found, **options):
    lesions = [Lesion(n, 'frame', (0, 0, 1, 1), name, 0.9) for n, name in enumerate(found)]
    return from_script(script, lesions, MATCHER, **options)


def text(script, found, **options):
    return ' '.join(sentence.text for sentence in written(script, found, **options))


@pytest.mark.parametrize(
    ('report', 'old', 'new', 'expected'),
    [
        ('There is a cyst.', 'cyst', 'exudate', 'There is an exudate.'),
        ('There is a small cyst.', 'cyst', 'leakage', 'There is small leakage.'),
        ('There is leakage above.', 'leakage', 'cyst', 'There is a cyst above.'),
        ('There is leakage above.', 'leakage', 'drusen', 'There are drusen above.'),
        ('Leakage is seen.', 'leakage', 'exudate', 'An exudate is seen.'),
        ('Cysts are seen.', 'cyst', 'exudate', 'Exudates are seen.'),
        ('Cysts are seen.', 'cyst', 'leakage', 'Leakage is seen.'),
        ('Diagnosis: leakage.', 'leakage', NAMES[4], 'Diagnosis: carcinoma of no special type.'),
    ],
)
def test_a_slot_takes_another_name_and_the_sentence_agrees(report, old, new, expected):
    script = [Pointer(new) if item == Pointer(old) else item for item in script_of(report, [old])]
    assert text(script, [new]) == expected


def test_negations_stay_words_and_the_pointer_opens_its_sentence():
    assert script_of('No cyst. Above is leakage.', ['leakage']) == [
        *('no', 'cyst', '.', Pointer('leakage'), 'above', 'is', Slot.MASS, '.')
    ]


def test_a_disease_described_without_its_name_is_still_named():
    script = script_of('A dark round spot', ['cyst'])
    assert text(script, ['cyst']) == 'A dark round spot. There is a cyst.'


def test_sentences_without_a_box_and_repeats_are_left_out_and_lists_renumbered():
    report = '1. A cyst is seen. 2. Leakage is seen. 3. Clear media. 4. Impression: leakage.'
    assert (
        text(script_of(report, ['leakage']), ['leakage']) == '1. Leakage is seen. 2. Clear media.'
    )


def test_a_name_spelt_out_or_denied_against_the_boxes_is_dropped():
    script = tokenize('A cyst is seen. No leakage. Left eye. Left eye.')
    assert text(script, ['leakage']) == 'Left eye. There is leakage.'
    assert text(tokenize('A cyst is seen.'), []) == NOTHING_DETECTED


WORDS = tokenize('no a there is are seen and . . , 1 cyst leakage')


@given(data=st.data(), found=st.lists(st.sampled_from(NAMES), unique=True), cut=st.booleans())
def test_any_script_asserts_just_the_found_diseases_once_with_their_boxes(data, found, cut):
    words = st.lists(st.sampled_from(WORDS), max_size=6)
    script = data.draw(words)
    for name in found[: data.draw(st.integers(0, len(found)))]:
        script += [Pointer(name), *data.draw(words), data.draw(st.sampled_from(Slot))]
        script += data.draw(words)
    sentences = written(script, found, cut_short=cut)
    said = [name for sentence in sentences for name in MATCHER.asserted(sentence.text)]
    assert sorted(said) == sorted(found)
    for sentence in sentences:
        assert {found[n] for n in sentence.lesions} == MATCHER.asserted(sentence.text)
        assert 'slot' not in sentence.text
    assert len({sentence.text for sentence in sentences}) == len(sentences)
