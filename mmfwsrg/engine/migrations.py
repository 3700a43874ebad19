"""Brings the content of a checkpoint from each released format to the next, in memory."""

from typing import Any

import torch

Content = dict[str, Any]


def add_priors(content: Content) -> None:
    """Format 2. Priors of 0 leave every score as it was; later teaching is calibrated."""
    best = content.get('run', {}).get('best')
    for weights in (content['weights'], *([best['weights']] if best else [])):
        if (rows := weights.get('extractor.bbox_head.visual.rows')) is not None:
            weights['extractor.bbox_head.log_priors'] = torch.zeros(len(rows))
    if any(step['type'] == 'FitNewRows' for step in content['adaptation']):
        content['adaptation'].append({'type': 'Calibrate'})


def add_teacher_and_writer(content: Content) -> None:
    """Format 3. Frames are stretched as in training, and the stored steps and decoder go on."""
    content.update(keep_shape=False, record={}, assessments={}, time_series=False)
    content.update(writer={'type': 'PhraseWriter'}, wording=None, encoder=None)
    content.update(familiarity=None, confirmation=None)


MIGRATIONS = (add_priors, add_teacher_and_writer)
FORMAT = 1 + len(MIGRATIONS)


def migrate(content: Content) -> Content:
    for migration in MIGRATIONS[content['format'] - 1 :]:
        migration(content)
    return content | {'format': FORMAT}
