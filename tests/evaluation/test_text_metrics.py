import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.meteor.meteor import Meteor as LibraryMeteor
from pycocoevalcap.rouge.rouge import Rouge

from mmfwsrg.evaluation.metrics import meteor
from mmfwsrg.evaluation.metrics.overlap import constant_cider, overlap_scores

TEXT = st.lists(st.sampled_from(['cyst', 'no', 'left', '.']), max_size=14).map(tuple)
PAIRS = st.lists(st.tuples(TEXT, TEXT), min_size=2, max_size=6).filter(lambda pairs: pairs[0][1])
SENTENCES = [
    ('the cysts are large .', 'a cyst is big .'),
    ('no leakage is seen .', 'no leakage is seen .'),
    ('', 'there is edema of 50 µm .'),
    ('edema ||| in the left eye', 'the left eye shows a lot of edema'),
    ('there is a scar', ''),
    ('a number of scars , as well as edema', 'several scars and edema'),
]
METEOR_PAIRS = [tuple(tuple(text.split()) for text in pair) for pair in SENTENCES]


def library_input(pairs):
    return [{i: [' '.join(pair[side])] for i, pair in enumerate(pairs)} for side in (1, 0)]


@given(PAIRS)
def test_scores_equal_pycocoevalcap_also_when_resampled(pairs):
    weights = np.array([np.ones(len(pairs)), [2, 0, *np.ones(len(pairs) - 2)]])
    scores = overlap_scores(pairs, weights)
    for row, chosen in enumerate([pairs, [pairs[0], pairs[0], *pairs[2:]]]):
        bleu = Bleu().compute_score(*library_input(chosen), verbose=0)[0]
        assert [scores[f'BLEU_{n}'][row] for n in (1, 2, 3, 4)] == pytest.approx(bleu)
        rouge = Rouge().compute_score(*library_input(chosen))[0]
        assert scores['ROUGE_L'][row] == pytest.approx(rouge)
    by_case = Cider().compute_score(*library_input(pairs))[1]
    assert scores['CIDEr'] == pytest.approx(weights @ by_case / len(pairs))


@given(st.lists(TEXT, min_size=1, max_size=6).filter(any))
def test_constant_cider_equals_trying_every_report(reports):
    tried = [Cider().compute_score(*library_input([(x, y) for y in reports]))[0] for x in reports]
    assert constant_cider(reports) == pytest.approx(tried)


@pytest.mark.skipif(not (shutil.which('java') and meteor.JAR.exists()), reason='needs Java')
def test_meteor_equals_pycocoevalcap_even_in_a_decimal_comma_locale(monkeypatch):
    library = LibraryMeteor()
    monkeypatch.setenv('JAVA_TOOL_OPTIONS', '-Duser.language=de -Duser.country=DE')
    count = len(METEOR_PAIRS)
    with meteor.Meteor(METEOR_PAIRS) as ours:
        whole, by_case = library.compute_score(*library_input(METEOR_PAIRS))
        scores = ours.score(METEOR_PAIRS, np.vstack([np.ones(count), np.eye(count)]))
    assert scores == pytest.approx([whole, *by_case])
    assert whole > 0.2


@pytest.mark.parametrize(
    ('java', 'reason'),
    [
        (None, 'Install a Java runtime'),
        ('echo broken >&2; exit 1', 'Java failed (broken)'),
        ('echo java.lang.OutOfMemoryError >&2', 'ran out of memory'),
        ('echo 1.0 2.0', 'Java failed'),
        (f'exec {shutil.which("sleep")} 30', 'did not finish'),
    ],
)
def test_meteor_is_null_with_a_reason_when_java_fails(java, reason, tmp_path, monkeypatch):
    if java:
        (tmp_path / 'java').write_text(f'#!/bin/sh\n{java}\n')
        (tmp_path / 'java').chmod(0o755)
    (tmp_path / 'meteor.jar').touch()
    monkeypatch.setenv('PATH', str(tmp_path))
    monkeypatch.setattr(meteor, 'JAR', tmp_path / 'meteor.jar')
    if reason == 'did not finish':
        monkeypatch.setattr(meteor, '_START_SECONDS', 0)
    with meteor.Meteor(METEOR_PAIRS[:1]) as scorer:
        assert np.isnan(scorer.score(METEOR_PAIRS[:1], np.ones((1, 1)))).all()
    assert reason in scorer.notes[0]


def test_meteor_is_null_without_its_jar(tmp_path, monkeypatch):
    monkeypatch.setattr(meteor, 'JAR', tmp_path / 'meteor.jar')
    with meteor.Meteor(METEOR_PAIRS) as scorer:
        assert np.isnan(scorer.score(METEOR_PAIRS[:1], np.ones((1, 1)))).all()
    assert 'meteor.jar is missing' in scorer.notes[0]
