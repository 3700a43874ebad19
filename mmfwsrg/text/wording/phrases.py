"""The phrases that several of a site's patients share: the candidates for a predictor."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby, islice, pairwise
from statistics import fmean
from typing import Literal

from .. import lexicon
from ..plurals import inflect
from ..privacy import fewest_patients
from ..reading.statuses import Status
from ..tokenizer import detokenize, tokenize
from .parsing import MODIFIER, Description, ParsedReport, conjuncts
from .words import Word, is_checkable, required_terms

Kind = Literal['modifier', 'place', 'detail', 'sentence']
"""Before the noun, where the lesion is, after the noun, or on its own."""

BOUND = 0.8
"""A modifier that has the same neighbour this often is only half of one, as in "wide based"."""
MOST_WORDS, MOST_PHRASES = 24, 400


_tokens = lru_cache(4 * MOST_PHRASES)(tokenize)


@dataclass(frozen=True)
class Phrase:
    kind: Kind
    text: str
    terms: frozenset[str]
    """A report says the same if one sentence, or the description of one disease, has them all."""
    position: float = 0
    denies: tuple[str, ...] = ()
    """The diseases that it names."""

    @property
    def is_title(self) -> bool:
        return self.kind == 'sentence' and self.has_word_of(lexicon.EXAMINATIONS)

    def has_word_of(self, words: frozenset[str]) -> bool:
        return not words.isdisjoint(_tokens(self.text))


@dataclass(frozen=True)
class _Use:
    kind: Kind
    words: Sequence[Word]
    position: float


def find_phrases(reports: Sequence[tuple[str, ParsedReport]]) -> list[Phrase]:
    """From (patient, report) pairs. Each phrase has the commonest of the wordings that agree."""
    described = [
        (patient, x) for patient, own in reports for xs in own.descriptions.values() for x in xs
    ]
    usage = _Usage([description for _, description in described])
    uses = [(patient, use) for patient, x in described for use in usage.uses(x)]
    uses += [
        (patient, _Use('sentence', part, position))
        for patient, report in reports
        for words, position in report.others
        for part in _shortenings(words)
    ]
    uses = [(patient, use) for patient, use in uses if _is_usable(use)]
    shared_nouns = _shared_nouns([use for _, use in uses if use.kind == 'place'])
    groups = defaultdict(list)
    for patient, use in uses:
        groups[use.kind, _terms(use, shared_nouns)].append((patient, use))
    fewest = fewest_patients(len({patient for patient, _ in reports}))
    by_use = sorted(groups.items(), key=lambda group: -len(group[1]))
    found = filter(None, (_commonest(terms, own, fewest) for (_, terms), own in by_use))
    return sorted(islice(found, MOST_PHRASES), key=lambda phrase: (phrase.kind, phrase.text))


class _Usage:
    """How the site uses its words, which tells where a modifier or an item of a list ends."""

    def __init__(self, descriptions: Sequence[Description]) -> None:
        chunks = [chunk for x in descriptions for chunk in x.chunks()]
        self.nouns = Counter(chunk[-1].term for chunk in chunks)
        self.pairs = Counter((a.term, b.term) for x in descriptions for a, b in pairwise(x.words))
        self.counts = Counter(word.term for x in descriptions for word in x.words)

    def uses(self, description: Description) -> Iterator[_Use]:
        modifiers = description.modifiers
        start = 0
        for end, word in enumerate(modifiers, 1):
            if end == len(modifiers) or not self._is_bound(word, modifiers[end]):
                yield _Use('modifier', modifiers[start:end], start - len(modifiers))
                start = end
        for position, chunk in enumerate(description.chunks()):
            if chunk[0].is_participle and self._share('the', chunk[0].term, chunk[0].term) > 0.1:
                continue  # An adjective, as in "the exiting root".
            kind: Kind = 'place' if chunk[0].lower in lexicon.PLACE_PREPOSITIONS else 'detail'
            opener, items = conjuncts(chunk)
            if opener[0].lower == 'of':  # "Of the tibia" could not follow a verb.
                opener[0] = replace(opener[0], text='in')
            for item in filter(None, (self._completed(x, items[-1], kind) for x in items)):
                yield _Use(kind, [*opener, *item], position)
                if kind == 'detail':  # The first item's article may not suit the others.
                    opener = [word for word in opener if word.lower not in lexicon.ARTICLES]

    def _share(self, first: str, second: str, of: str) -> float:
        return self.pairs[first, second] / self.counts[of]

    def _is_bound(self, a: Word, b: Word) -> bool:
        shares = self._share(a.term, b.term, a.term), self._share(a.term, b.term, b.term)
        return ',' not in (a.text, b.text) and (
            min(shares) >= BOUND or (max(shares) >= BOUND and not (a.is_content and b.is_content))
        )

    def _completed(self, item: list[Word], last: list[Word], kind: Kind) -> list[Word] | None:
        """An item of a list, with the noun that the list shares."""
        noun, end = last[-1], item[-1].term
        if item is not last and 4 * self.nouns[end] < self.counts[end]:
            if not self.pairs[end, noun.term]:
                return None
            item = [*item, noun]
        if kind == 'place' and item[-1] is noun:
            item = [*item[:-1], replace(noun, text=inflect(noun.text, plural=False))]
        return item


def _shortenings(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    """A sentence, and its starts that are sentences too. A denial is only taken whole."""
    yield words
    if any(word.status is not Status.PRESENT for word in words):
        return
    is_title = any(word.lower in lexicon.EXAMINATIONS for word in words)
    for end, word in enumerate(words):
        is_last_side = is_title and end == len(words) - 1 and word.lower in lexicon.ORIENTATIONS
        if (word.text == '(' or (is_title and word.text == ',') or is_last_side) and end > 1:
            yield words[:end]
            return


def _is_usable(use: _Use) -> bool:
    words = use.words
    if len(words) > MOST_WORDS or not is_checkable(words):
        return False
    if use.kind == 'sentence':
        leans_on_another = words[0].lower in ('it', 'its', 'this', 'these', 'they')
        return not leans_on_another and lexicon.SIZES.isdisjoint(word.lower for word in words)
    has_size = not lexicon.SIZES.isdisjoint(word.lower for word in words)
    is_whole = words[-1].is_content and (use.kind != 'modifier' or words[0].is_content)
    is_own = not any(word.disease or word.lower in lexicon.LESION_NOUNS for word in words)
    return is_whole and is_own and (len(words) == 1 or not has_size)


def _shared_nouns(places: Sequence[_Use]) -> set[str]:
    """Such as "level" and "quadrant", which a report may leave out without saying less."""
    endings = sorted(
        {(x.words[-1].term, x.words[-2].term) for x in places if x.words[-2].is_content}
    )
    return {noun for noun, own in groupby(endings, lambda pair: pair[0]) if len(list(own)) > 2}


def _terms(use: _Use, shared_nouns: set[str]) -> frozenset[str]:
    if use.kind == 'modifier':
        return frozenset(MODIFIER + word.term for word in use.words if word.is_content)
    terms = required_terms(use.words)
    return terms - shared_nouns if use.kind == 'place' else terms


def _commonest(
    terms: frozenset[str], uses: Sequence[tuple[str, _Use]], fewest: int
) -> Phrase | None:
    """No wording is kept that fewer than `fewest` patients have."""
    patients = defaultdict(set)
    for patient, use in uses:
        patients[tuple(word.lower for word in use.words)].add(patient)
    wording = max(sorted(patients), key=lambda words: len(patients[words]))
    own = [use for _, use in uses if tuple(word.lower for word in use.words) == wording]
    kind, denies = own[0].kind, {word.disease for word in own[0].words if word.disease}
    if len(patients[wording]) < fewest or not (terms or kind == 'sentence'):
        return None
    spelled = [_usual_spelling([use.words[i].text for use in own]) for i in range(len(wording))]
    text = detokenize([*spelled, '.']) if kind == 'sentence' else detokenize(['x', *spelled])[2:]
    return Phrase(kind, text, terms, fmean(use.position for _, use in uses), tuple(sorted(denies)))


def _usual_spelling(spellings: Sequence[str]) -> str:
    """In lower case, unless the capitals are part of the word, as in "MRI"."""
    usual = Counter(spellings).most_common(1)[0][0]
    return usual if usual[1:] != usual[1:].lower() else usual.lower()
