"""The side that a case's files state, which counts for more than any prediction of it."""

from mmfwsrg.structures import Case
from mmfwsrg.text.wording.phrases import Phrase

SIDE_WORDS = {'left': frozenset(['left', 'os']), 'right': frozenset(['right', 'od'])}


def sides_named(phrase: Phrase) -> set[str]:
    return {side for side, words in SIDE_WORDS.items() if phrase.has_word_of(words)}


def agreement(phrase: Phrase, case: Case) -> float | None:
    """1 if the phrase names the side of the frames, 0 if the other, and 0.5 if they show both.

    None if either is silent on it.
    """
    named, stated = sides_named(phrase), {x.laterality for x in case.frames if x.laterality}
    if not named or not stated:
        return None
    return 1 if named == stated else 0.5 if named & stated else 0
