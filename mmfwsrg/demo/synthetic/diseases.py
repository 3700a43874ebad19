"""The invented diseases, and which cases get them.

A disease is a shape crossed with a behaviour of the dye. Every shape and behaviour occurs among
the seen diseases, so each val or novel disease is a new combination of familiar parts.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, slots=True)
class Pattern:
    name: str
    shape: str
    behaviour: str
    group: str


PATTERNS = (
    Pattern('focal leakage', 'focal', 'leakage', 'seen'),
    Pattern('focal blockage', 'focal', 'blockage', 'seen'),
    Pattern('annular blockage', 'annular', 'blockage', 'seen'),
    Pattern('annular staining', 'annular', 'staining', 'seen'),
    Pattern('linear leakage', 'linear', 'leakage', 'seen'),
    Pattern('linear staining', 'linear', 'staining', 'seen'),
    Pattern('punctate blockage', 'punctate', 'blockage', 'seen'),
    Pattern('punctate staining', 'punctate', 'staining', 'seen'),
    Pattern('stellate leakage', 'stellate', 'leakage', 'seen'),
    Pattern('focal staining', 'focal', 'staining', 'val'),
    Pattern('punctate leakage', 'punctate', 'leakage', 'val'),
    Pattern('annular leakage', 'annular', 'leakage', 'novel'),
    Pattern('stellate staining', 'stellate', 'staining', 'novel'),
    # Blood blocks the dye's light. No seen report holds this noun, so no vocabulary can write it.
    Pattern('linear hemorrhage', 'linear', 'blockage', 'novel'),
)
GROUPS = {g: tuple(p for p in PATTERNS if p.group == g) for g in ('seen', 'val', 'novel')}

NORMAL_SHARE = 0.07
HELD_OUT_SHARES = {'novel': 0.19, 'val': 0.09}
# Repeating these lists, where a draw would do for a large dataset, keeps a small one balanced.
SEEN_COUNTS = (1, 2, 1, 2, 3)
HELD_OUT_AND_SEEN_COUNTS = ((1, 0), (1, 1), (1, 0), (1, 2), (2, 0), (1, 1), (1, 0))


def deal_diseases(cases: int, rng: np.random.Generator) -> list[list[Pattern]]:
    """The diseases of each case. Within a group, all diseases get about as many cases."""
    dealt: Counter[Pattern] = Counter()

    def take(group: str, count: int) -> list[Pattern]:
        rarest = sorted(GROUPS[group], key=lambda p: (dealt[p], rng.random()))[:count]
        dealt.update(rarest)
        return rarest

    hands: list[list[Pattern]] = [[] for _ in range(round(cases * NORMAL_SHARE))]
    for group, share in HELD_OUT_SHARES.items():
        for i in range(round(cases * share)):
            held_out, seen = HELD_OUT_AND_SEEN_COUNTS[i % len(HELD_OUT_AND_SEEN_COUNTS)]
            hands.append(take(group, held_out) + take('seen', seen))
    hands += [take('seen', SEEN_COUNTS[i % len(SEEN_COUNTS)]) for i in range(cases - len(hands))]
    return [hands[i] for i in rng.permutation(cases)]
