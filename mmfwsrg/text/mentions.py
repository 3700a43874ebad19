"""Finds the diseases that a report names, and whether it asserts or denies them."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from mmfwsrg.structures import Disease

from .negation import NAME, negated
from .plurals import forms, is_plural
from .tokenizer import detokenize, spelled_tokens, split_sentences, tokenize

_INNER_JOINER = re.compile(r'(?<=[^\W\d])[-_](?=\w)|(?<=\w)[-_](?=[^\W\d])')
_BRACKETED_TAIL = re.compile(r'\s*\([^()]*\)$')


@dataclass(frozen=True, slots=True)
class Mention:
    """A disease's name at `tokens[start:end]`."""

    disease: str
    start: int
    end: int
    negated: bool
    plural: bool


class MentionMatcher:
    """Matches whole words, plurals and aliases, however hyphenated. The longest name wins."""

    def __init__(self, diseases: Sequence[Disease]) -> None:
        self._forms: dict[str, tuple[str, bool]] = {}
        spellings = [(disease.name, disease.name) for disease in diseases]
        spellings += [(disease.name, alias) for disease in diseases for alias in disease.aliases]
        # Where two diseases claim a form, a given spelling beats a derived one.
        for name, spelling in spellings:
            self._forms.setdefault(_key(spelling), (name, is_plural(spelling)))
        shortened = [(name, _BRACKETED_TAIL.sub('', spelling)) for name, spelling in spellings]
        for name, spelling in spellings + shortened:
            for form, plural in forms(spelling).items():
                self._forms.setdefault(_key(form), (name, plural))
        self._prefixes = {key[:end] for key in self._forms for end in range(1, len(key) + 1)}
        self._with_article = {name for name, text in spellings if tokenize(text)[:1] == ['a']}

    def find(self, tokens: Sequence[str]) -> list[Mention]:
        """The mentions, in order. They never overlap."""
        words = [token.lower() for token in tokens]
        masked, spans = list(words), []
        for start, end, key in sorted(self._candidates(words), key=lambda span: -len(span[2])):
            if NAME not in masked[start:end]:
                masked[start:end] = [NAME] * (end - start)
                spans.append((start, end, *self._forms[key]))
        denied = negated(masked) if spans else []
        return [
            Mention(disease, start, end, denied[start], plural)
            for start, end, disease, plural in sorted(spans)
        ]

    def named(self, text: str) -> set[str]:
        return {mention.disease for mention in self.find(tokenize(text))}

    def asserted(self, text: str) -> set[str]:
        return {mention.disease for mention in self.find(tokenize(text)) if not mention.negated}

    def without(self, text: str, diseases: Collection[str]) -> str:
        """The text less each sentence that names one of `diseases`."""
        tokens = spelled_tokens(text)
        named = {mention.start for mention in self.find(tokens) if mention.disease in diseases}
        if not named:
            return text
        kept = (sentence for sentence in split_sentences(tokens) if named.isdisjoint(sentence))
        return detokenize([tokens[index] for sentence in kept for index in sentence])

    def _candidates(self, words: Sequence[str]) -> Iterator[tuple[int, int, str]]:
        pieces = [_INNER_JOINER.sub('', word) for word in words]
        for start in range(len(pieces)):
            key = ''
            for end in range(start, len(pieces)):
                key += pieces[end]
                if key not in self._prefixes:
                    break
                # "A vascular zone" is not "avascular zone".
                if key in self._forms and (
                    words[start] != 'a' or self._forms[key][0] in self._with_article
                ):
                    yield start, end + 1, key


def _key(name: str) -> str:
    """One key for "non-perfusion", "non perfusion" and "nonperfusion"."""
    return ''.join(_INNER_JOINER.sub('', token) for token in tokenize(name))
