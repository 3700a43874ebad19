"""Natural, acquisition and shuffled order."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mmfwsrg.structures import Frame

from .images.headers import Header


def natural_key(name: str) -> tuple[list[Any], str]:
    parts = re.split(r'([0-9]{1,30})', name.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], name


def rank(seed: int, *names: str) -> bytes:
    """A sort key that shuffles alike on every machine, whatever else the dataset holds."""
    return hashlib.sha256(repr((seed, *names)).encode()).digest()


def page_name(file_name: str, page: int | None) -> str:
    return file_name if page is None else f'{file_name}#{page}'


def frame_order(names: Sequence[str], headers: Sequence[Header]) -> list[int]:
    """Indices in acquisition order, as far as every file states it, and then in natural order."""
    stated = [column for column in zip(*(h.acquisition for h in headers)) if None not in column]
    return sorted(
        range(len(names)), key=lambda i: ([column[i] for column in stated], natural_key(names[i]))
    )


def together(frames: Sequence[Frame]) -> tuple[Frame, ...]:
    """The frames of one case, each knowing the others, and timed from the first."""
    start = min((frame.time for frame in frames if frame.time is not None), default=0)
    frames = [x if x.time is None else replace(x, time=round(x.time - start, 3)) for x in frames]
    companions = tuple(frames) if len(frames) > 1 else ()
    return tuple(replace(frame, companions=companions) for frame in frames)
