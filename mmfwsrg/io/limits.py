"""Sizes beyond which an input is more likely a mistake than a case, checked before any decoding."""

from collections.abc import Iterable
from itertools import islice

from mmfwsrg.errors import UserError

MAX_FRAMES = 2_000
MAX_FILES = 1_000_000
"""Under one folder."""
MAX_PIXELS = 100_000_000
MAX_REPORT = 20_000
MAX_TOKENS = 400
"""Of a report, for a model that decodes. The plus model reads all of it."""


class LimitError(UserError):
    """Apart from other faults so that converters, which skip an unreadable file, stop on it."""


def check_frames(count: int, case: object) -> None:
    if count > MAX_FRAMES:
        raise LimitError(
            f'{case} has {count:,} frames, and the limit is {MAX_FRAMES:,} frames in a case. '
            'Split it, or keep fewer frames.'
        )


def at_most_files(names: Iterable[str], folder: object) -> list[str]:
    """It stops listing at the limit."""
    if len(listed := list(islice(names, MAX_FILES + 1))) > MAX_FILES:
        raise LimitError(
            f'{folder} is over the limit of {MAX_FILES:,} files in one tree. Give a part of it.'
        )
    return listed


def too_many_pixels(frame: object) -> LimitError:
    return LimitError(
        f'{frame} is over the limit of {MAX_PIXELS // 10**6} megapixels in a frame. Scale it down.'
    )


def check_pixels(width: int, height: int, frame: object) -> None:
    if width * height > MAX_PIXELS:
        raise too_many_pixels(f'{frame} ({width} x {height})')


def check_report(report: str, case: str) -> None:
    if len(report) > MAX_REPORT:
        raise LimitError(
            f'The report of {case} has {len(report):,} characters, and the limit is '
            f'{MAX_REPORT:,} characters in a report. Shorten it.'
        )
