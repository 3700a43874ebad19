"""What a person sees while long work runs. With several processes, only the first speaks."""

import os
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from threading import RLock
from typing import Any

from tqdm import tqdm

# Its own lock starts a helper process, which warns of a leak whenever ours is stopped.
tqdm.set_lock(RLock())


def is_first_process() -> bool:
    return os.environ.get('RANK', '0') == '0'


def say(message: str) -> None:
    if is_first_process():
        with tqdm.external_write_mode() if sys.stderr.isatty() else nullcontext():
            print(message, flush=True)


class Lines:
    """Where a log file wants a line for each update, not a bar that redraws itself."""

    def write(self, text: str) -> None:
        if line := text.replace('\x1b[A', '').strip():
            print(line, file=sys.stderr, flush=True)


def progress(items: Iterable[Any] | None, label: str, **options: Any) -> tqdm:
    """A bar that appears only if the work takes a while, and updates rarely in a log file."""
    options |= dict(disable=not is_first_process(), leave=False, delay=1)
    if not sys.stderr.isatty():
        line = '{desc}: {n_fmt}/{total_fmt}, {remaining} left{postfix}'
        options |= dict(delay=20, mininterval=20, maxinterval=60, bar_format=line, file=Lines())
    return tqdm(items, label, **options)
