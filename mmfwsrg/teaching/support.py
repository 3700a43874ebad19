"""The examples from which a disease is taught."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mmfwsrg.datasets.protocol import Draw
from mmfwsrg.errors import UserError, some
from mmfwsrg.io.folder import load_dataset
from mmfwsrg.progress import say
from mmfwsrg.structures import Case, Dataset, Disease, Frame
from mmfwsrg.text.mentions import MentionMatcher
from mmfwsrg.text.tokenizer import is_word, tokenize

FOLDS = 5


@dataclass(frozen=True)
class Support:
    """A frame of `cases` without a box of the disease is an example of its absence."""

    disease: Disease
    cases: tuple[Case, ...]
    """With only their annotated frames, and those in which the disease was rejected somewhere."""

    @property
    def name(self) -> str:
        return self.disease.name

    @property
    def frames(self) -> list[Frame]:
        return [frame for case in self.cases for frame in case.frames]

    @property
    def boxed(self) -> list[Frame]:
        return [frame for frame in self.frames if self.name in frame.diseases]

    def folds(self) -> list[list[Frame]]:
        """The groups of frames to leave out in turn. Each shows the disease.

        A patient's frames stay together, unless a single patient has all the boxes.
        """
        patients: dict[str, list[Frame]] = {}
        for case in sorted(self.cases, key=lambda case: (case.patient, case.id)):
            patients.setdefault(case.patient, []).extend(case.frames)

        def is_boxed(frames: list[Frame]) -> bool:
            return any(self.name in frame.diseases for frame in frames)

        groups = list(patients.values())
        if sum(map(is_boxed, groups)) == 1:
            groups = [[frame] for frames in groups for frame in frames]
        count = min(FOLDS, sum(map(is_boxed, groups)))
        groups.sort(key=is_boxed, reverse=True)
        return [[f for frames in groups[fold::count] for f in frames] for fold in range(count)]

    def without(self, frames: Collection[Frame]) -> 'Support':
        kept = (f for f in self.frames if f not in frames)
        return replace(self, cases=only_frames(self.cases, kept))


def only_frames(cases: Sequence[Case], frames: Iterable[Frame]) -> tuple[Case, ...]:
    """The cases of `frames`, each with only those, and with their boxes as given there."""
    given = {frame.name: frame for frame in frames}
    cut = (
        replace(case, frames=tuple(given[f.name] for f in case.frames if f.name in given))
        for case in cases
    )
    return tuple(case for case in cut if case.frames)


def annotated_frames(cases: Sequence[Case]) -> list[Frame]:
    return [frame for case in cases for frame in case.frames if frame.annotated]


def drawn_supports(dataset: Dataset, draw: Draw) -> list[Support]:
    """As if the draw's frames were one support folder."""
    cases = only_frames(dataset.cases, draw.support_frames())
    return [Support(d, cases) for d in dataset.diseases if draw.support.get(d.name)]


def read_supports(
    folders: Sequence[Path], seen: Sequence[Disease], taught: Sequence[Disease]
) -> list[Support]:
    """One for each disease that a folder has boxes of, unless it is a seen one."""
    homes: dict[str, Path] = {}
    supports = []
    for folder in folders:
        for support in read_folder(folder, {disease.name for disease in seen}):
            if support.name in homes:
                raise UserError(
                    f'{support.name!r} has boxes in {homes[support.name]} and in {folder}. Each '
                    'folder is a lesson of its own, so put all examples of a disease in one.'
                )
            homes[support.name] = folder
            supports.append(support)
    diseases = [*seen, *(d for d in taught if d.name not in homes), *(s.disease for s in supports)]
    for support in supports:
        check_name(support.disease, [d for d in diseases if d.name != support.name])
    return supports


def read_folder(folder: Path, seen: Collection[str]) -> list[Support]:
    dataset = load_dataset(folder)
    for note in dataset.notes:
        say(f'Note: {note}')
    cases = only_frames(dataset.cases, annotated_frames(dataset.cases))
    boxed = {name for case in cases for name in case.diseases}
    if not boxed:
        raise UserError(
            f'{folder} has no box inside an annotated frame. Draw one around each lesion of the '
            'disease, in the pixels of its frame.'
        )
    known = sorted(boxed.intersection(seen))
    if len(known) == len(boxed):
        raise UserError(
            f'{folder} has boxes only of {some(map(repr, known))}, which the model was trained on. '
            'Teaching adds diseases: give this one a new name, or train again with these frames.'
        )
    if known:
        say(f'The model was trained on {some(known)}; those boxes serve as known lesions.')
    return [Support(d, cases) for d in dataset.diseases if d.name in boxed.difference(known)]


def check_name(disease: Disease, others: Sequence[Disease]) -> None:
    for spelling in (disease.name, *disease.aliases):
        if not any(map(is_word, tokenize(spelling))):
            raise UserError(f'{spelling!r} cannot name a disease in a report. Use words.')
        if other := namesake(spelling, others):
            raise UserError(
                f'{spelling!r} clashes with the disease {other!r}: a report could not tell them '
                'apart. Use that exact name, or a distinct one.'
            )


def namesake(spelling: str, diseases: Sequence[Disease]) -> str | None:
    """The disease that a report would take the whole spelling for."""
    mentions = MentionMatcher(diseases).find(tokens := tokenize(spelling))
    return next((x.disease for x in mentions if x.end - x.start == len(tokens)), None)
