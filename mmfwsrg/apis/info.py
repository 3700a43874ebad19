"""What a checkpoint knows, as plain values."""

from typing import Any

from mmfwsrg.engine.checkpoint import Checkpoint
from mmfwsrg.teaching import ClosedFormTeacher


def describe_checkpoint(checkpoint: Checkpoint) -> dict[str, Any]:
    """A figure is None where an older format did not keep it."""
    teacher, model, record = checkpoint.teacher, checkpoint.model, checkpoint.recipe.record
    shots, validation = model.diseases.shots, record.get('validation', {})
    assessments = {name: x.to_json() for name, x in teacher.assessments.items()}
    encoder = teacher.features.encoder.name if isinstance(teacher, ClosedFormTeacher) else None
    return {
        'seen': {name: validation.get(name) for name in model.diseases.names if name not in shots},
        'taught': {name: assessments.get(name, {'frames': shots[name]}) for name in shots},
        'trained_on': {key: record.get(key) for key in ('cases', 'frames', 'validation_cases')},
        'encoder': encoder,
        'steps': [step['type'] for step in checkpoint.recipe.adaptation],
        'threshold': model.threshold,
        'words': len(model.report_head.vocabulary.words),
    }
