import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmfwsrg.structures import Case, Disease
from mmfwsrg.text.privacy import ReportCleaner
from mmfwsrg.text.reading.language import other_language

CLEANER = ReportCleaner([Disease('cyst'), Disease('scar')])
BODY = 'There is an oval cyst at the disc. No scar is seen.'
OTHERS = ['The vessels fill normally.', 'A scar lies near the disc.']


def cleaned(report):
    return CLEANER.clean_together([report, report, *OTHERS])[0]


@pytest.mark.parametrize(
    ('private', 'kind'),
    [
        ('Patient Orla Quenby, MRN 5512093.', 'identifiers'),
        ('Name: QUENBY, ORLA', 'identifiers'),
        ('PATIENT NAME:\nOrla Quenby', 'identifiers'),
        ('ID: AB-40212', 'identifiers'),
        ('Mrs. Quenby was seen today.', 'identifiers'),
        ('This 54-year-old woman was scanned.', 'identifiers'),
        ('Contact o.quenby@clinic.example or 020 7946 0958.', 'identifiers'),
        ('Scanned on 11/02/2022.', 'dates'),
        ('Scanned on 2022-02-11.', 'dates'),
        ('Scanned on the 3rd of March.', 'dates'),
        ('Scanned Mar. 14, 2021 at 10:32 am.', 'dates'),
        ('Signed by Dr. Tavish.', 'signatures'),
        ('electronically signed: ira tavish', 'signatures'),
        ('I. Tavish, M.D.', 'signatures'),
        ('Results were discussed with the ward.', 'signatures'),
        ('Ira Tavish', 'names'),
        ('I. Tavish', 'names'),
        ('TAVISH', 'names'),
        ('ira tavish', 'names'),
        ('The images were shown to Tavish in the clinic.', 'names'),
        ('HISTORY: Palpable lump.', 'history, indication or comparison'),
        ('Clinical details - palpable lump', 'history, indication or comparison'),
        ('COMPARISON:\nNone.', 'history, indication or comparison'),
        ('It is smaller than on the prior study.', 'history, indication or comparison'),
    ],
)
@pytest.mark.parametrize('form', ['{private}\n{body}', '{body}\n{private}'])
def test_what_is_private_goes_and_the_findings_stay(private, kind, form):
    result = cleaned(form.format(private=private, body=BODY))
    assert (result.text, result.removed) == (BODY, (kind,))


@pytest.mark.parametrize(
    'report',
    [
        'L4-L5: Modic type II changes, more to the Lt side.\nNo cyst',
        "A cyst of 12.5 x 10 mm at 10 o'clock. BI-RADS 4b.",
        'MR shows a cyst of 2000 µm. It may represent a scar.',
        'Moderate DR with a cyst on OCT. Cardiomegaly.',
        'THERE IS A SIMPLE CYST IN THE LEFT KIDNEY.\nNO SCAR.',
        'The patient is rotated. No cyst at 3:00.',
    ],
)
def test_findings_are_left_as_they_are(report):
    assert cleaned(report).text == report


def test_a_clinic_report_keeps_its_examination_findings_and_impression():
    report = (
        'Harbour Imaging\nEXAM: US BREAST LEFT\nHISTORY: Lump.\nFamily history of cyst.\n'
        'COMPARISON: 03/14/2021\n\nFINDINGS:\nThere is a mass.\nIt measures 4 x 4 mm, previously '
        '2 mm.\n\nIMPRESSION:\n1. Simple cyst.\n\nSigned by Dr. Tavish'
    )
    assert cleaned(report).text == (
        'EXAM: US BREAST LEFT\nFINDINGS:\nThere is a mass.\nIt measures 4 x 4 mm.\n'
        'IMPRESSION:\n1. Simple cyst.'
    )


def test_a_finding_outlives_the_name_in_its_sentence():
    assert cleaned('Mrs Quenby has a cyst at the disc, Dr Tavish says.').text == 'Cyst at the disc.'
    assert cleaned('Mrs Quenby has no cyst.').text == ''


def test_one_patients_word_is_rare_however_many_visits_it_has():
    cases = [Case(f'v{i}', (), 'quenby has a scar.', 'one') for i in range(5)]
    cases += [Case(f'c{i}', (), 'It has a cyst.') for i in range(2)]
    assert CLEANER.rare_words(cases) == {'quenby'}


NAME = st.from_regex(r'Z[aeiou][kvx][aeiou][kvx]', fullmatch=True)
FORMS = ['Patient {} {}.', '{} {}', 'Dr {} {}', 'Name: {}, {}', '{} {} has a cyst.', '{} {}, MD']


@given(NAME, NAME, st.sampled_from(FORMS), st.sampled_from([' ', '\n', '\r\n']), st.booleans())
def test_no_name_survives_even_in_every_report(first, last, form, gap, at_end):
    line = form.format(first, last).rstrip('.') + '.'
    text = cleaned(gap.join([BODY, line] if at_end else [line, BODY])).text
    assert first not in text and last not in text and 'oval cyst' in text


@pytest.mark.parametrize(
    ('report', 'language'),
    [
        ('BEFUND:\nBei 8 Uhr echoarmer Herd.\nBEURTEILUNG:\nV. a. Karzinom.', 'German'),
        ('Pas de kyste visible dans le sein gauche.', 'French'),
        ('Nódulo hipoecoico de márgenes circunscritos en la mama izquierda.', 'Spanish'),
        ('双眼视网膜未见异常', 'Chinese'),
        ('Bilateral macular edema.', None),
        ('Situs inversus totalis, spina bifida occulta', None),
        ('LSS MRI\nfaeture of muscel spasm', None),
        ('', None),
    ],
)
def test_language(report, language):
    assert other_language(report) == language


def test_a_signature_at_the_top_does_not_take_the_findings():
    assert cleaned(f'Spine MRI\nRadiologist: Ira Tavish\n{BODY}').text == f'Spine MRI\n{BODY}'
