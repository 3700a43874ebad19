"""Which case an exported image belongs to, given what annotation tools do to its name."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import PurePosixPath

from ..folder import case_of
from ..images.headers import Header
from ..labels.annotations import Entry
from ..sources import UPLOAD_PREFIX
from ..studies import Study, find_studies
from ..values import as_text

ROBOFLOW_SUFFIX = re.compile(r'(_[A-Za-z]{3,4})?\.rf\.[0-9A-Za-z]{16,}(?=\.\w+$)')
EXPORT_FOLDERS = re.compile(
    r'^(?:(images|JPEGImages|obj_\w+_data|default|train|valid|val|test)/)+(?=[^/]+$)', re.IGNORECASE
)
"""Annotation tools put all images straight into such folders, so those name no case."""


def name_cases(
    entries: Sequence[Entry],
    headers: Mapping[str, Header | None],
    table: Collection[str],
    from_label_studio: bool,
) -> None:
    """Of the ways in which a path can name its case, takes the one that fits the table best.

    A DICOM study is a case, unless the table fits its folders or its files better.
    """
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
    by_path = {entry.file_name: rule(name) for entry, name in zip(unnamed, names)}
    own = {name: header for name in by_path if (header := headers[name])}
    by_study = by_path | _study_names(own, by_path, known)
    ids = max(by_study, by_path, key=lambda ids: len(known & set(map(loose, ids.values()))))
    for entry in unnamed:
        entry.case_id = ids[entry.file_name]


def _study_names(
    headers: Mapping[str, Header], by_path: Mapping[str, str], known: Collection[str]
) -> dict[str, str]:
    """For each DICOM file: what the table calls its study, or else the study's place."""
    studies = find_studies(headers)
    places = [_places(study, by_path) for study in studies]
    tags = [[(x := headers[study.files[0]]).study, x.accession] for study in studies]
    uses = Counter(loose(x) for own in zip(places, tags) for x in {*own[0], *own[1]} if x)
    names: dict[str, str] = {}
    for study, own, tagged in zip(studies, places, tags):
        listed = (x for x in (*own, *tagged) if x and loose(x) in known)
        name = next((x for x in (*listed, *own) if uses[loose(x)] == 1), study.name)
        names |= dict.fromkeys(study.files, as_text(name))
    return names


def _places(study: Study, by_path: Mapping[str, str]) -> list[str]:
    """Its possible names, the plainest first."""
    paths = {by_path[name] for name in study.files}
    folders = [x for x in study.folders if x and not EXPORT_FOLDERS.match(f'{x}/_')]
    places = [y for x in folders or [study.name] for y in (x.rpartition('/')[2], x)]
    return [*filter(None, places), *(paths if len(paths) == 1 else ())] or [study.digest[:8]]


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
