"""Which case an exported image belongs to, given what annotation tools do to its name."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from pathlib import PurePosixPath

from mmfwsrg.io.folder import case_of
from mmfwsrg.io.labels.coco import Entry
from mmfwsrg.io.values import as_text

UPLOAD_PREFIX = re.compile(r'(?<![^/])[0-9a-f]{8}(-|__)(?=[^/]+$)')
"""What Label Studio puts before the name of an uploaded file."""
ROBOFLOW_SUFFIX = re.compile(r'(_[A-Za-z]{3,4})?\.rf\.[0-9A-Za-z]{16,}(?=\.\w+$)')
EXPORT_FOLDERS = re.compile(
    r'^(?:(images|default|train|valid|val|test)/)+(?=[^/]+$)', re.IGNORECASE
)
"""Annotation tools put all images straight into such folders, so those name no case."""


def name_cases(entries: Sequence[Entry], table: Collection[str], from_label_studio: bool) -> None:
    """Of the ways in which a path can name its case, takes the one that fits the table best."""
    unnamed = [entry for entry in entries if not entry.case_id]
    names = _original_names([entry.file_name for entry in unnamed], table, from_label_studio)
    rules: list[Callable[[str], str]] = [case_of]
    folders = set(map(case_of, names))
    if len({folder.rpartition('/')[2] for folder in folders}) == len(folders):
        rules.insert(0, lambda name: case_of(name).rpartition('/')[2])
    if len({PurePosixPath(name).stem for name in names}) == len(set(names)):
        rules.append(lambda name: as_text(PurePosixPath(name).stem))
    known = set(map(loose, table))
    rule = max(rules, key=lambda rule: len(known & {loose(rule(name)) for name in names}))
    for entry, name in zip(unnamed, names):
        entry.case_id = rule(name)


def _original_names(
    paths: Sequence[str], table: Collection[str], from_label_studio: bool
) -> list[str]:
    """Without what a tool added, except where that alone tells two images apart."""

    def flat(path: str, joint: str = '') -> str:
        if not (found := EXPORT_FOLDERS.match(path)) or found[1] in table:
            return path
        return found[0].replace('/', joint) * bool(joint) + path[found.end() :]

    names = {x: flat(UPLOAD_PREFIX.sub('', x) if from_label_studio else x) for x in paths}
    uses = Counter(names.values())
    distinct = (names[path] if uses[names[path]] == 1 else flat(path, '_') for path in paths)
    # Roboflow's altered copies of one image do share a case, so that none is tested on another.
    return [ROBOFLOW_SUFFIX.sub('', name) for name in distinct]


def loose(id_: str) -> str:
    """What is left of an id after a spreadsheet has taken it for a number."""
    number = re.fullmatch(r'0*(\d+)(\.0+)?', id_)
    return number[1] if number else id_.casefold()
