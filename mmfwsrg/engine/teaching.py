"""Teaching from a user's own folders, by the same teacher that `test` scores."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmfwsrg.datasets.dataset import parse_fold
from mmfwsrg.datasets.fingerprints import fingerprints_of, history_of
from mmfwsrg.datasets.protocol import make_protocol
from mmfwsrg.errors import UserError, suggest
from mmfwsrg.io.folder import load_dataset
from mmfwsrg.io.labels.annotations import merge_diseases
from mmfwsrg.progress import say
from mmfwsrg.structures import Case, ClassSplit, Disease
from mmfwsrg.teaching import Assessment, Teacher
from mmfwsrg.teaching.support import Support, read_supports
from mmfwsrg.text.mentions import MentionMatcher

from .checkpoint import Checkpoint

LOOKED_AT = 3


def teach(
    checkpoint: Checkpoint, folders: Sequence[Path], data: Path | None
) -> tuple[Checkpoint, dict[str, Assessment]]:
    """The new checkpoint, and how each of the folders' diseases does when left out."""
    if checkpoint.model.threshold is None:
        raise UserError('This model has no detector, so boxes cannot teach it. Use another config.')
    known, shots = checkpoint.model.diseases.known, checkpoint.model.diseases.shots
    seen, earlier = ([d for d in known if (d.name in shots) == kind] for kind in (False, True))
    supports = read_supports(folders, seen, earlier)
    cases = training_cases(checkpoint, data, [s.disease for s in supports]) if data else ()
    return teach_supports(checkpoint, supports, cases)


def teach_supports(
    checkpoint: Checkpoint, supports: Sequence[Support], cases: Sequence[Case] = ()
) -> tuple[Checkpoint, dict[str, Assessment]]:
    """`cases` are training cases that have none of these diseases."""
    shots = checkpoint.model.diseases.shots
    teacher, assessments = checkpoint.teacher.add(supports, cases, assess=True), {}
    for support in supports:
        if support.name in shots:
            say(f'{support.name} was taught before, and is replaced.')
        warn_if_unfamiliar(checkpoint, support)
        own = teacher.assessments[support.name]
        confused = sorted({*own.confused_with, *teacher.look_alikes(support)})
        assessments[support.name] = replace(own, confused_with=confused)
    added = {x.name: fingerprints_of({'taught': x.cases})['taught'] for x in supports}
    taught = checkpoint.spec.fingerprints.get('taught', {}) | added
    return with_teacher(checkpoint, teacher, taught), assessments


def with_teacher(checkpoint: Checkpoint, teacher: Teacher, taught: Mapping[str, Any]) -> Checkpoint:
    """`taught` has the fingerprints of each disease's support, so that `test` can leave it out."""
    prints = {key: x for key, x in checkpoint.spec.fingerprints.items() if key != 'taught'}
    if kept := {
        name: taught[name] for name in sorted(taught) if name in teacher.model.diseases.shots
    }:
        prints['taught'] = kept
    return replace(checkpoint, teacher=teacher, spec=replace(checkpoint.spec, fingerprints=prints))


def warn_if_unfamiliar(checkpoint: Checkpoint, support: Support) -> None:
    if known := checkpoint.familiarity:
        frames, encode = support.boxed[:LOOKED_AT], checkpoint.reporter().encode
        if not any(known.knows(encode(frame)) for frame in frames):
            say(
                f'Warning: the frames of {support.name} are unlike the training frames, so such '
                'cases are reported only with --force. Consider teaching without a checkpoint.'
            )


def forget(checkpoint: Checkpoint, names: Collection[str]) -> Checkpoint:
    diseases = checkpoint.model.diseases
    for name in names:
        if name in diseases.names and name not in diseases.shots:
            raise UserError(f'The model was trained on {name!r}. Only a taught disease can go.')
        if name not in diseases.shots:
            raise UserError(f'The model was never taught {name!r}. {suggest(name, diseases.shots)}')
    taught = checkpoint.spec.fingerprints.get('taught', {})
    return with_teacher(checkpoint, checkpoint.teacher.remove(names), taught)


def training_cases(checkpoint: Checkpoint, root: Path, new: Sequence[Disease]) -> Sequence[Case]:
    """Those that can stand for the absence of the `new` diseases."""
    diseases, trained_on = checkpoint.model.diseases, checkpoint.spec.trained_on
    if not trained_on:
        raise UserError(
            'This model was never trained, so it has no training data. Put frames without the '
            'disease into its support folder instead.'
        )
    seen = [name for name in diseases.names if name not in diseases.shots]
    dataset = load_dataset(root)
    present = [disease.name for disease in dataset.diseases]
    if missing := [name for name in seen if name not in present]:
        raise UserError(f'{root} lacks the seen diseases {missing}. Give the training dataset.')
    classes = ClassSplit(tuple(seen), novel=tuple(name for name in present if name not in seen))
    prints = checkpoint.spec.fingerprints
    history = history_of(dataset.cases, prints) if 'train' in prints else None
    if history and history.is_other_site:
        raise UserError(
            f'The model was trained on no frame of {root}. Give the training dataset, or put '
            'frames without the disease into its support folder.'
        )
    fold = parse_fold(trained_on['fold']) if 'fold' in trained_on else None
    options = dict(draws=0, level=trained_on['level'], fold=fold, history=history)
    protocol = make_protocol(dataset, classes, 1, trained_on['seed'], **options)
    # The protocol knows only the dataset's own categories, and their aliases there.
    matcher = MentionMatcher(merge_diseases([*new, *dataset.diseases]))
    names, reports = {d.name for d in new}, {case.id: case.report for case in dataset.cases}
    cases = [case for case in protocol.train if not matcher.asserted(reports[case.id]) & names]
    if dropped := len(protocol.train) - len(cases):
        say(f'Training cases left out, as their reports assert a new disease: {dropped:,}.')
    if not cases:
        raise UserError(f'{root} has no training case without the disease. Leave out --data.')
    return cases
