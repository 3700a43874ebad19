"""Assembles a report from findings and phrases. It adds no claim of its own."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from mmfwsrg.structures import Finding, Sentence

from ..lexicon import GRAMMAR, NUMBERS
from ..plurals import inflect, is_countable, is_plural
from ..tokenizer import detokenize, spelled_tokens
from .changes import ChangeWording
from .phrases import Phrase
from .style import Style

NOTHING_DETECTED = Sentence('No lesion was detected.', basis='predicted')
_TAUGHT = '\ue000'
"""Holds a taught name's place, so that no rule of spelling or grammar can touch it."""

Placed = tuple[float, Sentence]
"""With its position in the report."""


@dataclass(frozen=True)
class Composer:
    style: Style
    changes: ChangeWording
    descriptions: Mapping[str, Phrase]
    """The modifiers and details, by their text."""

    def compose(self, findings: Sequence[Finding], others: Sequence[Placed]) -> list[Sentence]:
        by_disease = defaultdict(list)
        for finding in findings:
            by_disease[finding.disease].append(finding)
        style, placed = self.style, list(others)
        for own in by_disease.values():
            placed += [(style.position, sentence) for sentence in self._describe_disease(own)]
            if style.noun:
                at = style.naming_position if len(by_disease) == 1 else style.position
                name = _TAUGHT if own[0].taught else own[0].disease
                placed.append((at, _sentence(f'{style.naming} {name}', own)))
        return [sentence for _, sentence in sorted(placed, key=lambda pair: pair[0])]

    def _describe_disease(self, findings: Sequence[Finding]) -> Iterator[Sentence]:
        """Findings share a sentence if all that it says, but for the place, holds for each."""
        groups = defaultdict(list)
        for finding in sorted(findings, key=lambda finding: not finding.place):
            clause = self.changes.clause(finding.change)
            groups[bool(finding.place), finding.descriptions, clause].append(finding)
        told: set[str] = set()
        for (has_place, _, clause), own in groups.items():
            frames = {frame for finding in own for frame in finding.frames}
            where = self._places(own) if has_place else _count_places(own)
            if told and not has_place:
                where = 'elsewhere' if told & frames else 'in another frame'
            # Where the name comes later, a bare lesion in another view is likely the same one.
            if not self.style.noun or where != 'in another frame' or own[0].descriptions or clause:
                yield _sentence(self._describe(own, where, clause), own)
                yield from self._measurement(own)
            told |= frames

    def _measurement(self, findings: Sequence[Finding]) -> Iterator[Sentence]:
        largest = max(findings, key=lambda finding: finding.size.long)
        if self.style.measures and (size := largest.size).unit == 'mm':
            subject = 'The largest' if len(findings) > 1 or largest.count > 1 else 'It'
            text = f'{subject} measures {_rounded(size.long)} x {_rounded(size.short)} mm.'
            yield Sentence(text, largest.lesions, 'measured')

    def _describe(self, findings: Sequence[Finding], where: str, clause: str | None) -> str:
        first, style = findings[0], self.style
        phrases = sorted(map(self.descriptions.__getitem__, first.descriptions), key=_position)
        words = [phrase.text for phrase in phrases if phrase.kind == 'modifier']
        if first.taught and not style.noun:
            # This reads the same for any name: one thing, a mass or a plural.
            words, is_many = ['evidence of', *words, _TAUGHT], False
        else:
            several = len({x.place for x in findings}) > 1 or _most_in_a_frame(findings) > 1
            noun = style.noun or first.disease
            noun = inflect(noun, several or is_plural(noun))
            is_many = is_plural(noun)
            words = ['a'] * (style.articles and is_countable(noun) and not is_many) + words + [noun]
        frame = style.frame.replace('{is}', 'are' if is_many else 'is')
        text = f'{frame.replace("{lesion}", " ".join(words))} {where}'
        for index, detail in enumerate(x.text for x in phrases if x.kind == 'detail'):
            text += f' {detail}' if detail.startswith('with') and not index else f', {detail}'
        return f'{text}, {"each of which" if is_many else "which"} {clause}' if clause else text

    def _places(self, findings: Sequence[Finding]) -> str:
        """Lists them under the words that they share: "at L3-L4 and L4-L5 levels"."""
        places = [place.split() for place in dict.fromkeys(str(x.place) for x in findings)]
        if len(places) == 1:
            return ' '.join(places[0])
        nouns = {place[-1] for place in places}
        noun = nouns.pop() if len(nouns) == 1 else ''
        if everywhere := self.style.everywhere.get(f'{len(places)} {noun}'):
            return everywhere
        shared = (len(set(words)) == 1 and words[0] in GRAMMAR for words in zip(*places))
        opener = places[0][: [*shared, False].index(False)]
        *items, last = (' '.join(place[len(opener) : -1 if noun else None]) for place in places)
        return ' '.join([*opener, ', '.join(items), 'and', last, noun and inflect(noun, True)])


def _position(phrase: Phrase) -> float:
    return phrase.position


def _most_in_a_frame(findings: Sequence[Finding]) -> int:
    shown = Counter(frame for finding in findings for frame in finding.frames)
    return max(*shown.values(), *(finding.count for finding in findings))


def _count_places(findings: Sequence[Finding]) -> str:
    count = _most_in_a_frame(findings)
    number = NUMBERS[count - 1] if count <= len(NUMBERS) else count
    return f'in {number} places' if count > 1 else ''


def _rounded(millimetres: float) -> str:
    return f'{millimetres:.0f}' if millimetres >= 3 else f'{millimetres:.2g}'


def _sentence(text: str, findings: Sequence[Finding]) -> Sentence:
    text = detokenize([*spelled_tokens(text), '.']).replace(_TAUGHT, findings[0].disease)
    return Sentence(text, tuple(sorted(id for x in findings for id in x.lesions)), 'predicted')
