"""What a checkpoint knows, as plain values."""

from typing import Any

from mmfwsrg.engine.checkpoint import Checkpoint
from mmfwsrg.models.writer.predictors import Predictor
from mmfwsrg.teaching import ClosedFormTeacher


def describe_checkpoint(checkpoint: Checkpoint) -> dict[str, Any]:
    """A figure is None where an older format did not keep it."""
    teacher, model, record = checkpoint.teacher, checkpoint.model, checkpoint.spec.record
    shots, validation = model.diseases.shots, record.get('validation', {})
    assessments = {name: x.to_json() for name, x in teacher.assessments.items()}
    encoder = teacher.features.encoder.name if isinstance(teacher, ClosedFormTeacher) else None
    return {
        'seen': {name: validation.get(name) for name in model.diseases.names if name not in shots},
        'taught': {name: assessments.get(name, {'frames': shots[name]}) for name in shots},
        'trained_on': {key: record.get(key) for key in ('cases', 'frames', 'validation_cases')},
        'encoder': encoder,
        'steps': [step['type'] for step in checkpoint.spec.adaptation],
        'threshold': model.threshold,
        'time_series': checkpoint.spec.time_series,
        'abstains': checkpoint.familiarity is not None,
        'second_opinion': checkpoint.confirmation is not None,
        'writer': 'decoder' if model.decodes else 'phrases',
        'words': len(model.vocabulary.words),
        'phrases': [describe_phrase(predictor) for predictor in checkpoint.writer.predictors],
        'standard': [title] if (title := checkpoint.writer.title) else [],
        'changes': list(checkpoint.writer.changes.possible()) * checkpoint.spec.time_series,
    }


def describe_phrase(predictor: Predictor) -> dict[str, Any]:
    facts = {key: getattr(predictor, key) for key in ('inputs', 'written', 'right', 'for_taught')}
    return {'text': predictor.phrase.text, 'kind': predictor.phrase.kind, **facts}
