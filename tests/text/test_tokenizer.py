import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmfwsrg.text.tokenizer import detokenize, is_word, scored_tokens, split_sentences, tokenize
from mmfwsrg.text.vocabulary import Vocabulary

WORDS = ['edema', 'Non-perfusion', '1.5', '11', '<', 'PD', 'µm', '4b', '.', ',', ':', '(', ')', '%']
TEXTS = st.lists(st.sampled_from(WORDS), max_size=20).map(' '.join)


@pytest.mark.parametrize(
    ('text', 'tokens'),
    [
        ('About 1.5 PD.', 'about 1.5 pd .'),
        ('1/2 of it, <2 mm', '1/2 of it , < 2 mm'),
        ('11. Non-perfusion', '11 . non-perfusion'),
        ('edema.2.No leakage', 'edema . 2 . no leakage'),
        ('50 µm or 50 μm', '50 µm or 50 µm'),
        ('Edema，leakage（１．５ PD）。2。No', 'edema , leakage ( 1.5 pd ) . 2 . no'),
        ('1½ PD, 3 mm², .5 mm', '1½ pd , 3 mm² , 0.5 mm'),
        ('at 3 o’clock, e.g. cyst/mass', "at 3 o'clock , e.g. cyst / mass"),
        ('\ufeffone\r\ntwo\u00a0ﬂuid\x00', 'one two fluid'),
        ('', ''),
    ],
)
def test_tokens(text, tokens):
    assert tokenize(text) == tokens.split()


def test_metrics_keep_stops_and_signs_but_no_other_punctuation():
    assert scored_tokens('Size: <2, (30%) ||| "ok".') == ['size', '<', '2', '30', '%', 'ok', '.']


@pytest.mark.parametrize(
    ('text', 'sentences'),
    [
        ('1. Edema.2.No cyst. 11. Scar', ['1. Edema.', '2. No cyst.', '11. Scar']),
        ('Grade 2. Size 1.5 mm.', ['Grade 2.', 'Size 1.5 mm.']),
        ('Edema... (Mild.) Scar. 3.', ['Edema...', '(Mild.)', 'Scar. 3.']),
        ('', []),
    ],
)
def test_sentences(text, sentences):
    tokens = tokenize(text)
    assert [detokenize(tokens[s.start : s.stop]) for s in split_sentences(tokens)] == sentences


@pytest.mark.parametrize(
    ('tokens', 'text'),
    [
        ('a oval mass and an round one .', 'An oval mass and a round one.'),
        ('a MRI , an uniform and a 8 mm', 'An MRI, a uniform and an 8 mm'),
        ('zone a appears clear', 'Zone a appears clear'),
        ('pH is low . µm too', 'pH is low. µm too'),
        ('a " halo " ( < 2 % )', 'A "halo" (<2%)'),
    ],
)
def test_readable_text(tokens, text):
    assert detokenize(tokens.split()) == text


def test_a_report_comes_back_through_the_vocabulary():
    report = (
        '1. There is a cyst of 1.5 PD (<2, or 1/2 of 50 µm). BI-RADS 4b. '
        '11. Non-perfusion is seen; there is more.'
    )
    vocabulary = Vocabulary(Vocabulary.from_reports([report]).words)
    assert detokenize(vocabulary.decode(vocabulary.encode(tokenize(report)))) == report
    assert 'non-perfusion' in vocabulary.words
    assert vocabulary.decode(vocabulary.stops) == ['.']


def test_a_word_of_no_training_report_is_unknown():
    vocabulary = Vocabulary.from_reports(['Cyst.', 'Cyst.'])
    assert len(vocabulary) == 6
    assert vocabulary.encode(['.', 'Cyst', 'scar']) == [4, 5, Vocabulary.UNK]


@given(st.text() | TEXTS)
def test_tokens_hold_no_space_and_sentences_cover_them(text):
    tokens = tokenize(text)
    assert ' '.join(tokens).split() == tokens
    assert [index for s in split_sentences(tokens) for index in s] == list(range(len(tokens)))
    assert bool(detokenize(tokens)) == bool(tokens)


@given(TEXTS)
def test_detokenizing_keeps_the_tokens(text):
    assert tokenize(detokenize(tokenize(text))) == tokenize(text)


@given(st.lists(TEXTS, max_size=5))
def test_vocabulary_knows_its_reports_in_any_order(reports):
    vocabulary = Vocabulary.from_reports(reports)
    assert vocabulary.words == Vocabulary.from_reports(reports[::-1]).words
    for tokens in ([x for x in tokenize(report) if is_word(x)] for report in reports):
        assert [word.lower() for word in vocabulary.decode(vocabulary.encode(tokens))] == tokens
