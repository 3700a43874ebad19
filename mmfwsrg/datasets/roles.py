"""What each case may be used for, whichever support is drawn."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from mmfwsrg.io.ordering import rank
from mmfwsrg.structures import Case, ClassSplit, Disease
from mmfwsrg.text.mentions import MentionMatcher
from mmfwsrg.text.reading.language import other_language

SIDES = ('train', 'val', 'test')
DRAWN_SHARES = {'test': 0.2, 'val': 0.1}


class Fold(NamedTuple):
    number: int
    """From 1."""
    total: int

    def __str__(self) -> str:
        return f'{self.number}/{self.total}'


class History(NamedTuple):
    """The names of the frames that a checkpoint was trained, validated and taught on."""

    train: frozenset[str]
    val: frozenset[str]
    taught: frozenset[str]

    @property
    def is_other_site(self) -> bool:
        return not self.train and not self.val


class Roles:
    """`pool` may teach the target classes, `queries` may be asked about them, and `sides` holds
    the cases that have only seen lesions. Each private check returns its objection, if any."""

    def __init__(
        self,
        cases: Sequence[Case],
        diseases: Sequence[Disease],
        classes: ClassSplit,
        target: str,
        seed: int,
        fold: Fold | None = None,
        history: History | None = None,
    ) -> None:
        """With a `history`, that decides who has trained, whatever the seed and the splits say."""
        self._is_other_site = bool(history and history.is_other_site)
        if fold or self._is_other_site:
            cases = [replace(case, split=None) for case in cases]
        self._has_history, self.used = bool(history), _used_patients(cases, history)
        self._in_fold = _patients_of_fold(cases, fold, seed) if fold else None
        self.classes, self._target = classes, target
        self.left_out: dict[str, str] = {}
        self.foreign: list[Case] = []
        """Those that would train, but for their language."""
        self._held_out = {*classes.val, *classes.novel}
        self._diseases, self._matcher = diseases, MentionMatcher(diseases)
        # An ignored region may still show its disease, so here it counts as a box.
        self._shown: dict[str, set[str]] = defaultdict(set)
        for case in cases:
            self._shown[case.patient].update(b.disease for f in case.frames for b in f.boxes)
        taught = set(getattr(classes, target))
        self.pool = [c for c in cases if c.diseases & taught and self._keep(c, self._reserved(c))]
        self.queries = [case for case in self.pool if self._keep(case, self._no_query(case))]
        rest = [c for c in cases if not c.diseases & taught and self._keep(c, self._not_seen(c))]
        self.sides = self._divide(rest, seed)
        self.seen = self.sides['test' if target == 'novel' else 'val']
        if target == 'val':
            self.left_out |= {case.id: 'is kept for testing' for case in self.sides['test']}

    def _keep(self, case: Case, objection: str | None) -> bool:
        if objection:
            self.left_out[case.id] = objection
        return not objection

    def _divide(self, cases: Sequence[Case], seed: int) -> dict[str, tuple[Case, ...]]:
        stated = _stated_sides(cases)
        cases = [c for c in cases if self._keep(c, self._two_sided(c, stated[c.patient]))]
        side_of = self._sides(cases, stated, seed)
        cases = [c for c in cases if self._keep(c, self._bad_report(c, side_of[c.patient]))]
        if self._has_history and not self._is_other_site:
            cases = [c for c in cases if self._keep(c, self._not_new(c, side_of[c.patient]))]
            side_of = {patient: self.used.get(patient, 'test') for patient in side_of}
        return {side: tuple(c for c in cases if side_of[c.patient] == side) for side in SIDES}

    def _sides(self, cases: Sequence[Case], stated: dict[str, str], seed: int) -> dict[str, str]:
        if self._is_other_site:
            sides = dict.fromkeys(stated, 'test' if self._target == 'novel' else 'val')
        elif self._in_fold is not None:
            folded = {x: 'test' if x in self._in_fold else 'train' for x in stated}
            sides = _draw_missing_sides(cases, folded, seed, ['val'])
        else:
            sides = _draw_missing_sides(cases, stated, seed, list(DRAWN_SHARES))
        return sides | {patient: self.used[patient] for patient in sides.keys() & self.used.keys()}

    def _not_new(self, case: Case, side: str) -> str | None:
        if case.patient in self.used or side == 'test' or not case.split:
            return None
        return f'is marked {case.split}, though the checkpoint has not met it'

    def _met(self, case: Case, *sides: str) -> str | None:
        used = self.used.get(case.patient)
        return f'the checkpoint has met its patient ({used})' if used in sides else None

    def _reserved(self, case: Case) -> str | None:
        if self._target == 'val' and self._shown[case.patient].intersection(self.classes.novel):
            return 'its patient has a novel box'
        return None

    def _no_query(self, case: Case) -> str | None:
        if self._target == 'novel' and case.diseases.intersection(self.classes.val):
            return 'has a val box'
        if self._in_fold is not None and (case.patient in self._in_fold) != (
            self._target == 'novel'
        ):
            return 'is kept for testing' if self._target == 'val' else 'is tested in another fold'
        met = self._met(case, 'train', 'taught', *['val'] * (self._target == 'novel'))
        return met or self._incomplete(case) or self._bad_report(case, 'test')

    def _not_seen(self, case: Case) -> str | None:
        for group in ('val', 'novel'):
            if case.diseases.intersection(getattr(self.classes, group)):
                return f'has a {group} box'
        if self._shown[case.patient] & self._held_out:
            return 'its patient has a val or novel box'
        return self._met(case, 'taught') or self._incomplete(case)

    def _incomplete(self, case: Case) -> str | None:
        if case.diseases.difference(self.classes.seen, self._held_out):
            return 'has a box of a class that is in no group'
        return None if any(f.annotated for f in case.frames) else 'has no annotated frame'

    def _two_sided(self, case: Case, side: str) -> str | None:
        return None if case.split in (None, side) else f'its patient is also in {side}'

    def _bad_report(self, case: Case, side: str) -> str | None:
        if not case.report.strip():
            return 'has no report'
        if language := other_language(case.report, self._diseases):
            self.foreign += [case] * (side == 'train')
            return f'its report seems to be in {language}, and only English is read'
        if side == 'train' and self._matcher.asserted(case.report) & self._held_out:
            return 'its report asserts a val or novel disease'
        return None


def _stated_sides(cases: Sequence[Case]) -> dict[str, str]:
    """Each patient's side: the most held-out `split` among their cases."""
    sides: dict[str, str] = {}
    for case in cases:
        both = (sides.get(case.patient, 'train'), case.split or 'train')
        sides[case.patient] = max(both, key=SIDES.index)
    return sides


def _used_patients(cases: Sequence[Case], history: History | None) -> dict[str, str]:
    """Training counts before validation, and that before teaching."""
    return {
        case.patient: use
        for use, names in reversed(history._asdict().items() if history else ())
        for case in cases
        if any(frame.name in names for frame in case.frames)
    }


def _diseases_by_patient(cases: Sequence[Case]) -> dict[str, set[str]]:
    diseases: dict[str, set[str]] = defaultdict(set)
    for case in cases:
        diseases[case.patient] |= case.diseases
    return diseases


def _patients_of_fold(cases: Sequence[Case], fold: Fold, seed: int) -> set[str]:
    """Patients with the same diseases are dealt to the folds in turn."""
    diseases = _diseases_by_patient(cases)
    order = sorted(diseases, key=lambda x: (sorted(diseases[x]), rank(seed, 'fold', x)))
    return set(order[fold.number - 1 :: fold.total])


def _draw_missing_sides(
    cases: Sequence[Case], stated: dict[str, str], seed: int, wanted: Sequence[str]
) -> dict[str, str]:
    sides, diseases = dict(stated), _diseases_by_patient(cases)
    for side in wanted:
        if side not in sides.values():
            training = {p: diseases[p] for p in sides if sides[p] == 'train'}
            drawn = _hold_out(training, max(round(DRAWN_SHARES[side] * len(sides)), 1), seed)
            sides.update(dict.fromkeys(drawn, side))
    return sides


def _hold_out(training: dict[str, set[str]], count: int, seed: int) -> list[str]:
    """Never takes the last patient of a disease, nor the last patient of all."""
    left = Counter(disease for diseases in training.values() for disease in diseases)
    drawn: list[str] = []
    for patient in sorted(training, key=lambda patient: rank(seed, 'side', patient)):
        wanted = len(drawn) < min(count, len(training) - 1)
        if wanted and all(left[disease] > 1 for disease in training[patient]):
            left.subtract(training[patient])
            drawn.append(patient)
    return drawn
