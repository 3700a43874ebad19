"""The one reader of reports: the diseases that a report names, and what it says of each."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from mmfwsrg.structures import Disease

from .plurals import forms, is_plural
from .reading.cues import NAME
from .reading.sections import Section
from .reading.sentences import BULLET, Passage, join_passages, split_report
from .reading.statuses import Status, read_statuses
from .tokenizer import spelled_tokens, tokenize

_INNER_JOINER = re.compile(r'(?<=[^\W\d])[-_](?=\w)|(?<=\w)[-_](?=[^\W\d])')
_BRACKETED_TAIL = re.compile(r'\s*\([^()]*\)$')


@dataclass(frozen=True, slots=True)
class Mention:
    """A disease's name at `tokens[start:end]`."""

    disease: str
    start: int
    end: int
    status: Status
    plural: bool

    @property
    def is_asserted(self) -> bool:
        """Whether the disease is stated or suspected in today's images."""
        return self.status in (Status.PRESENT, Status.UNCERTAIN)


@dataclass(frozen=True, slots=True)
class ReadSentence:
    passage: Passage
    words: list[str]
    """Its tokens, with their capitals."""
    statuses: list[Status]
    mentions: list[Mention]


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
        """The mentions in one sentence, in order. They never overlap."""
        return self._read_tokens(tokens)[1]

    def read(self, report: str) -> list[ReadSentence]:
        return [self.read_passage(passage) for passage in split_report(report)]

    def read_passage(self, passage: Passage) -> ReadSentence:
        words = spelled_tokens(passage.text)
        # A bullet's dash is no minus, and a heading no cue.
        bullet = BULLET.match(passage.text)
        skipped = len(tokenize(passage.heading or (bullet[0] if bullet else '')))
        lead_in = tokenize(passage.lead_in)
        statuses, mentions = self._read_tokens([*lead_in, *words[skipped:]])
        statuses = [Status.PRESENT] * skipped + statuses[len(lead_in) :]
        if passage.section is Section.HISTORY:
            statuses = [x if x is Status.ABSENT else Status.NOT_CURRENT for x in statuses]
        shift = skipped - len(lead_in)
        mentions = [
            Mention(x.disease, x.start + shift, x.end + shift, statuses[x.start + shift], x.plural)
            for x in mentions
            if x.start >= len(lead_in)
        ]
        return ReadSentence(passage, words, statuses, mentions)

    def mentions(self, report: str) -> list[Mention]:
        return [mention for sentence in self.read(report) for mention in sentence.mentions]

    def statuses(self, report: str) -> dict[str, Status]:
        """For each disease that the report names."""
        said: dict[str, set[Status]] = {}
        for mention in self.mentions(report):
            said.setdefault(mention.disease, set()).add(mention.status)
        return {name: next(x for x in Status if x in own) for name, own in said.items()}

    def asserted(self, report: str) -> set[str]:
        return {mention.disease for mention in self.mentions(report) if mention.is_asserted}

    def without(self, report: str, diseases: Collection[str]) -> str:
        """The report less each sentence that names one of `diseases`."""
        read = self.read(report)
        kept = [x.passage for x in read if all(m.disease not in diseases for m in x.mentions)]
        return report if len(kept) == len(read) else join_passages(kept)

    def _read_tokens(self, tokens: Sequence[str]) -> tuple[list[Status], list[Mention]]:
        words = [token.lower() for token in tokens]
        masked, spans = list(words), []
        for start, end, key in sorted(self._candidates(words), key=lambda span: -len(span[2])):
            if NAME not in masked[start:end]:
                masked[start:end] = [NAME] * (end - start)
                spans.append((start, end, *self._forms[key]))
        statuses = read_statuses(masked)
        found = [Mention(name, a, b, statuses[a], plural) for a, b, name, plural in sorted(spans)]
        # In "Cyst: there is no cyst" the first is only a label.
        if len(found) > 1 and words[found[0].end] == ':' and found[0].disease == found[1].disease:
            found[0] = replace(found[0], status=found[1].status)
            statuses[found[0].start : found[0].end] = [found[1].status] * (
                found[0].end - found[0].start
            )
        return statuses, found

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
