"""The name of the examination: standard where the site has one, and otherwise predicted."""

from collections.abc import Sequence

from mmfwsrg.text import lexicon
from mmfwsrg.text.wording.phrases import Phrase

from .absences import tells_of_absence
from .examples import Example
from .predictors import Predictor

USUAL = 0.6
"""Of the reports that have a title."""
CLAIMS = lexicon.ORIENTATIONS | lexicon.COPULAS | {'no', 'normal', 'negative', 'unremarkable'}


def standard_title(
    phrases: Sequence[Phrase], predictors: Sequence[Predictor], examples: Sequence[Example]
) -> Phrase | None:
    """Other titles are other words for the usual one, unless the frames tell them apart."""
    titled = [example for example in examples if _has_title(example)]
    usual = [
        phrase
        for phrase in phrases
        if phrase.is_title
        and not phrase.has_word_of(CLAIMS)
        and not tells_of_absence(phrase, examples)
        and sum(example.says(phrase) for example in titled) >= USUAL * len(titled)
    ]
    if not usual or 2 * len(titled) <= len(examples):
        return None
    title = max(usual, key=lambda phrase: len(phrase.terms))
    rivals = (x.phrase for x in predictors if x.phrase.is_title)
    return title if all(title.terms <= rival.terms for rival in rivals) else None


def _has_title(example: Example) -> bool:
    return any(x.lower in lexicon.EXAMINATIONS for words, _ in example.report.others for x in words)
