"""Takes a training report apart: what describes each boxed disease, and what stands alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from mmfwsrg.structures import Case

from .. import lexicon
from ..mentions import MentionMatcher
from ..reading.sections import Section
from ..reading.statuses import Status
from ..tokenizer import is_word, spelled_tokens, word_set
from .words import Word, stated_terms, words_of

MODIFIER = '^'
"""Marks the terms before the noun, as the "mild" of "mild bulge" is not that of "mild pressure"."""

_SEPARATORS = lexicon.JOINTS | {','}
_CLAUSE_WORDS = (
    lexicon.COPULAS | lexicon.REPORTING | word_set('which that there but more associated')
)
_LINKS = word_set('and ,')


@dataclass(frozen=True)
class Description:
    """A sentence about a lesion. Its noun, `words[start:end]`, is a name or such as "mass"."""

    words: list[Word]
    start: int
    end: int
    position: float
    """In the report, from 0 to 1."""

    @property
    def is_named(self) -> bool:
        return self.words[self.start].disease is not None

    @property
    def modifiers(self) -> list[Word]:
        first = self.start
        while first and (self.words[first - 1].is_content or self.words[first - 1].lower in _LINKS):
            first -= 1
        return self.words[first : self.start]

    @property
    def lead(self) -> list[Word]:
        return self.words[: self.start - len(self.modifiers)]

    @property
    def terms(self) -> set[str]:
        before = {MODIFIER + word.term for word in self.modifiers if word.is_content}
        return stated_terms(self.words) | before

    def chunks(self) -> Iterator[list[Word]]:
        """Each run of words that a preposition or a participle opens, with its list if any.

        They end where the sentence turns to time, on which only a measurement may speak.
        """
        after = list(takewhile(lambda x: not lexicon.TIME.match(x.lower), self.words[self.end :]))
        for words in (self.lead, after):
            chunk: list[Word] = []
            for word, following in zip(words, [*words[1:], None]):
                is_new = _opens_chunk(word, following, chunk)
                if is_new or word.lower in _CLAUSE_WORDS or not _is_inside_chunk(word):
                    yield from _trimmed(chunk)
                    chunk = []
                if is_new or chunk:
                    chunk.append(word)
            yield from _trimmed(chunk)


@dataclass
class ParsedReport:
    descriptions: dict[str, list[Description]] = field(default_factory=dict)
    """For each boxed disease that the report describes."""
    others: list[tuple[list[Word], float]] = field(default_factory=list)
    """The remaining sentences, each with its position."""

    def terms_of(self, disease: str) -> set[str]:
        return {term for x in self.descriptions[disease] for term in x.terms}


def parse_report(case: Case, matcher: MentionMatcher, spelling: Mapping[str, str]) -> ParsedReport:
    parsed, sentences = ParsedReport(), matcher.read(case.report)
    for index, sentence in enumerate(sentences):
        words, position = words_of(sentence, spelling), (index + 0.5) / len(sentences)
        if sentence.passage.section is Section.ADVICE:
            continue
        nouns = list(_nouns(words))
        named = {disease for disease, _, _ in nouns if disease} & case.diseases
        for disease, start, end in nouns:
            owners = [disease] if disease else named or case.diseases
            if len(owners) == 1 and (owner := next(iter(owners))) in case.diseases:
                own = parsed.descriptions.setdefault(owner, [])
                own.append(Description(words, start, end, position))
        if not nouns and (body := words[len(spelled_tokens(sentence.passage.heading)) :]):
            parsed.others.append((body, position))
    return parsed


def conjuncts(chunk: Sequence[Word]) -> tuple[list[Word], list[list[Word]]]:
    """Of "in the tibia and fibula": "in the", then "tibia" and "fibula"."""
    start = next((i for i, word in enumerate(chunk) if i and word.is_content), len(chunk))
    items: list[list[Word]] = [[]]
    for word in chunk[start:]:
        if word.lower in _SEPARATORS:
            items.append([])
        elif items[-1] or word.lower not in lexicon.ARTICLES:
            items[-1].append(word)
    return list(chunk[:start]), [item for item in items if item]


def _nouns(words: Sequence[Word]) -> Iterator[tuple[str | None, int, int]]:
    """The disease, if it is named, and the span of each noun that asserts a lesion."""
    for start, word in enumerate(words):
        if word.status is Status.ABSENT or (start and words[start - 1].disease and word.disease):
            continue
        if word.disease:
            rest = (i for i in range(start, len(words)) if words[i].disease != word.disease)
            yield word.disease, start, next(rest, len(words))
        elif word.lower in lexicon.LESION_NOUNS:
            yield None, start, start + 1


def _opens_chunk(word: Word, following: Word | None, chunk: Sequence[Word]) -> bool:
    if word.disease or not following or not is_word(following.text):
        return False
    after_opener = bool(chunk) and not any(x.is_content for x in chunk[1:])
    if word.lower in lexicon.PREPOSITIONS:
        return not after_opener and not (chunk and word.lower == 'of')
    return word.is_participle and not after_opener


def _is_inside_chunk(word: Word) -> bool:
    return is_word(word.text) or word.text in _SEPARATORS


def _trimmed(chunk: list[Word]) -> Iterator[list[Word]]:
    """Without the adverb or joint at its end, which belongs to what follows."""
    while chunk and (
        not chunk[-1].is_content
        or chunk[-1].lower in lexicon.GRADES
        or chunk[-1].lower.endswith('ly')
    ):
        chunk.pop()
    if len(chunk) > 1:
        yield chunk
