"""Takes out of reports all that no model may learn. It is done once, before any model sees them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from mmfwsrg.structures import Case, Disease

from .lexicon import EXAMINATIONS
from .mentions import MentionMatcher
from .plurals import forms
from .reading.identifiers import NameFinder, identifier_in, words_of
from .reading.sections import Section
from .reading.sentences import Passage, join_passages, split_report
from .reading.statuses import Status
from .tokenizer import detokenize, tokenize

FEWEST_PATIENTS = 3
"""A word that fewer patients have may be a name, however it is written."""

_SECTIONS = {
    Section.HISTORY: 'history, indication or comparison',
    Section.IDENTITY: 'identifiers',
    Section.SIGNATURE: 'signatures',
}
_EARLIER = re.compile(
    r'\b(?:previously|formerly|histor(?:y|ies)|h/o|hx|compared (?:to|with)|comparison|interval'
    r'|(?:prior|previous|last|earlier|outside) (?:\w+ )?'
    r'(?:stud\w+|exam\w*|scans?|films?|imaging|visit|ct|mri|radiographs?|year|month|week)'
    r'|(?:years?|months?|weeks?|days?) ago|known case|complain\w+|present(?:s|ed|ing) with)\b',
    re.IGNORECASE,
)
_CLAUSE = re.compile(r'\([^()]*\)|[,;]?[^,;(]+|.')


@dataclass(frozen=True, slots=True)
class Cleaned:
    text: str
    removed: tuple[str, ...] = ()
    """The kinds of thing that were taken out."""


class ReportCleaner:
    def __init__(self, diseases: Sequence[Disease]) -> None:
        self.matcher = MentionMatcher(diseases)
        spellings = (form for x in diseases for n in (x.name, *x.aliases) for form in forms(n))
        self.terms = {token for spelling in spellings for token in tokenize(spelling)}

    def clean(self, report: str, names: NameFinder | None = None) -> Cleaned:
        """A report with nothing to take out comes back as it is."""
        passages, kept, removed = split_report(report), [], []
        start = _letterhead_end(passages)
        for index, passage in enumerate(passages):
            kind = _SECTIONS.get(passage.section)
            if not kind and index < start and EXAMINATIONS.isdisjoint(tokenize(passage.text)):
                kind = identifier_in(passage.text) or 'text before the findings'
            rest = ''
            if not kind:
                is_at_edge = passage.line in (passages[0].line, passages[-1].line)
                kind, rest = self._clean_sentence(passage, names, is_at_edge)
            removed += [kind] if kind else []
            kept += [replace(passage, text=rest)] if rest else []
        return Cleaned(join_passages(kept) if removed else report, tuple(dict.fromkeys(removed)))

    def clean_together(self, reports: Sequence[str]) -> list[Cleaned]:
        """As `clean`, and also without the names that only a site's reports as a whole reveal."""
        first = {report: self.clean(report).text for report in set(reports)}
        sentences = (x.body for text in first.values() for x in split_report(text))
        names = NameFinder(sentences, self.terms)
        cleaned = {report: self.clean(report, names) for report in first}
        return [cleaned[report] for report in reports]

    def rare_words(self, cases: Sequence[Case]) -> set[str]:
        """The tokens that the reports of too few patients have."""
        users, fewest = defaultdict(set), fewest_patients(len({case.patient for case in cases}))
        for case in cases:
            for token in tokenize(case.report):
                users[token].add(case.patient)
        rare = (token for token, own in users.items() if len(own) < fewest)
        return {token for token in rare if any(map(str.isalnum, token))} - self.terms

    def _clean_sentence(
        self, passage: Passage, names: NameFinder | None, is_at_edge: bool
    ) -> tuple[str | None, str]:
        """What had to go, if anything, and what is left."""

        def private(text: str, is_at_edge: bool = False) -> str | None:
            is_named = names and words_of(text) and names.has_name(text, is_at_edge)
            return identifier_in(text) or ('names' if is_named else None)

        kind, text = private(passage.body, is_at_edge), passage.text
        if not kind and not _EARLIER.search(passage.body):
            return None, text
        if kind in (None, 'dates'):
            clauses = _CLAUSE.findall(text)
            end = next((i for i, x in enumerate(clauses) if private(x) or _EARLIER.search(x)), 0)
            rest = ''.join(clauses[:end]).strip(' .')
            if len(rest.split()) > 2 and not re.search(r'\d$', rest):
                return kind or _SECTIONS[Section.HISTORY], f'{rest}.'
        told = (x for x in self._findings(passage) if not private(x) and not _EARLIER.search(x))
        return kind or _SECTIONS[Section.HISTORY], ' '.join(told)

    def _findings(self, passage: Passage) -> Iterator[str]:
        """Of "Mrs Ode has a cyst at the disc", the finding: "Cyst at the disc"."""
        sentence = self.matcher.read_passage(passage)
        for mention in sentence.mentions:
            if mention.status is Status.PRESENT:
                words = sentence.words[mention.start : mention.end + 12]
                length = mention.end - mention.start
                ends = (i for i, x in enumerate(words) if i >= length and x in ',;.(:')
                yield detokenize([*words[: next(ends, None)], '.'])


def fewest_patients(patients: int) -> int:
    """How many must share a word before a model keeps it. Two will do in a handful of cases."""
    return FEWEST_PATIENTS if patients >= 10 * FEWEST_PATIENTS else 2


def _letterhead_end(passages: Sequence[Passage]) -> int:
    """Where the findings have a heading, only the examination's name counts before it."""
    headed = (i for i, x in enumerate(passages) if 'finding' in x.heading.lower())
    return next((i for i in headed if passages[i].section is Section.FINDINGS), 0)
