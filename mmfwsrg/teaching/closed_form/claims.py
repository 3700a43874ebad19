"""Settles which disease gets a lesion that several claim. No rule depends on their order."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from mmfwsrg.models.lesions import Lesions
from mmfwsrg.structures import Lesion
from mmfwsrg.structures.boxes import iou
from mmfwsrg.structures.reports import ranked

from .disease import Candidate, TaughtDisease

SAME_LESION = 0.3
"""The IoU from which two boxes claim one lesion. It is low, as a blob's box fits loosely."""


@dataclass(frozen=True, eq=False)
class Claim:
    disease: TaughtDisease
    candidate: Candidate
    lesion: Lesion


def settle(
    seen: Lesions, claims: Sequence[Claim], frames: int, seen_names: Collection[str]
) -> Lesions:
    """A case's lesions, from the detector's and the claims of the taught diseases.

    A disease is in the case if one of its claims stands under the threshold for all `frames`.
    Its other claims can then raise no false alarm, and are judged as if their frame were alone.
    """
    counted = defaultdict(list)
    for lesion in seen:
        if lesion.counted:
            counted[lesion.frame].append(lesion)

    def stands(claim: Claim, among: int) -> bool:
        odds = claim.candidate.seen_odds
        return claim.disease.passes(claim.candidate, among, seen_names) and all(
            among * odds.get(rival.disease, 1) < 1
            for rival in overlapping(claim.lesion, counted[claim.lesion.frame])
        )

    claims = sorted(claims, key=lambda claim: (-claim.lesion.score, claim.lesion.disease))
    standing = [claim for claim in claims if stands(claim, 1)]
    present = {x.lesion.disease for x in strongest(standing) if stands(x, frames)}
    winners = set(strongest(x for x in standing if x.lesion.disease in present))
    lost = {rival.id for x in winners for rival in overlapping(x.lesion, counted[x.lesion.frame])}
    return ranked(
        [
            *(replace(x, counted=False) if x.id in lost else x for x in seen),
            *(replace(x.lesion, counted=True) if x in winners else x.lesion for x in claims),
        ]
    )


def strongest(claims: Iterable[Claim]) -> list[Claim]:
    """Of claims that come best first, those whose lesion no better one has taken."""
    kept, by_frame = [], defaultdict[str, list[Lesion]](list)
    for claim in claims:
        if not overlapping(claim.lesion, taken := by_frame[claim.lesion.frame]):
            taken.append(claim.lesion)
            kept.append(claim)
    return kept


def overlapping(lesion: Lesion, others: Sequence[Lesion]) -> list[Lesion]:
    [overlaps] = iou([lesion.bbox], [other.bbox for other in others])
    return [other for other, overlap in zip(others, overlaps) if overlap >= SAME_LESION]
