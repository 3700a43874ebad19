import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmfwsrg.apis import read_report
from mmfwsrg.errors import UserError
from mmfwsrg.text.reading import cues
from mmfwsrg.text.reading.sections import Section
from mmfwsrg.text.reading.sentences import join_passages, split_report

NAMES = {'cyst': [], 'scar': [], 'edema': ['oedema'], 'leakage': []}
MARKS = {'+': 'present', '-': 'absent', '?': 'uncertain', '~': 'not_current'}
CASES = r"""
No significant interval change in the cyst. | +cyst
No interval growth of the cyst | +cyst
No increase in size of the cyst or edema. | +cyst +edema
Cyst: no change. | +cyst
Without contrast a cyst is seen. | +cyst
MRI with and without contrast shows a cyst. | +cyst
No contrast leakage. | -leakage
Not only a cyst but also a scar. | +cyst +scar
The edema has not resolved. | +edema
Partial resolution of the edema. | +edema
The edema has almost completely resolved. | +edema
The previously seen cyst is stable. | +cyst
Compared to the prior study the cyst is larger. | +cyst
No edema, stable scar. | -edema +scar
No edema, mild leakage. | -edema +leakage
No edema, large cyst or scar. | -edema -cyst -scar
No leakage from the cyst. | -leakage +cyst
No leakage in the macula, edema or scar. | -leakage -edema -scar
No shadow in the lung to suggest edema. | -edema
No sign of the cyst. | -cyst
Edema around the scar has resolved. | ~edema +scar
No cause for the edema is found. | +edema
No leakage to explain the edema. | -leakage +edema
A cyst (no edema) and a scar. | +cyst -edema +scar
A large (not small) cyst. | +cyst
No cyst (simple or complex) or scar. | -cyst -scar
Cyst (-), scar (+). | -cyst +scar
Scar (+), cyst (-) | -cyst +scar
(-) cyst, (+) scar | -cyst +scar
Cyst - no. | -cyst
Cyst - no\nScar - yes | -cyst +scar
Cyst - no, scar - yes, edema - none | -cyst +scar -edema
Cyst? No. | -cyst
Cyst: negative\nScar: present | -cyst +scar
Cyst: There is no cyst. | -cyst
Cyst: no septations. | +cyst
- Cyst\n- No scar | +cyst -scar
Macula w/o oedema. | -edema
Neg. for cyst. | -cyst
The lungs are clear of edema. | -edema
Imaging failed to show a cyst. | -cyst
We have not seen any cyst. | -cyst
Denies edema, scar and leakage. | -edema -scar -leakage
She denies edema, reports leakage. | -edema +leakage
She has no edema and has a scar. | -edema +scar
Negative for edema, positive for scar. | -edema +scar
No history of edema. | -edema
Edema is no longer seen. | -edema
A scar rather than a cyst. | +scar -cyst
Negative for:\n- cyst\n- scar\nEdema is seen. | -cyst -scar +edema
Findings:\n- cyst\n- scar | +cyst +scar
No cyst\nLeakage at the disc | -cyst +leakage
no cyst\nleakage at the disc | -cyst +leakage
There is no evidence of\ncyst or\nscar. | -cyst -scar
There is no definite sign of any residual\ncyst in this eye. | -cyst
No nerve root or thecal sac compression noted\nmild edema | +edema
No cyst /// scar at L4-5 | -cyst +scar
Possible cyst. | ?cyst
A cyst cannot be excluded. | ?cyst
Cannot rule out a cyst. | ?cyst
A cyst is not entirely ruled out. | ?cyst
This may represent a cyst or scar. | ?cyst ?scar
Cyst versus scar. | ?cyst ?scar
Edema, suspicious for leakage. | +edema ?leakage
Possible leakage from the cyst. | ?leakage +cyst
A soft mass ? cyst | ?cyst
Cyst? | ?cyst
A cyst is suspected. | ?cyst
Findings are consistent with a cyst. | +cyst
Resolved edema. | ~edema
Resolution of the edema. | ~edema
The cyst was removed. | ~cyst
Evaluate for leakage. | ~leakage
Rule out cyst. | ~cyst
Is there a cyst? | ~cyst
History of edema. No scar. | ~edema -scar
History of edema, now with a scar. | ~edema +scar
History of edema. No edema today. | -edema
Family history of cyst. | ~cyst
Her mother had a cyst. | ~cyst
Return if edema develops. | ~edema
Indication: rule out cyst. Findings: normal. | ~cyst
HISTORY: Cyst. Edema.\nKnown leakage.\nFINDINGS:\nA scar. | ~cyst ~edema ~leakage +scar
Clinical history: cyst FINDINGS: scar | ~cyst +scar
History: cyst\nA scar is seen. | ~cyst +scar
History: cyst. A scar is seen. | ~cyst +scar
INDICATION\nCyst\nEdema\n\nA scar is seen. | ~cyst ~edema +scar
**Comparison:** cyst in 2019.\n**Impression:** No cyst. Possible scar. | -cyst ?scar
No cyst on the left. A cyst on the right. | +cyst
Negative for cyst, scar, and is otherwise normal. | -cyst -scar
Denies fever, cyst, edema in the legs, scar. | -cyst -edema -scar
No acute findings, scar of the apex. | +scar
No fracture with mild edema. | +edema
Evidence of prior leakage. Healed scar. | +leakage +scar
Not taking drugs for her edema. | +edema
No leakage and scar is stable. | -leakage +scar
Normal study. |
"""


@pytest.mark.parametrize('row', CASES.strip().splitlines())
def test_statuses(row):
    text, expected = row.replace(r'\n', '\n').split(' |')
    assert read_report(text, NAMES) == {word[1:]: MARKS[word[0]] for word in expected.split()}


def test_another_language_is_refused_by_name():
    with pytest.raises(UserError, match='German'):
        read_report('Bei 8 Uhr echoarmer Herd, Größe 21 x 15 mm. Keine Zyste.', NAMES)


@pytest.mark.parametrize('unit', ['no cyst, ', 'cyst (-) ', 'scar and ', 'cyst\n', '( no ', 'a.b'])
def test_work_grows_with_the_text_and_no_faster(unit, monkeypatch):
    scanned = []

    class Counting:
        def __init__(self, pattern):
            self.pattern = pattern

        def __getattr__(self, method):
            def call(text, start=0, end=None):
                end = len(text) if end is None else end
                scanned.append(end - start)
                return getattr(self.pattern, method)(text, start, end)

            return call

    for name in ('CUE', 'JOINT', 'VERB', 'PREDICATE_END'):
        monkeypatch.setattr(cues, name, Counting(getattr(cues, name)))
    text = 'There is ' + unit * 2000
    assert read_report(f'{text}. Leakage is seen.', NAMES)['leakage'] == 'present'
    assert sum(scanned) < 20 * len(text)


def test_a_closing_signature_takes_the_lines_after_it():
    report = 'A cyst.\nNo scar.\nNo edema.\nSigned by:\nKim Ode\nCity Clinic'
    assert [x.section for x in split_report(report)][2:] == [Section.FINDINGS] + [
        Section.SIGNATURE
    ] * 3


PIECES = ['No cyst', 'A scar.', 'History:', 'Findings:', '1.', '-', '\n', '\n\n', 'Dr.', '?', '(']


@given(st.lists(st.sampled_from(PIECES)).map(' '.join) | st.text())
def test_no_letter_is_lost_in_splitting(text):
    joined = join_passages(split_report(text))
    assert [x for x in joined if x.isalpha()] == [x for x in text if x.isalpha()]
