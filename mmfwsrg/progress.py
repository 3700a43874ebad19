"""What a person sees while long work runs. With several processes, only the first speaks."""

import os
import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def is_first_process() -> bool:
    return os.environ.get('RANK', '0') == '0'


def say(message: str) -> None:
    if is_first_process():
        tqdm.write(message)
        sys.stdout.flush()


def progress(items: Iterable[Any] | None, label: str, **options: Any) -> tqdm:
    """A bar that appears only if the work takes a while, and updates rarely in a log file."""
    live = sys.stderr.isatty()
    pace = dict(delay=1) if live else dict(delay=10, mininterval=20, maxinterval=60)
    return tqdm(items, label, disable=not is_first_process(), leave=False, **pace, **options)
