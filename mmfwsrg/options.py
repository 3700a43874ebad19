"""Holds a config's options against the signature that receives them."""

import inspect
import math
from collections.abc import Mapping, Sequence
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from mmfwsrg.errors import UserError, suggest

PartConfig = Mapping[str, Any]
Count = Annotated[int, 1]
Positive = Annotated[float, 1e-6]
Signed = Annotated[float, -math.inf]
"""A number's annotation gives its lowest value, which is otherwise 0."""

_WORDS: dict[Any, str] = {
    int: 'a whole number',
    float: 'a number',
    bool: 'True or False',
    str: 'a text',
    NoneType: 'None',
    Mapping: 'a dict',
}


def call(function: Any, options: PartConfig, where: str, **offered: Any) -> Any:
    """Calls with a config's options, and with those offered values that it has a name for."""
    names = check_options(function, options, where, *offered)
    return function(**{key: offered[key] for key in offered.keys() & names} | dict(options))


def check_options(function: Any, options: PartConfig, where: str, *offered: str) -> set[str]:
    """Returns the names that the function takes."""
    kinds = _parameters(function)
    for key, value in options.items():
        if key not in kinds:
            hint = suggest(key, kinds.keys() - set(offered))
            raise UserError(f'{where} has no option {key!r}. {hint}')
        check_value(value, kinds[key], f'The {key} of {where}')
    return set(kinds)


def check_value(value: Any, kind: Any, what: str) -> None:
    if wanted := _wanted(value, kind):
        raise UserError(f'{what} must be {wanted}, not {value!r:.60}.')


def _parameters(function: Any) -> dict[str, Any]:
    """A class that takes **options is taken to pass them on to its parents."""
    kinds: dict[str, Any] = {}
    for owner in function.__mro__ if inspect.isclass(function) else [function]:
        parameters = inspect.signature(owner).parameters.values()
        # Other libraries' annotations are often narrower than what they accept.
        is_ours = owner.__module__.startswith(f'{__package__}.')
        named = [p for p in parameters if p.kind is not p.VAR_KEYWORD]
        own = (p for p in named if p.kind is not p.VAR_POSITIONAL)
        kinds = {p.name: p.annotation if is_ours else Any for p in own} | kinds
        if len(named) == len(parameters):
            break
    return kinds


def _wanted(value: Any, kind: Any, lowest: float = 0) -> str | None:
    """In words, what the value should have been; None if it is right."""
    origin, parts = get_origin(kind) or kind, get_args(kind)
    if origin is Annotated:
        return _wanted(value, *parts)
    if origin in (Union, UnionType):
        choices = [_wanted(value, part) for part in parts]
        return ' or '.join(map(str, choices)) if all(choices) else None
    if origin is Literal:
        return None if value in parts else ' or '.join(map(repr, parts))
    if origin in (int, float):
        fits = isinstance(value, int | origin) and value >= lowest
        return None if fits else _WORDS[origin] + f' from {lowest}' * math.isfinite(lowest)
    if origin is Sequence:
        if not isinstance(value, list | tuple):
            return 'a list'
        wanted = next(filter(None, (_wanted(item, *parts) for item in value)), None)
        return wanted and f'a list, each item {wanted}'
    if origin not in _WORDS or isinstance(value, origin) or (origin is bool and value in (0, 1)):
        return None
    return _WORDS[origin]
