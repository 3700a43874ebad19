"""Chooses the K boxed frames from which a disease is taught."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path

from mmfwsrg.errors import UserError, suggest
from mmfwsrg.files import read_json
from mmfwsrg.io.ordering import rank
from mmfwsrg.structures import Case, Frame

Support = dict[str, tuple[Frame, ...]]
Candidates = dict[str, list[Frame]]
"""Each patient's frames that could teach one disease, in the order in which to take them."""


def read_support(path: Path) -> dict[str, list[str]]:
    """Reads `{class: [file_name]}`, or the first draw of a protocol.json."""
    pinned = read_json(path)
    if isinstance(pinned, dict) and isinstance(draws := pinned.get('draws'), list):
        pinned = draws[0].get('support') if draws and isinstance(draws[0], dict) else None
    lists = pinned.values() if isinstance(pinned, dict) else ()
    if not lists or not all(
        isinstance(names, list) and all(isinstance(name, str) for name in names) for names in lists
    ):
        raise UserError(
            f'{path} pins no support. Give {{"class name": ["file_name", ...]}}, '
            'or the protocol.json that `mmfwsrg test` wrote.'
        )
    return {key: [name.replace('\\', '/') for name in names] for key, names in pinned.items()}


def pin_support(
    pool: Sequence[Case], diseases: Sequence[str], pinned: Mapping[str, Sequence[str]]
) -> Support:
    support = {}
    for disease, names in pinned.items():
        if disease not in diseases:
            raise UserError(
                f'The pinned support names {disease!r}, which is not among the classes to teach. '
                + suggest(disease, diseases)
            )
        frames = {f.name: f for case in pool for f in case.frames if _teaches(f, disease)}
        for name in names:
            if name not in frames:
                raise UserError(
                    f'{name!r} cannot be support for {disease!r}: it is no annotated frame with '
                    f'such a box, or its patient is kept for testing. {suggest(name, frames)}'
                )
        support[disease] = tuple(frames[name] for name in dict.fromkeys(names))
    return support


def draw_support(
    pool: Sequence[Case],
    queries: Sequence[Case],
    diseases: Sequence[str],
    shots: int,
    seed: int,
) -> Support:
    """Spreads each disease's shots over the pool's patients, sparing one of `queries` for each."""
    candidates = {disease: _candidates(pool, disease, seed) for disease in diseases}
    spared: set[str] = set()
    for disease in sorted(diseases, key=lambda d: (len(candidates[d]), d)):
        cases = [case for case in queries if disease in case.diseases]
        if not any(case.patient in spared for case in cases):
            spared |= _spare(cases, candidates, spared, shots, seed)
    return {
        disease: tuple(_interleave(f for p, f in patients.items() if p not in spared)[:shots])
        for disease, patients in candidates.items()
    }


def hide_other_boxes(support: Support, seen: Collection[str]) -> Support:
    """Ignores boxes of diseases that a frame was not drawn for, or K shots would become more."""
    drawn = {(frame.name, disease) for disease, frames in support.items() for frame in frames}

    def hide(frame: Frame) -> Frame:
        boxes = tuple(
            b if b.disease in seen or (frame.name, b.disease) in drawn else replace(b, ignore=True)
            for b in frame.boxes
        )
        return replace(frame, boxes=boxes)

    return {disease: tuple(map(hide, frames)) for disease, frames in support.items() if frames}


def _teaches(frame: Frame, disease: str) -> bool:
    return frame.annotated and disease in frame.diseases


def _interleave(lists: Iterable[list[Frame]]) -> list[Frame]:
    return [frame for frame in chain.from_iterable(zip_longest(*lists)) if frame is not None]


def _candidates(pool: Sequence[Case], disease: str, seed: int) -> Candidates:
    cases = defaultdict(list)
    for case in sorted(pool, key=lambda c: (rank(seed, disease, c.patient), rank(seed, c.id))):
        if frames := [frame for frame in case.frames if _teaches(frame, disease)]:
            cases[case.patient].append(sorted(frames, key=lambda f: rank(seed, disease, f.name)))
    return {patient: _interleave(frames) for patient, frames in cases.items()}


def _spare(
    cases: Sequence[Case],
    candidates: Mapping[str, Candidates],
    spared: set[str],
    shots: int,
    seed: int,
) -> set[str]:
    """The patient whose absence costs the fewest shots, unless it costs a disease all of them."""
    left = {
        disease: sum(len(frames) for p, frames in patients.items() if p not in spared)
        for disease, patients in candidates.items()
    }

    def without(case: Case) -> list[tuple[int, int]]:
        own = {d: len(patients.get(case.patient, ())) for d, patients in candidates.items()}
        return [(left[d], left[d] - count) for d, count in own.items() if count]

    def cost(case: Case) -> tuple[int, bool, bytes]:
        lost = sum(min(before, shots) - min(after, shots) for before, after in without(case))
        # A case that also has seen lesions would leave the novel setting without this disease.
        return lost, not case.diseases <= candidates.keys(), rank(seed, 'query', case.patient)

    possible = [case for case in cases if all(after for _, after in without(case))]
    return {min(possible, key=cost).patient} if possible else set()
