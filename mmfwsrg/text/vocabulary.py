"""The words that a model can write."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Self

from .reading.sentences import split_report
from .tokenizer import STOPS, spelled_tokens, with_stop

_SPECIALS = ('<pad>', '<bos>', '<eos>', '<unk>')
_BEFORE_A_CAPITAL = STOPS | frozenset(':)-•*"')


class Vocabulary:
    """Maps tokens to ids, and ids to words in their usual mid-sentence spelling."""

    PAD, BOS, EOS, UNK = range(4)

    def __init__(self, words: Sequence[str]) -> None:
        self.words = list(words)
        """Everything but the four special ids, which come first."""
        self._spellings = [*_SPECIALS, *words]
        self._ids = {word.lower(): id_ for id_, word in enumerate(words, len(_SPECIALS))}

    @classmethod
    def from_reports(cls, reports: Iterable[str], without: Collection[str] = ()) -> Self:
        """Commonest first; the order of the reports does not matter."""
        counts: Counter[str] = Counter()
        opening: defaultdict[str, Counter[str]] = defaultdict(Counter)
        inside: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for report in reports:
            sentences = (spelled_tokens(sentence.text) for sentence in split_report(report))
            words = [word for sentence in sentences for word in with_stop(sentence)]
            for before, word in zip(['.', *words], words):
                if (token := word.lower()) in without:
                    continue
                counts[token] += 1
                if before in _BEFORE_A_CAPITAL:
                    opening[token][token if word[1:] == token[1:] else word] += 1
                else:
                    inside[token][word] += 1
        # A mid-sentence "A" is a label: its capital must not spread to the article.
        inside['a'] = Counter('a')
        spellings = (inside[token] or opening[token] for token in _commonest_first(counts))
        return cls([_commonest_first(counted)[0] for counted in spellings])

    def __len__(self) -> int:
        return len(self._spellings)

    def encode(self, tokens: Iterable[str]) -> list[int]:
        return [self._ids.get(token.lower(), self.UNK) for token in tokens]

    def decode(self, ids: Iterable[int]) -> list[str]:
        return [self._spellings[id_] for id_ in ids]

    @property
    def stops(self) -> list[int]:
        """The ids that end a sentence."""
        return sorted(self._ids[stop] for stop in STOPS if stop in self._ids)


def _commonest_first(counts: Counter[str]) -> list[str]:
    return sorted(counts, key=lambda word: (-counts[word], word.swapcase()))
