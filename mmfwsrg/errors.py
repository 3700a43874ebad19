"""The one exception that stands for a user's mistake, and phrases for its messages."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """States a cause and a remedy. The command line prints it without a traceback."""


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the valid choice nearest to a wrong one."""
    valid = list(valid)
    scoped = [x for x in valid if x.endswith(f'.{name}')]
    nearest = scoped or get_close_matches(name, valid, n=1, cutoff=0)
    return f'Did you mean {nearest[0]!r}?' if nearest else 'There is nothing to choose from.'


def some(names: Iterable[object], shown: int = 5) -> str:
    """The first few of a list that may be long, for a message."""
    unique = [str(name) for name in dict.fromkeys(names)]
    rest = f' and {len(unique) - shown:,} more' if len(unique) > shown else ''
    return (', '.join(unique[:shown]) or 'nothing') + rest
