"""Which cases of a dataset a checkpoint may be scored on."""

from dataclasses import replace
from typing import Any

from mmfwsrg.datasets.dataset import CaseDataset, parse_fold
from mmfwsrg.datasets.fingerprints import history_of
from mmfwsrg.datasets.protocol import Protocol
from mmfwsrg.errors import UserError, some

from ..checkpoint import Checkpoint, digest, has_same_training_cases


def protocol_for(
    checkpoint: Checkpoint, data: CaseDataset, **options: Any
) -> tuple[Protocol, list[str]]:
    """With the notes that its scores need."""
    spec, shots = checkpoint.spec, checkpoint.model.diseases.shots
    notes = _fit_classes(checkpoint, data, options['target'])
    if shots and (options['pinned'] or options['draws'] > 1):
        raise UserError(
            f'The checkpoint was taught {some(shots)}, and is scored as it is. For --draws or '
            '--support, give the model.pth from `train`.'
        )
    if untraced := shots.keys() - spec.fingerprints.get('taught', {}).keys():
        notes.append(f'The support of {some(sorted(untraced))} is not recorded, and may be scored.')
    options |= {'with_support': not shots}
    if spec.trained_on and 'train' not in spec.fingerprints:
        return _by_the_seed(checkpoint, data, options, notes), notes
    history = history_of(data.dataset.cases, spec.fingerprints)
    if history.is_other_site and spec.trained_on.get('dataset') == digest(data.dataset.cases):
        raise UserError(
            f'{data.root} has the frame names of the training dataset, but other pixels, so its '
            'training patients cannot be recognised. Use the frames that it was trained on. If '
            'these are other patients, give their files other names.'
        )
    if not history.is_other_site:
        options['fold'] = _fold_of_training(checkpoint, data)
    return data.protocol(history=history, **options), notes


def _fit_classes(checkpoint: Checkpoint, data: CaseDataset, target: str) -> list[str]:
    """A taught disease counts as novel, in whichever group the dataset lists it."""
    diseases, split = checkpoint.model.diseases, data.split
    seen = [name for name in diseases.names if name not in diseases.shots]
    moved = tuple(name for name in split.seen if name in diseases.shots or not seen)
    kept = tuple(name for name in split.seen if name not in moved)
    data.split = split = replace(split, seen=kept, **{target: getattr(split, target) + moved})  # type: ignore[arg-type]
    unknown, trained = set(kept) - set(seen), {*split.val, *split.novel} & set(seen)
    if unknown or trained:
        fault = 'never trained on the seen' if unknown else 'trained on the held-out'
        raise UserError(
            f'The checkpoint was made for other classes: it was {fault} classes '
            f'{some(sorted(unknown or trained))} of {data.root}. In data.classes, list as seen '
            'just what it was trained on.'
        )
    lacking = [name for name in seen if name not in kept]
    return [f'The dataset has no seen class {some(lacking)}, so that is not scored.'] * bool(
        lacking
    )


def _fold_of_training(checkpoint: Checkpoint, data: CaseDataset) -> Any:
    trained = checkpoint.spec.trained_on.get('fold')
    if data.fold and str(data.own_fold) != trained:
        own = f'fold {trained}' if trained else 'no fold'
        raise UserError(f'The checkpoint was trained for {own}, and not for {data.fold}.')
    return parse_fold(trained) if trained else None


def _by_the_seed(
    checkpoint: Checkpoint, data: CaseDataset, options: dict[str, Any], notes: list[str]
) -> Protocol:
    """A checkpoint from before 0.3.0 knows only the names of its frames, all taken together."""
    trained_on, protocol = checkpoint.spec.trained_on, data.protocol(**options)
    same_data = trained_on['dataset'] == digest(data.dataset.cases)
    same_way = (trained_on['seed'], trained_on['level'], None) == (data.seed, data.level, data.fold)
    if not (has_same_training_cases(checkpoint.spec, protocol) if same_data else same_way):
        raise UserError(
            'These settings divide the cases otherwise than training did, so training cases could '
            f'be scored. Use data.seed={trained_on["seed"]}, data.level={trained_on["level"]} and '
            'the same classes and splits. For other support, use --draws or --support.'
        )
    if not same_data:
        notes.append(
            'The checkpoint is from before 0.3.0, and was trained on other data or another version '
            'of it, so it cannot be checked that no scored case took part in training.'
        )
    return protocol
