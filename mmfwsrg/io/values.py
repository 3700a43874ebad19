"""Texts, numbers and splits, however a file spells them."""

import math
import unicodedata
from typing import Any

SPLITS = {
    **dict.fromkeys(('train', 'training'), 'train'),
    **dict.fromkeys(('val', 'valid', 'validation', 'validate', 'dev'), 'val'),
    **dict.fromkeys(('test', 'testing'), 'test'),
}


def as_text(value: Any) -> str:
    """An id or a name as text: the number 7.0 is '7', and the text '007' stays."""
    if isinstance(value, list | dict):
        raise ValueError(f'expected a text or a number but found {value!r:.60}')
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    words = [] if value is None else str(value).replace('\0', ' ').split()
    return unicodedata.normalize('NFC', ' '.join(words))


def as_number(value: Any) -> float:
    if not isinstance(value, str | int | float) or not math.isfinite(float(value)):
        raise ValueError(f'expected a number but found {value!r:.60}')
    return float(value)


def as_split(value: Any) -> str | None:
    split = as_text(value).lower()
    if split and split not in SPLITS:
        raise ValueError(f'the split {value!r:.60} is none of train, val and test')
    return SPLITS.get(split)


def no_formula(text: str) -> str:
    """For a CSV cell: a spreadsheet would run a text that starts with one of these signs."""
    return f"'{text}" if text.lstrip().startswith(tuple('=+-@')) else text
