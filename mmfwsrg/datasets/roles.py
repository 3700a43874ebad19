"""What each case may be used for, whichever support is drawn."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from mmfwsrg.structures import Case, ClassSplit, Disease
from mmfwsrg.text.mentions import MentionMatcher
from mmfwsrg.text.reading.language import other_language

from .support import rank

SIDES = ('train', 'val', 'test')
DRAWN_SHARES = {'test': 0.2, 'val': 0.1}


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
    ) -> None:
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
        side_of = _draw_missing_sides(cases, stated, seed)
        cases = [c for c in cases if self._keep(c, self._bad_report(c, side_of[c.patient]))]
        return {side: tuple(c for c in cases if side_of[c.patient] == side) for side in SIDES}

    def _reserved(self, case: Case) -> str | None:
        if self._target == 'val' and self._shown[case.patient].intersection(self.classes.novel):
            return 'its patient has a novel box'
        return None

    def _no_query(self, case: Case) -> str | None:
        if self._target == 'novel' and case.diseases.intersection(self.classes.val):
            return 'has a val box'
        return self._incomplete(case) or self._bad_report(case, 'test')

    def _not_seen(self, case: Case) -> str | None:
        for group in ('val', 'novel'):
            if case.diseases.intersection(getattr(self.classes, group)):
                return f'has a {group} box'
        if self._shown[case.patient] & self._held_out:
            return 'its patient has a val or novel box'
        return self._incomplete(case)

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


def _draw_missing_sides(cases: Sequence[Case], stated: dict[str, str], seed: int) -> dict[str, str]:
    sides = dict(stated)
    diseases: dict[str, set[str]] = defaultdict(set)
    for case in cases:
        diseases[case.patient] |= case.diseases
    for side, share in DRAWN_SHARES.items():
        if side not in sides.values():
            training = {p: diseases[p] for p in sides if sides[p] == 'train'}
            drawn = _hold_out(training, max(round(share * len(sides)), 1), seed)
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
