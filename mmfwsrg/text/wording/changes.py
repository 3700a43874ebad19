"""Words for a measured change over time: the site's own where it has them."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from mmfwsrg.structures import Change

from .. import lexicon
from ..reading.statuses import Status
from ..tokenizer import word_set
from .parsing import Description

PLAIN = {
    'grows': 'grows over time',
    'shrinks': 'shrinks over time',
    'brightens': 'brightens over time',
    'fades': 'fades over time',
}
CLEAR_AREA, CLEAR_BRIGHTNESS = 0.4, 0.22
"""Logarithms of ratios that no noise explains."""
NOISE = 0.03
AREA_BARS = (0.06, 0.08, 0.12, 0.18, 0.27)
AGREEMENT, FEWEST_AGREEING = 0.95, 8

_STEADY = '(?:stays|remains|keeps|persists)'
_MEANINGS = {
    'grows': re.compile(r'(?:grows|spreads|enlarges|expands|increases in size)\b'),
    'shrinks': re.compile(r'(?:shrinks|decreases in size)\b'),
    'brightens': re.compile(r'(?:brightens|increases in (?:brightness|intensity))\b'),
    'fades': re.compile(r'(?:fades|washes out|decreases in (?:brightness|intensity))\b'),
    'stays dark': re.compile(rf'{_STEADY} (?:dark|hypo\w+)\b'),
    'keeps its size': re.compile(rf'{_STEADY} (?:its|the same) (?:edge|size|margins?|borders?)\b'),
}
_WHEN = word_set("""late later early delayed phase phases time frames every each over during""")


@dataclass(frozen=True)
class ChangeWording:
    clauses: dict[str, str] = field(default_factory=dict)
    """The site's, by meaning. That nothing changes is said only where the site says it."""
    area_bar: float = CLEAR_AREA
    """The least growth that is called growth."""

    @classmethod
    def learn(
        cls, examples: Sequence[tuple[str, Description, Change | None]], fewest: int
    ) -> 'ChangeWording':
        """From (patient, description, measured change)."""
        patients, said = defaultdict(set), []
        for patient, description, change in examples:
            for meaning, clause in _clauses(description):
                patients[meaning, clause].add(patient)
                said += [(meaning == 'grows', change)] if change else []
        by_use = sorted(patients, key=lambda key: (len(patients[key]), key))
        clauses = {key[0]: key[1] for key in by_use if key[1] and len(patients[key]) >= fewest}
        for bar in AREA_BARS:
            grown = [grows for grows, change in said if meaning_of(change, bar) == 'grows']
            if sum(grown) >= max(FEWEST_AGREEING, AGREEMENT * len(grown)):
                return cls(clauses, bar)
        return cls(clauses)

    def possible(self) -> Iterable[str]:
        return (PLAIN | self.clauses).values()

    def clause(self, change: Change | None) -> str | None:
        return (PLAIN | self.clauses).get(meaning_of(change, self.area_bar)) if change else None


def meaning_of(change: Change, bar: float) -> str:
    area, brightness = math.log(change.area), math.log(change.brightness)
    # Vessels near a lesion pass for a part of it while it is faint, so a small change of area
    # counts only if the lesion's contrast did not go the other way.
    is_doubtful = change.dark or (area * brightness < 0 and abs(brightness) > NOISE)
    if abs(area) >= (CLEAR_AREA if is_doubtful else bar):
        return 'grows' if area > 0 else 'shrinks'
    if change.dark:
        return 'stays dark'
    if abs(brightness) >= CLEAR_BRIGHTNESS:
        return 'brightens' if brightness > 0 else 'fades'
    return 'keeps its size' if abs(area) < (CLEAR_AREA if is_doubtful else bar) / 2 else ''


def _clauses(description: Description) -> Iterator[tuple[str, str]]:
    """The meaning of its clause on time, and the clause itself if it claims nothing else."""
    words = description.words[description.end :]
    for start in (i for i, word in enumerate(words) if word.status is Status.PRESENT):
        rest = ' '.join(word.lower for word in words[start : start + 12])
        for meaning, pattern in _MEANINGS.items():
            if found := pattern.match(rest):
                extra = set(rest[found.end() :].split()) - lexicon.GRAMMAR - _WHEN
                yield meaning, '' if extra else rest
                return
