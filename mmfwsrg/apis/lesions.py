"""Checks the lesions that a program hands in."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, get_args

from mmfwsrg.errors import UserError, suggest
from mmfwsrg.io.values import as_number
from mmfwsrg.structures import Case, Frame, Lesion
from mmfwsrg.structures.reports import Origin, ranked


def read_lesions(
    lesions: Iterable[Mapping[str, Any]], case: Case, diseases: Sequence[str]
) -> tuple[Lesion, ...]:
    """They are numbered anew, best first. One without `score` or `counted` is taken as certain."""
    frames, read = {frame.name: frame for frame in case.frames}, []
    for place, item in enumerate(lesions):
        try:
            read.append(read_lesion(item, frames, diseases))
        except (KeyError, TypeError, ValueError) as error:
            cause = f'the key {error} is missing.' if isinstance(error, KeyError) else error
            raise UserError(f'Lesion {place} cannot be used: {cause}') from None
    return ranked(read)


def read_lesion(
    item: Mapping[str, Any], frames: Mapping[str, Frame], diseases: Sequence[str]
) -> Lesion:
    for key, valid in (('frame', frames), ('disease', diseases)):
        if item[key] not in valid:
            raise ValueError(f'there is no {key} {item[key]!r}. {suggest(str(item[key]), valid)}')
    frame, corners = frames[item['frame']], [as_number(float(x)) for x in item['bbox']]
    if len(corners) != 4:
        raise ValueError(f'bbox must be [x1, y1, x2, y2], not {corners}.')
    ends = (frame.width, frame.height) * 2
    x1, y1, x2, y2 = (float(min(max(x, 0), end)) for x, end in zip(corners, ends))
    score, counted = as_number(float(item.get('score', 1))), bool(item.get('counted', True))
    if counted and (x2 <= x1 or y2 <= y1):
        raise ValueError(f'as [x1, y1, x2, y2], {corners} has no area inside {frame.name}.')
    if not 0 <= score <= 1 or (counted and not score):
        raise ValueError(f'a score lies above 0 and up to 1, unlike {score}.')
    if (origin := item.get('origin', 'given')) not in get_args(Origin):
        raise ValueError(f'there is no origin {origin!r}. {suggest(str(origin), get_args(Origin))}')
    return Lesion(0, frame.name, (x1, y1, x2, y2), item['disease'], score, counted, origin)
