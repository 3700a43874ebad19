"""Cuts a report into sentences, and gives each its section."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from .sections import HEADING, Section, opening_heading

WRAPPED_LINE, WRAPPED_LINE_IN_ONE_CASE = 30, 55
"""A shorter line was not broken for want of room."""

_STOP = re.compile(
    r"""
    (?P<kept>
        [\w.+-]{1,64} @ [\w.-]+\w | (?:https?://|www\.) \S*\w
        | \b(?i:e\.g|i\.e|vs|approx|cf|neg|pos|hx|dr|mrs?|ms|prof|pt|lt|rt|incl|[ap]\.m)\.
        | \b(?i:jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec|no|nr|tel)\.(?=\ ?\d\d)
        | \b[A-Z]\.(?=\ ?[A-Z])(?!\ ?(?i:no|there|the|an?)\ ) | (?<![a-zA-Z.])\.(?=\d)
    )
    | [.!。…]+ [)"”]? | (?<=\w)\?+ (?=\ [A-Z]) (?!\ (?:No|Yes)\b\W*(?:$|[A-Z])) | /{2,}
    """,
    re.VERBOSE,
)
BULLET = re.compile(r'(?:[-–•*·>]+|\(?\d{1,2}[.)](?!\d)|[a-z]\)) ?')
_UNFINISHED = re.compile(
    r'(?:,|&|(?<![-:–] )(?<![-:–])\b(?:of|or|and|nor|the|an|no|not|with|without|for|to|in|at|is|are'
    r'|was|were|be|any|by|denies))$',
    re.IGNORECASE,
)
_FINISHED = re.compile(
    r'(?:[.!?:;)。]|\b(?:seen|noted|identified|present|absent|none|no|yes|normal))$', re.IGNORECASE
)


@dataclass(frozen=True, slots=True)
class Passage:
    """A sentence as it was written, or a heading on its own."""

    text: str
    line: int
    section: Section = Section.FINDINGS
    heading: str = ''
    """The start of `text`, if the sentence opens a section."""
    lead_in: str = ''
    """For an item of a list, the line that opens the list, such as "Negative for:"."""

    @property
    def body(self) -> str:
        return self.text[len(self.heading) :].strip()


def split_report(report: str) -> list[Passage]:
    """A line break ends a sentence, unless the line was only wrapped."""
    passages, lead_in, bulleted = [], '', False
    for number, line in enumerate(_unwrapped(report)):
        has_bullet = bool(BULLET.match(line))
        is_item = has_bullet or (not bulleted and 0 < len(line.split()) <= 3)
        lead_in = lead_in if is_item and not opening_heading(line) else ''
        for text in _sentences(line):
            section, end = opening_heading(text) or (Section.FINDINGS, 0)
            passages.append(Passage(text, number, section, text[:end], lead_in))
        bulleted = has_bullet
        if line.endswith(':') and passages and len(passages[-1].body) < 80:
            lead_in, bulleted = passages[-1].body, False
    return list(_in_sections(passages))


def join_passages(passages: Sequence[Passage]) -> str:
    """Text that `split_report` cuts into the same sentences."""
    gaps = (' ' if a.line == b.line and a.text[-1] == '.' else '\n' for a, b in pairwise(passages))
    return ''.join(passage.text + next(gaps, '') for passage in passages)


def _unwrapped(report: str) -> Iterator[str]:
    one_case = report.isupper() or report.islower()
    parts: list[str] = []
    for line in (' '.join(line.split()) for line in report.splitlines()):
        if parts and not _goes_on(parts[-1], line, one_case):
            yield ' '.join(parts)
            parts = []
        parts.append(line)
    yield ' '.join(parts)


def _goes_on(line: str, following: str, one_case: bool) -> bool:
    if not following or BULLET.match(following) or opening_heading(following):
        return False
    if _UNFINISHED.search(line[-12:]) or (line and re.match('(?:or|and|nor) ', following)):
        return True
    if _FINISHED.search(line[-12:]):
        return False
    if one_case:
        return len(line) >= WRAPPED_LINE_IN_ONE_CASE
    return len(line) >= WRAPPED_LINE and following[0].islower()


def _sentences(line: str) -> Iterator[str]:
    ends = {stop.end() for stop in _STOP.finditer(line) if not stop['kept']}
    # An export may have lost its line breaks, and with them the only mark before a heading.
    ends |= {x.start() for x in HEADING.finditer(line) if x[0][0].isupper() and ':' in x[0]}
    start = 0
    for previous, end in pairwise([0, *sorted(ends), len(line)]):
        # A list number joins what follows it.
        is_last = end == len(line) and any(map(str.isalnum, line[start:]))
        if is_last or any(map(str.isalpha, line[previous:end])):
            yield line[start:end].strip(' /')
            start = end


def _in_sections(passages: Sequence[Passage]) -> Iterator[Passage]:
    starts = [i for i, passage in enumerate(passages) if passage.heading]
    findings = max((i for i in starts if passages[i].section is Section.FINDINGS), default=-1)
    yield from passages[: starts[0] if starts else None]
    for start, end in pairwise([*starts, len(passages)]):
        own, first = passages[start:end], passages[start]
        reach = len(own)
        if start > findings and first.section not in (Section.FINDINGS, Section.IMPRESSION):
            reach = _reach(own, passages[end] if end < len(passages) else None, passages[-1].line)
        if first.section is Section.SIGNATURE and all(map(_could_be_an_address, own[reach:])):
            reach = len(own)
        yield from (replace(passage, section=first.section) for passage in own[:reach])
        yield from own[reach:]


def _could_be_an_address(passage: Passage) -> bool:
    """As under a closing signature: a few words with capitals."""
    words = [word for word in passage.text.split() if len(word) > 3]
    return len(words) <= 4 and not passage.text.endswith('.') and not any(map(str.islower, words))


def _reach(own: Sequence[Passage], following: Passage | None, last_line: int) -> int:
    """How many sentences a heading covers, where the findings after it have no heading."""
    first = int(not own[0].body and len(own) > 1)
    if own[0].section is not Section.HISTORY or (not last_line and not following):
        return first + 1
    if first and (gap := next((i for i in range(2, len(own)) if _is_gap(own, i)), None)):
        return gap
    return sum(x.line <= own[first].line or (first and bool(BULLET.match(x.text))) for x in own)


def _is_gap(passages: Sequence[Passage], index: int) -> bool:
    return passages[index].line > passages[index - 1].line + 1
