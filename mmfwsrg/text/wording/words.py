"""The words of a training report, and the terms by which two wordings are told to agree."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from .. import lexicon
from ..mentions import ReadSentence
from ..reading.sentences import BULLET
from ..reading.statuses import Status
from ..tokenizer import is_word, spelled_tokens

_CODE = re.compile(r'([A-Za-z])(\d{1,2})[-/]([A-Za-z]?)(\d{1,2})')
_ENDING = re.compile(r'(?<=...)(?:ions?|ing|ed|ly|e?(?<![su])s|e)$')
_MARKS = {Status.PRESENT: '', Status.ABSENT: '-'}


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    status: Status
    disease: str | None = None
    """The disease whose name it is a part of."""

    @property
    def lower(self) -> str:
        return self.text.lower()

    @property
    def is_content(self) -> bool:
        is_neutral = self.lower in lexicon.GRAMMAR or self.lower in lexicon.EXAMINATIONS
        return is_word(self.text) and not is_neutral

    @property
    def is_participle(self) -> bool:
        return self.lower.endswith('ing') and len(self.text) > 5 and self.is_content

    @property
    def term(self) -> str:
        """One for "compressing" and "compression". That of a denied word starts with a minus."""
        stem = _ENDING.sub('', self.lower)
        return _MARKS.get(self.status, '?') + stem


def words_of(sentence: ReadSentence, spelling: Mapping[str, str]) -> list[Word]:
    """Without the bullet and the stop. "L4/L5" and "L4-5" both become "L4-L5"."""
    diseases = {i: x.disease for x in sentence.mentions for i in range(x.start, x.end)}
    bullet, words = BULLET.match(sentence.passage.text), []
    for index in range(len(spelled_tokens(bullet[0])) if bullet else 0, len(sentence.words)):
        text = spelling.get(sentence.words[index].lower(), sentence.words[index])
        words.append(Word(text, sentence.statuses[index], diseases.get(index)))
        for length in (1, 3):
            if code := _CODE.fullmatch(''.join(word.text for word in words[-length:])):
                text = f'{code[1]}{code[2]}-{code[3] or code[1]}{code[4]}'.upper()
                words[-length:] = [replace(words[-1], text=text)]
    while words and not is_word(words[-1].text) and words[-1].text != ')':
        words.pop()
    return words


def stated_terms(words: Sequence[Word]) -> set[str]:
    """All that the words say: each term, and each pair of neighbours."""
    return {word.term for word in words if word.is_content} | set(_pairs(words))


def required_terms(words: Sequence[Word]) -> frozenset[str]:
    """What another sentence must state to say as much.

    Pairs keep "upper left" apart from "upper right and lower left". The last is not required,
    as lists share their noun: "upper left and lower left quadrants".
    """
    pairs = _pairs(words[words[0].is_participle :])[:-1]
    return frozenset([*(word.term for word in words if word.is_content), *pairs])


def cuts_a_list(terms: frozenset[str], words: Sequence[Word]) -> bool:
    """Whether they have one side of an "and": a "frontal view" is not "frontal and lateral"."""
    triples = zip(words, words[1:], words[2:])
    return any(x.lower == 'and' and (a.term in terms) != (b.term in terms) for a, x, b in triples)


def opposite(term: str) -> str:
    return term[1:] if term.startswith('-') else f'-{term}'


def is_checkable(words: Sequence[Word]) -> bool:
    """Whether pixels could bear it out: no number, count, advice, hedge, past or change."""
    return not any(
        word.text[0].isdigit()
        or word.lower in lexicon.ROMAN_NUMBERS
        or word.lower in lexicon.COUNTS
        or word.lower in lexicon.PAST
        or word.status not in _MARKS
        or lexicon.ADVICE.match(word.lower)
        or lexicon.TIME.match(word.lower)
        for word in words
    )


def _pairs(words: Sequence[Word]) -> list[str]:
    return [f'{a.term} {b.term}' for a, b in pairwise(words) if a.is_content and b.is_content]
