"""What a report claims: its content words, each with the status that the reader gives it.

The list of other words is this module's own, so that the writer cannot be scored by its own rules.
"""

import re
from collections.abc import Sequence

import numpy as np

from mmfwsrg.text.mentions import MentionMatcher
from mmfwsrg.text.reading.statuses import Status
from mmfwsrg.text.tokenizer import word_set

from ..bootstrap import Samples, ratio

CLAIM_KEYS = ('claim_precision', 'claim_recall', 'claim_F1')
STOP_WORDS = word_set(
    """a about above after again all also an and any appear appears are as at be been being below
    between both but by can could demonstrated detected did do does each evidence for found from had
    has have identified if in into is it its may might more most neither no none nor not noted
    observed of on only or other over present seen show shown shows so some such than that the their
    then there these they this those through to under up upon very was were which while with within
    without would"""
)

Claims = frozenset[tuple[str, Status]]


def read_claims(report: str, matcher: MentionMatcher) -> Claims:
    """Singular and plural are one word, and a hyphen parts two: "L4-L5" agrees with "L4/L5"."""
    return frozenset(
        (re.sub(r'(?<=..[^isu])s$', '', word), status)
        for sentence in matcher.read(report)
        for token, status in zip(sentence.words, sentence.statuses)
        for word in token.lower().split('-')
        if word not in STOP_WORDS and any(map(str.isalnum, word))
    )


def claim_scores(pairs: Sequence[tuple[Claims, Claims]], weights: np.ndarray) -> Samples:
    """Over all claims of all (predicted, reference) pairs."""
    counts = np.reshape([(len(ours & true), len(ours), len(true)) for ours, true in pairs], (-1, 3))
    right, claimed, true = (weights @ counts).T
    values = ratio(right, claimed), ratio(right, true), ratio(2 * right, claimed + true)
    return dict(zip(CLAIM_KEYS, values))
