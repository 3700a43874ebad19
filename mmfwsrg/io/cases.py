"""The cases to report on: a folder of frames, a file, a tree of DICOM studies, or arrays."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from mmfwsrg.errors import UserError, some
from mmfwsrg.files import walk_files
from mmfwsrg.progress import progress
from mmfwsrg.structures import Case

from .images.arrays import frame_in_memory
from .images.headers import Header
from .images.reader import is_dicom, is_image, read_header
from .limits import at_most_files, check_frames
from .ordering import frame_order, natural_key, page_name, together
from .studies import Study, find_studies, folders_above, folders_of, without_suffix

CLUTTER = ('thumbs.db', 'desktop.ini')
MOST_SHARED = 20
"""Of the unread files that lie above several studies, the first study lists all, and each other
study so many."""

OnError = Callable[[str, Exception], None]


@contextmanager
def reporting_errors(case: str, on_error: OnError | None) -> Iterator[None]:
    """Input that cannot be read raises, or goes to `on_error` so that other cases can go on."""
    try:
        yield
    except (UserError, OSError) as error:
        if on_error is None:
            raise
        on_error(case, error)


def find_cases(path: Path, on_error: OnError | None = None) -> Iterator[Case]:
    """One for each DICOM study under the path, or else the one that it holds. Reads headers."""
    with reporting_errors(str(path), on_error):
        if not path.exists():
            raise UserError(f'{path} does not exist. Give a folder of frames or an image file.')
        if (folder := folder_of(path)) is None:
            yield _case_of_file(path)
            return
        names = _list_files(folder)
        if dicom := [name for name in names if is_dicom(folder / name)]:
            yield from _Tree(path, folder, names, dicom).cases(on_error)
        else:
            yield _case_of_pictures(path, folder, names, {})


def entries_of(folder: Path) -> Iterator[Path]:
    """Its folders and images, as a shell's `folder/*` would give them, were there not too many."""
    if not folder.is_dir():
        raise UserError(f'{folder} is not a folder. With --each, give the folder of the cases.')
    names = at_most_files((x.name for x in os.scandir(folder) if x.name[0] != '.'), folder)
    paths = (folder / name for name in sorted(names, key=natural_key) if name != '__MACOSX')
    return (path for path in paths if not path.is_file() or is_image(path))


def find_case(path: Path) -> Case:
    first, *others = find_cases(path)
    if others:
        raise UserError(
            f'{path} holds several patients or studies ({some(x.id for x in (first, *others))}), '
            'and each is a case. Give one of them.'
        )
    return first


def case_in_memory(id_: str, pictures: Sequence[Any]) -> Case:
    """Its frames are called 1, 2 and so on."""
    check_frames(len(pictures), id_)
    return Case(id_, together([frame_in_memory(str(n), x) for n, x in enumerate(pictures, 1)]))


def folder_of(path: Path) -> Path | None:
    """The folder that a case's path stands for. A DICOMDIR stands for the one that it indexes."""
    return path if path.is_dir() else path.parent if path.name.upper() == 'DICOMDIR' else None


def _list_files(folder: Path) -> list[str]:
    names = at_most_files(walk_files(folder), folder)
    return sorted((x for x in names if Path(x).name.lower() not in CLUTTER), key=natural_key)


def _case_of_file(path: Path) -> Case:
    if not (header := read_header(path)).sizes:
        raise _no_picture(path, [header])
    study = next((x.digest for x in find_studies({path.name: header})), None)
    case = _case(without_suffix(path.name), path, path.parent, {path.name: header}, {})
    return replace(case, study=study)


def _case_of_pictures(
    path: Path, folder: Path, names: Sequence[str], skipped: Mapping[str, str]
) -> Case:
    images = [name for name in names if name not in skipped and is_image(folder / name)]
    # Subfolders belong to the case. Without images of its own, it is likely a folder of cases.
    if all('/' in name for name in images):
        raise UserError(
            f'{path} holds no image (JPEG, PNG, TIFF, BMP, WebP, GIF, JPEG 2000 or DICOM). '
            f'If each folder in it is a case, give {folder / "*"}, or add --each.'
        )
    check_frames(len(images), path)
    headers = {name: read_header(folder / name) for name in images}
    others = {name: skipped.get(name, 'not an image') for name in names if name not in headers}
    return _case(_own_name(folder), path, folder, headers, others)


class _Tree:
    """A folder with DICOM files in it. A DICOMDIR is not needed, and may be out of date."""

    def __init__(self, path: Path, folder: Path, names: list[str], dicom: list[str]) -> None:
        self.path, self.folder, self.names = path, folder, names
        self.headers: dict[str, Header] = {}
        self.faults: dict[str, Exception] = {}
        for name in progress(dicom, 'Reading headers'):
            with reporting_errors(name, self.faults.__setitem__):
                self.headers[name] = read_header(folder / name)
        self.studies = find_studies(self.headers)

    def cases(self, on_error: OnError | None) -> Iterator[Case]:
        if not self.studies:
            yield self.case_without_studies()
            return
        if len(self.studies) == 1:
            self.adopt_pictures(self.studies[0])
        own, shared = self.unread()
        in_studies = {name for names in own.values() for name in names}
        for name in (name for name in self.faults if name not in in_studies):
            with reporting_errors(str(self.folder / name), on_error):
                raise self.faults[name]
        listed: set[str] = set()
        for study in self.studies:
            above = [x for x in folders_of(study.files) if x in shared]
            beside = (shared[x][: MOST_SHARED if x in listed else None] for x in above)
            unread = [*own[study.digest], *chain(*beside)]
            listed.update(above)
            with reporting_errors(str(self.folder / study.name), on_error):
                for name in (name for name in own[study.digest] if name in self.faults):
                    raise self.faults[name]
                yield self.case(study, {name: self.reason(name) for name in unread})

    def case(self, study: Study, skipped: Mapping[str, str]) -> Case:
        headers = {x: self.headers.get(x) or read_header(self.folder / x) for x in study.files}
        case = _case(study.name or _own_name(self.folder), self.path, self.folder, headers, skipped)
        return replace(case, study=study.digest)

    def case_without_studies(self) -> Case:
        for fault in self.faults.values():
            raise fault
        if not any(is_image(self.folder / x) for x in self.names if x not in self.headers):
            raise _no_picture(self.path, list(self.headers.values()))
        skipped = {name: self.reason(name) for name in self.headers}
        return _case_of_pictures(self.path, self.folder, self.names, skipped)

    def adopt_pictures(self, study: Study) -> None:
        """Those right beside its DICOM files are frames. Elsewhere they are a viewer's."""
        homes = {name.rpartition('/')[0] for name in study.files}
        beside = (x for x in self.names if x.rpartition('/')[0] in homes and x not in self.headers)
        study.files += [x for x in beside if x not in self.faults and is_image(self.folder / x)]

    def unread(self) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
        """The files that are no frames: by study where theirs is known, and else by folder."""
        within, by_tags = defaultdict(list), {}
        for study in self.studies:
            first = self.headers[study.files[0]]
            by_tags[first.study, first.patient] = study
            for folder in folders_of(study.files):
                within[folder].append(study)
        own, shared = defaultdict(list), defaultdict(list)
        frames = {name for study in self.studies for name in study.files}
        for name in (name for name in self.names if name not in frames):
            folder = next(x for x in folders_above(name) if x in within)
            header = self.headers.get(name)
            tagged = header and header.study and by_tags.get((header.study, header.patient))
            if tagged or len(within[folder]) == 1:
                own[(tagged or within[folder][0]).digest].append(name)
            else:
                shared[folder].append(name)
        return own, shared

    def reason(self, name: str) -> str:
        if name in self.headers:
            return f'no picture: {self.headers[name].content}'
        if name in self.faults:
            return 'cannot be read, and may belong to this study'
        return (
            'a picture outside any DICOM study' if is_image(self.folder / name) else 'not an image'
        )


def _case(
    id_: str, path: Path, folder: Path, headers: Mapping[str, Header], skipped: Mapping[str, str]
) -> Case:
    check_frames(sum(len(header.sizes) for header in headers.values()), f'The case {id_}')
    names, frames = list(headers), []
    for name in (names[i] for i in frame_order(names, list(headers.values()))):
        for page in (header := headers[name]).sizes:
            own = page_name(name, page if len(header.sizes) > 1 else None)
            frames.append(replace(header.frame(own, folder / name, page), annotated=False))
    return Case(id_, together(frames), source=str(path), skipped=tuple(sorted(skipped.items())))


def _own_name(folder: Path) -> str:
    return Path(os.path.abspath(folder)).name


def _no_picture(path: Path, headers: Sequence[Header]) -> UserError:
    kinds = some(header.content for header in headers)
    return UserError(f'{path} holds no picture, but only {kinds}. Give the images.')
