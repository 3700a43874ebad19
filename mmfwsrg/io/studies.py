"""Sorts the DICOM files of a tree into studies, and names each by its place there."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from hashlib import sha256
from pathlib import PurePosixPath

from .images.headers import Header


@dataclass(slots=True)
class Study:
    digest: str
    """One-way, of its UID and its patient."""
    files: list[str]
    folders: tuple[str, ...] = ()
    """Those that hold all of it and no other study, outermost first. The tree's own is ''."""
    name: str = ''
    """Unique in the tree, and free of any tag. It is '' for a study that has the tree to itself."""


def find_studies(headers: Mapping[str, Header]) -> list[Study]:
    """Of the DICOM pictures among `headers`, which are keyed by their path in the tree."""
    by_uid = defaultdict(list)
    for name, header in headers.items():
        if header.is_dicom and header.sizes:
            # Without a UID, only its folder ties a file to others.
            by_uid[header.study or f'/{name.rpartition("/")[0]}'].append(name)
    studies = [x for uid, names in by_uid.items() for x in _by_patient(uid, names, headers)]
    sharing = Counter(x for study in studies for x in folders_of(study.files))
    for study in studies:
        common = set.intersection(*(set(folders_above(name)) for name in study.files))
        study.folders = tuple(sorted((x for x in common if sharing[x] == 1), key=len))
        study.name = study.folders[0] if study.folders else _name_among_others(study, common)
    uses = Counter(study.name for study in studies)
    for study in (x for x in studies if uses[x.name] > 1):
        study.name += f'-{study.digest[:8]}'
    return studies


def folders_above(name: str) -> Iterator[str]:
    """Innermost first."""
    while name:
        yield (name := name.rpartition('/')[0])


def folders_of(names: Iterable[str]) -> set[str]:
    return {folder for name in names for folder in folders_above(name)}


def without_suffix(name: str) -> str:
    """The digits after the last dot of a UID are no suffix."""
    suffix = PurePosixPath(name).suffix
    return name if suffix[1:].isdigit() else name.removesuffix(suffix)


def _by_patient(uid: str, names: list[str], headers: Mapping[str, Header]) -> Iterator[Study]:
    """Anonymisers and test tools do give several patients one study UID."""
    patients = {headers[name].patient for name in names} - {None}
    only, groups = min(patients, key=str) if len(patients) == 1 else None, defaultdict(list)
    for name in names:
        groups[headers[name].patient or only].append(name)
    for patient, own in groups.items():
        yield Study(sha256(ascii((uid, patient)).encode()).hexdigest(), own)


def _name_among_others(study: Study, common: set[str]) -> str:
    if len(study.files) == 1:
        return without_suffix(study.files[0])
    return f'{max(common, key=len)}/study-{study.digest[:8]}'.lstrip('/')
