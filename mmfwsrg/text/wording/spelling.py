"""Mends slips of the keyboard, so that "comperssing" still counts as the site's "compressing"."""

from collections import Counter
from collections.abc import Iterable

from ..lexicon import ABBREVIATIONS
from ..tokenizer import tokenize

SHORTEST, RARER = 6, 8
"""A slip has this many letters, and is this many times rarer than the word that was meant."""


def learn_spelling(reports: Iterable[str]) -> dict[str, str]:
    """For each slip and abbreviation, the word that it stands for."""
    counts = Counter(word for report in reports for word in set(tokenize(report)))
    meant: dict[str, str] = {}
    spelling = dict(ABBREVIATIONS)
    for word in sorted(counts, key=lambda word: (-counts[word], word)):
        if len(word) < SHORTEST or not word.isalpha():
            continue
        # Words that are one letter or one swap apart become equal if each may lose a letter.
        keys = [word, *(word[:i] + word[i + 1 :] for i in range(1, len(word) - 1))]
        near = (meant[key] for key in keys if key in meant)
        if usual := next((x for x in near if counts[x] >= RARER * counts[word]), None):
            spelling[word] = usual
        else:
            meant |= {key: word for key in keys if key not in meant}
    return spelling
