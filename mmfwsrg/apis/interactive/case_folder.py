"""A folder of many cases, which can be listed once and then opened one by one."""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmfwsrg.errors import UserError
from mmfwsrg.files import digest_of, walk_files
from mmfwsrg.io.case_records import case_from_plain, case_to_plain, files_of, stamp_of
from mmfwsrg.io.cases import OnError, find_cases, reporting_errors
from mmfwsrg.io.conversion_log import ConversionLog
from mmfwsrg.io.converters.output import write_dataset
from mmfwsrg.io.converters.patients import with_dicom_patients
from mmfwsrg.io.folder import load_dataset
from mmfwsrg.io.images.reader import is_dicom, is_image
from mmfwsrg.io.labels.annotations import Entry
from mmfwsrg.io.limits import at_most_files
from mmfwsrg.io.ordering import natural_key
from mmfwsrg.io.sources import SourceFiles
from mmfwsrg.structures import Case, ClassSplit, Dataset, Disease


class CaseFolder:
    """A case is a DICOM study, a subfolder that has images of its own, or an image that lies in
    the folder itself. A dataset folder gives its own cases, without their boxes and reports."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise UserError(f'{folder} is not a folder. Give the folder that holds the cases.')
        self.folder = folder.resolve()
        self.is_dataset = (folder / 'annotations.json').is_file() and (folder / 'images').is_dir()
        self.root = self.folder / 'images' if self.is_dataset else self.folder

    def scan(self, on_error: OnError) -> Iterator[Case]:
        """It reads only headers. A case that cannot be read goes to `on_error` by its name."""

        def by_name(path: str, error: Exception) -> None:
            on_error(os.path.relpath(path, self.root), error)

        with reporting_errors(self.folder.name, on_error):
            yield from self._listed() if self.is_dataset else self._found(by_name)

    def _listed(self) -> Iterator[Case]:
        for case in load_dataset(self.folder).cases:
            # A folder of results tells cases with one source apart by their study.
            study = hashlib.sha256(ascii(case.id).encode()).hexdigest()
            yield Case(
                case.id, case.frames, '', case.patient_id, source=str(self.root), study=study
            )

    def _found(self, on_error: OnError) -> Iterator[Case]:
        names = sorted(at_most_files(walk_files(self.root), self.root), key=natural_key)
        dicom_homes = {name.split('/')[0] for name in names if is_dicom(self.root / name)}
        has_loose_dicom = any((self.root / name).is_file() for name in dicom_homes)
        pictures = [
            name
            for name in names
            if name.split('/')[0] not in dicom_homes and is_image(self.root / name)
            if '/' in name or not has_loose_dicom
        ]
        own = set(pictures)
        # A lone study is named after its own folder.
        is_lone = len(dicom_homes) == 1 and not has_loose_dicom
        for case in find_cases(self.root, on_error) if dicom_homes else ():
            if is_lone and case.id == self.root.name:
                case = replace(case, id=min(dicom_homes))
            yield replace(case, skipped=tuple(x for x in case.skipped if x[0] not in own))
        homes = dict.fromkeys(name.rpartition('/')[0] or name for name in pictures)
        for home in homes:
            if not any(parent.as_posix() in homes for parent in Path(home).parents):
                for case in find_cases(self.root / home, on_error):
                    yield replace(case, id=home) if '/' in home else case

    def to_plain(self, case: Case) -> dict[str, Any]:
        return case_to_plain(case, self.root)

    def from_plain(self, plain: Mapping[str, Any]) -> Case:
        return case_from_plain(plain, self.root)

    def stamp(self, case: Case) -> str:
        return stamp_of(case, self.root)

    def digest(self, case: Case) -> str:
        """Of its files' content."""
        facts = [x.name for x in case.frames], list(map(digest_of, files_of(case)))
        return hashlib.sha256(ascii(facts).encode()).hexdigest()

    def is_dicom(self, case: Case) -> bool:
        return all(map(is_dicom, files_of(case)))

    def with_full_names(self, case: Case) -> Case:
        """Its frames named by their paths in the folder, as in a dataset."""
        frames = (
            replace(x, name=x.path.relative_to(self.root).as_posix() + page)
            for x, page in ((x, x.name.removeprefix(x.file_name)) for x in case.frames)
        )
        return replace(case, frames=tuple(frames))

    def write_dataset(self, out: Path, cases: Sequence[Case], time_series: bool) -> None:
        """Copies the cases' frames. Each disease with a box becomes a seen class."""
        named = list(map(self.with_full_names, cases))
        if any(map(self.is_dicom, named)):
            named = with_dicom_patients(named, SourceFiles(self.root))
        boxes = [box for case in named for frame in case.frames for box in frame.boxes]
        diseases = tuple(map(Disease, sorted({box.disease for box in boxes})))
        seen = ClassSplit(tuple(sorted({box.disease for box in boxes if not box.ignore})))
        dataset = Dataset(self.root, diseases, tuple(named), time_series=time_series)
        entries = [Entry('', case_id=case.id) for case in named]
        write_dataset(out, dataset, entries, {'classes.json': seen}, ConversionLog(), link=False)
