"""Who trains, who teaches and who is asked: a pure function of the data, K and a seed."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from mmfwsrg.errors import UserError
from mmfwsrg.structures import Case, ClassSplit, Dataset, Frame

from .reports import ReportFilter
from .roles import Fold, History, Roles
from .support import Support, draw_support, hide_other_boxes, pin_support

Target = Literal['novel', 'val']
SplitLevel = Literal['patient', 'image']
USES = {'train': 'training', 'val': 'validation', 'taught': 'teaching'}


@dataclass(frozen=True, slots=True)
class Draw:
    seed: int
    support: Support
    """The frames of each disease that can be taught."""
    novel: tuple[Case, ...]
    mix: tuple[Case, ...]

    def support_frames(self) -> tuple[Frame, ...]:
        """Each frame once. Its boxes count if they are seen, or it was drawn for their disease."""
        return tuple(dict.fromkeys(f for frames in self.support.values() for f in frames))


@dataclass(frozen=True, slots=True)
class Protocol:
    """At the image level one case id stands for different frames in different places."""

    train: tuple[Case, ...]
    val: tuple[Case, ...]
    seen: tuple[Case, ...]
    left_out: dict[str, str]
    draws: tuple[Draw, ...]
    notes: tuple[str, ...]
    level: SplitLevel
    target: Target
    shots: int
    seed: int
    fold: Fold | None = None
    train_of_format_2: tuple[Case, ...] = ()
    """Checkpoints of formats 1 and 2 trained on any language, but on no held-out name at all."""

    def to_json(self) -> dict[str, Any]:
        draws = [
            {
                'seed': draw.seed,
                'support': {d: [f.name for f in frames] for d, frames in draw.support.items()},
                **self._listed(novel=draw.novel, mix=draw.mix),
            }
            for draw in self.draws
        ]
        return {
            'format': 1,
            **{key: getattr(self, key) for key in ('level', 'target', 'shots', 'seed')},
            **({'fold': str(self.fold)} if self.fold else {}),
            'notes': list(self.notes),
            **self._listed(train=self.train, val=self.val, seen=self.seen),
            'left_out': self.left_out,
            'draws': draws,
        }

    def _listed(self, **groups: Sequence[Case]) -> dict[str, Any]:
        listed: dict[str, Any] = {key: [case.id for case in groups[key]] for key in groups}
        if self.level == 'image':
            listed['frames'] = {
                key: [frame.name for case in groups[key] for frame in case.frames] for key in groups
            }
        return listed


def make_protocol(
    dataset: Dataset,
    classes: ClassSplit,
    shots: int,
    seed: int,
    *,
    draws: int = 1,
    target: Target = 'novel',
    level: SplitLevel = 'patient',
    pinned: Mapping[str, Sequence[str]] | None = None,
    fold: Fold | None = None,
    history: History | None = None,
    with_support: bool = True,
) -> Protocol:
    """With `target='val'` the val classes play novel, and the validation cases play seen.

    A checkpoint that was taught already needs no support, so all of the pool can be asked.
    """
    _check_arguments(shots, draws, target, level)
    units = dataset.cases if level == 'patient' else _one_case_a_frame(dataset.cases)
    roles = Roles(units, dataset.diseases, classes, target, seed, fold, history)
    taught = getattr(classes, target)
    fixed = pin_support(roles.pool, taught, pinned or {})
    notes = _training_notes(roles, dataset, history)
    if pinned and (unpinned := [disease for disease in taught if disease not in pinned]):
        notes.append(f'The support is not pinned for {", ".join(unpinned)}, so it is drawn.')
    elif pinned and draws > 1:
        draws = 1
        notes.append('The support is pinned, so there is one draw.')
    if with_support:
        drawn = [_draw(roles, taught, fixed, shots, seed + i) for i in range(draws)]
        notes += dict.fromkeys(n for d in drawn for n in _draw_notes(d, taught, fixed, shots))
    else:
        drawn = [_draw(roles, taught, dict.fromkeys(taught, ()), shots, seed)]
    train, val, left_out = roles.sides['train'], roles.sides['val'], roles.left_out
    protocol = Protocol(
        train, val, roles.seen, left_out, tuple(drawn), tuple(notes), level, target, shots, seed
    )
    protocol = replace(protocol, fold=fold)
    protocol = protocol if level == 'patient' else _regroup(protocol, dataset.cases)
    return _with_clean_reports(protocol, dataset, classes.val + classes.novel, roles.foreign)


def _with_clean_reports(
    protocol: Protocol, dataset: Dataset, held_out: Sequence[str], foreign: Sequence[Case]
) -> Protocol:
    reports = ReportFilter(dataset.diseases, held_out)
    scored = reports.for_scoring
    return replace(
        protocol,
        train_of_format_2=reports.without_held_out_names([*protocol.train, *foreign]),
        train=reports.for_training(protocol.train),
        val=scored(protocol.val),
        seen=scored(protocol.seen),
        draws=tuple(replace(d, novel=scored(d.novel), mix=scored(d.mix)) for d in protocol.draws),
        notes=protocol.notes + reports.notes(),
    )


def _check_arguments(shots: int, draws: int, target: str, level: str) -> None:
    if not isinstance(shots, int) or shots < 1 or draws < 0:
        raise UserError(f'Use 1 or more shots and 0 or more draws, not {shots!r} and {draws!r}.')
    if target not in ('novel', 'val'):
        raise UserError(f"The classes to score are 'novel' or 'val', not {target!r}.")
    if level not in ('patient', 'image'):
        raise UserError(f"The protocol's level is 'patient' or 'image', not {level!r}.")


def _draw(roles: Roles, taught: Sequence[str], fixed: Support, shots: int, seed: int) -> Draw:
    patient_of = {frame.name: case.patient for case in roles.pool for frame in case.frames}

    def queries_beside(support: Support) -> tuple[Case, ...]:
        patients = {patient_of[frame.name] for frames in support.values() for frame in frames}
        return tuple(case for case in roles.queries if case.patient not in patients)

    unpinned = [disease for disease in taught if disease not in fixed]
    support = fixed | draw_support(roles.pool, queries_beside(fixed), unpinned, shots, seed)
    support = hide_other_boxes({d: support[d] for d in taught}, roles.classes.seen)
    queries = queries_beside(support)
    novel = tuple(case for case in queries if case.diseases.issubset(taught))
    return Draw(seed, support, novel, roles.seen + queries)


def _training_notes(roles: Roles, dataset: Dataset, history: History | None) -> list[str]:
    classes, trained = roles.classes, {d for case in roles.sides['train'] for d in case.diseases}
    boxed = {disease for case in dataset.cases for disease in case.diseases}
    unlisted = sorted(boxed.difference(classes.seen, classes.val, classes.novel))
    notes = [f'The class {d!r} is in no group, so its cases are left out.' for d in unlisted]
    if history and history.is_other_site:
        notes.append('The checkpoint was trained on none of these frames, so all cases are scored.')
    else:
        notes[:0] = [
            f'The seen class {d!r} has no training case.' for d in classes.seen if d not in trained
        ]
    if uses := Counter(roles.used.values()):
        counts = ', '.join(f'{count:,} in {USES[use]}' for use, count in sorted(uses.items()))
        notes.append(
            f'Patients left out of the test, as the checkpoint has met their frames: {counts}.'
        )
    return notes


def _draw_notes(draw: Draw, taught: Sequence[str], fixed: Support, shots: int) -> Iterable[str]:
    queried = {disease for case in draw.mix for disease in case.diseases}
    for disease in taught:
        count = len(draw.support.get(disease, ()))
        if not count:
            yield f'{disease!r} cannot be taught: it has no boxed frame to use as support.'
        elif count < shots and disease not in fixed:
            yield f'{disease!r} has frames for only {count} of {shots} shots.'
        if disease not in queried:
            yield f'{disease!r} has no query case outside the support, so it is not scored.'


def _one_case_a_frame(cases: Sequence[Case]) -> tuple[Case, ...]:
    return tuple(Case(f.name, (f,), case.report) for case in cases for f in case.frames)


def _regroup(protocol: Protocol, cases: Sequence[Case]) -> Protocol:
    """Turns a protocol over single frames into one over the parts of the cases they came from."""

    def parts(units: Sequence[Case]) -> tuple[Case, ...]:
        names = {unit.id for unit in units}
        cut = (replace(c, frames=tuple(f for f in c.frames if f.name in names)) for c in cases)
        return tuple(case for case in cut if case.frames)

    reasons = {c.id: [protocol.left_out.get(frame.name) for frame in c.frames] for c in cases}
    leak = 'The split is by image: frames of one patient are on several sides, which lifts scores.'
    return replace(
        protocol,
        train=parts(protocol.train),
        val=parts(protocol.val),
        seen=parts(protocol.seen),
        left_out={id_: str(why[0]) for id_, why in reasons.items() if all(why)},
        draws=tuple(replace(d, novel=parts(d.novel), mix=parts(d.mix)) for d in protocol.draws),
        notes=(leak, *protocol.notes),
    )
