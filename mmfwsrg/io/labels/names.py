"""The names of classes that YOLO files and label images give only as numbers or colours."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from mmfwsrg.errors import UserError
from mmfwsrg.files import read_json, read_text

from ..conversion_log import ConversionLog
from ..tables import read_table
from ..values import as_number, as_text

TABLES = ('.csv', '.tsv', '.xlsx', '.xlsm')
SUFFIXES = ('.yaml', '.yml', '.json', '.txt', '.names', *TABLES)
NUMBERED = re.compile(r'(\d+)\s*[=:]\s*(.+)')
COLOURED = re.compile(r'(.+?):\s*(\d+)\s*,\s*(\d+)\s*,\s*(\d+)\s*(:.*)?')
"""A line of CVAT's labelmap.txt."""


@dataclass(frozen=True)
class Names:
    by_number: dict[int, str]
    is_list: bool = False
    """Whether the numbers are only places in a list, from 0."""
    by_colour: dict[tuple[int, ...], str] = field(default_factory=dict)
    has_keypoints: bool = False


def read_names(given: Sequence[str], log: ConversionLog) -> Names:
    """From one file, or from the names themselves, each perhaps as `2=cyst`."""
    path = Path(given[0])
    try:
        if len(given) > 1 or not (path.suffix.lower() in SUFFIXES or path.is_file()):
            return _from_lines(given[0].split(',') if len(given) == 1 else given)
        if (suffix := path.suffix.lower()) in TABLES:
            rows = read_table(path, ('class', 'name'), (), log)
            return _from_pairs([(row['class'], row['name']) for _, row in rows])
        if suffix in ('.yaml', '.yml'):  # This loader keeps a class called "no" or "007" as text.
            return _from_value(yaml.load(read_text(path), yaml.BaseLoader))
        if suffix == '.json':
            return _from_value(read_json(path))
        return _from_lines(read_text(path).strip().splitlines())
    except (KeyError, TypeError, ValueError, yaml.YAMLError) as error:
        raise UserError(
            f'The class names in {" ".join(given)} cannot be read: {error}. Give a data.yaml, a '
            'text file with one name on each line, or the names themselves.'
        ) from None


def _from_value(value: Any) -> Names:
    if isinstance(value, dict) and 'categories' in value:  # Label Studio's notes.json
        return _from_pairs([(item['id'], item['name']) for item in value['categories']])
    listed = value.get('names', value) if isinstance(value, dict) else value
    if not isinstance(listed, list | dict):
        raise ValueError('they are neither a list nor a mapping')
    pairs = list(enumerate(listed) if isinstance(listed, list) else listed.items())
    if not all(as_text(number).isdigit() for number, _ in pairs):
        pairs = [(number, name) for name, number in pairs]
    has_keypoints = isinstance(value, dict) and 'kpt_shape' in value
    return Names(_from_pairs(pairs).by_number, isinstance(listed, list), {}, has_keypoints)


def _from_lines(lines: Sequence[str]) -> Names:
    lines = [line.strip() for line in lines if not line.startswith('#')]
    if coloured := _matching(COLOURED, lines, 'name:red,green,blue'):
        colours = {tuple(map(int, x.group(2, 3, 4))): as_text(x[1]) for x in coloured}
        return Names(dict(enumerate(colours.values())), True, colours)
    if numbered := _matching(NUMBERED, lines, 'number=name'):
        return _from_pairs([(x[1], x[2]) for x in numbered])
    if '' in lines:
        raise ValueError('an empty line would shift the numbers of the names after it')
    return Names(_from_pairs(list(enumerate(lines))).by_number, is_list=True)


def _matching(pattern: re.Pattern[str], lines: Sequence[str], form: str) -> list[re.Match[str]]:
    """All lines have the form, or none."""
    matches = {line: pattern.fullmatch(line) for line in lines if line}
    if any(matches.values()) and (others := [x for x, match in matches.items() if not match]):
        raise ValueError(f'{others[0]!r:.60} is not written as {form}, unlike the others')
    return [match for match in matches.values() if match]


def _from_pairs(pairs: Sequence[tuple[Any, Any]]) -> Names:
    names: dict[int, str] = {}
    for written, name in pairs:
        if not (number := as_number(written)).is_integer():
            raise ValueError(f'the class {written} is no whole number')
        if not (text := as_text(name)) or names.setdefault(int(number), text) != text:
            raise ValueError(f'the class {written} has no name, or two')
    if not names:
        raise ValueError('there are none')
    return Names(names)


def find_names(root: Path, file_names: Sequence[str]) -> Path | None:
    """The nearest of these files that an export has put with its labels."""
    start = root.resolve() if root.is_dir() else root.resolve().parent
    folders = [start, *start.parents[:2], start / 'labels']
    return next((x / y for x in folders for y in file_names if (x / y).is_file()), None)
