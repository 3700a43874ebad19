"""Groups a case's lesions into findings, and measures them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from mmfwsrg.structures import Case, Finding, Frame, Lesion

from .change import measure_change

SAME_LESION = 0.2
"""The share of the smaller box that two boxes of one lesion have in common."""

Pixels = Callable[[int], np.ndarray]
"""The grey picture of a case's frame at this index, at any scale."""


@dataclass(frozen=True)
class Track:
    """One lesion: its boxes, best first, through a time series or in one view."""

    lesions: tuple[Lesion, ...]

    @property
    def best(self) -> Lesion:
        return self.lesions[0]


class FindingMaker:
    """For one case."""

    def __init__(
        self, case: Case, pixels: Pixels, time_series: bool, taught: Collection[str] = ()
    ) -> None:
        self.case, self.pixels, self.time_series, self.taught = case, pixels, time_series, taught
        self.indices = {frame.name: index for index, frame in enumerate(case.frames)}

    def frame_of(self, lesion: Lesion) -> Frame:
        return self.case.frames[self.indices[lesion.frame]]

    def shares(self, lesion: Lesion) -> np.ndarray:
        """Its box as shares of its frame's width and height."""
        frame = self.frame_of(lesion)
        return np.divide(lesion.bbox, [frame.width, frame.height] * 2)

    def tracks(self, lesions: Sequence[Lesion]) -> list[Track]:
        """Of the counted lesions, which come best first."""
        groups = defaultdict(list)
        for x in lesions:
            if x.counted:
                # A series may show both eyes, and no lesion passes from one to the other.
                side = self.frame_of(x).laterality
                groups[x.disease, side if self.time_series else x.frame].append(x)
        tracks = [
            Track(tuple(own[i] for i in members))
            for own in groups.values()
            for members in self._overlapping(own)
        ]
        return sorted(tracks, key=lambda track: track.best.id)

    def group(self, tracks: Sequence[Track], places: Sequence[str | None]) -> list[list[int]]:
        """The tracks of each finding: those in one named place, or else on one spot."""
        groups = defaultdict(list)
        for index, (track, place) in enumerate(zip(tracks, places)):
            groups[track.best.disease, self.frame_of(track.best).laterality, place].append(index)
        found = [own for (*_, place), own in groups.items() if place]
        for own in (own for (*_, place), own in groups.items() if not place):
            spots = self._overlapping([tracks[index].best for index in own])
            found += [[own[i] for i in members] for members in spots]

        def reading_order(own: list[int]) -> tuple[float, ...]:
            best = tracks[own[0]].best
            first = 0 if self.time_series else min(self.indices[tracks[i].best.frame] for i in own)
            return first, best.bbox[1], best.bbox[0]

        return sorted(found, key=reading_order)

    def finding(
        self, tracks: Sequence[Track], place: str | None = None, descriptions: Sequence[str] = ()
    ) -> Finding:
        lesions, disease = [x for track in tracks for x in track.lesions], tracks[0].best.disease
        shown = Counter(frame for track in tracks for frame in {x.frame for x in track.lesions})
        sizes = [x.size_in(self.frame_of(x)) for x in lesions]
        change = None
        if self.time_series and len(tracks) == 1 and len(shown) > 1:
            ends = (pick(lesions, key=lambda x: self.indices[x.frame]) for pick in (min, max))
            change = measure_change(
                *((self.pixels(self.indices[x.frame]), self.shares(x)) for x in ends)
            )
        return Finding(
            disease,
            tuple(sorted(x.id for x in lesions)),
            disease in self.taught,
            tuple(sorted(shown, key=self.indices.__getitem__)),
            max(shown.values()),
            max(sizes, key=lambda size: (size.unit == 'mm', size.long)),
            change,
            place,
            tuple(descriptions),
            self.frame_of(tracks[0].best).laterality,
        )

    def plain_findings(self, lesions: Sequence[Lesion]) -> tuple[Finding, ...]:
        """With measurements alone."""
        tracks = self.tracks(lesions)
        groups = self.group(tracks, [None] * len(tracks))
        return tuple(self.finding([tracks[index] for index in own]) for own in groups)

    def _overlapping(self, lesions: Sequence[Lesion]) -> list[list[int]]:
        """Each box joins the first better one that it overlaps, so that no chain drifts away."""
        leaders = np.zeros((0, 4))
        groups: list[list[int]] = []
        for index, box in enumerate(map(self.shares, lesions)):
            low = leaders[:, :2].clip(min=box[:2])
            high = leaders[:, 2:].clip(max=box[2:])
            sides = high - low
            areas, area = (leaders[:, 2:] - leaders[:, :2]).prod(1), (box[2:] - box[:2]).prod()
            shared, smaller = sides.clip(min=0).prod(1), np.minimum(areas, area)
            [hits] = (shared > SAME_LESION * smaller).nonzero()
            if len(hits):
                groups[hits[0]].append(index)
            else:
                leaders = np.vstack([leaders, box])
                groups.append([index])
        return groups
