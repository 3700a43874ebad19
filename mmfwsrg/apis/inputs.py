"""What a program may give as a case: a path, an array, a PIL image, or a list of those two."""

from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

from mmfwsrg.errors import UserError
from mmfwsrg.io.cases import OnError, case_in_memory, find_case, find_cases, reporting_errors
from mmfwsrg.io.images.arrays import is_picture
from mmfwsrg.structures import Case

Location = str | PathLike[str]


def as_paths(locations: Location | Iterable[Location]) -> Iterator[Path]:
    return map(Path, [locations] if isinstance(locations, str | PathLike) else locations)


def open_cases(given: Any, on_error: OnError | None = None) -> Iterator[Case]:
    """A list of pictures is one case. Each item of any other list is a case, or a tree of them."""
    items = _listed(given)
    for number, item in enumerate([items] if _are_frames(items) else items, 1):
        if isinstance(item, str | PathLike):
            yield from find_cases(Path(item), on_error)
        else:
            with reporting_errors(name := f'case_{number}', on_error):
                yield _in_memory(name, item)


def open_case(given: Any) -> Case:
    return (
        find_case(Path(given)) if isinstance(given, str | PathLike) else _in_memory('case_1', given)
    )


def _in_memory(name: str, given: Any) -> Case:
    if not _are_frames(frames := _listed(given)):
        raise UserError(
            f'A case is a path, an array, a PIL image, or a list of arrays or images, unlike '
            f'{given!r:.80}.'
        )
    return case_in_memory(name, frames)


def _listed(given: Any) -> list[Any]:
    is_one = isinstance(given, str | bytes | PathLike) or not isinstance(given, Iterable)
    # A column of paths from numpy or pandas is an array too.
    is_column = getattr(given, 'ndim', None) == 1
    return [given] if is_one or (is_picture(given) and not is_column) else list(given)


def _are_frames(items: list[Any]) -> bool:
    return bool(items) and all(is_picture(x) and not isinstance(x, str) for x in items)
