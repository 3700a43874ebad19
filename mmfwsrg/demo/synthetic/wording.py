"""The templates that reports are written from."""

from collections.abc import Sequence

import numpy as np

from .diseases import GROUPS
from .lesions import DrawnLesion

OPENINGS = ('{side} eye.', 'angiogram of the {side} eye.', '{side} eye angiography.')
FINDINGS = (
    '{name} in the {place} {course}.',
    'there is {name} in the {place}, which {course}.',
    'the {place} shows {name} that {course}.',
)
COURSES = {
    'leakage': ('grows and blurs in the late phase', 'spreads in the late phase'),
    'blockage': ('stays dark in every phase', 'remains dark into the late phase'),
    'staining': ('keeps its edge in the late phase', 'brightens late within a sharp margin'),
}
NEGATIONS = ('no {name} is seen.', 'there is no {name}.')
NORMALS = (
    'filling is normal from the early to the late phase.',
    'the vessels fill normally and the dye fades evenly.',
    'no abnormal fluorescence is seen in any phase.',
)
NEGATION_SHARE = 0.2


def write_report(side: str, lesions: Sequence[DrawnLesion], rng: np.random.Generator) -> str:
    def pick[T](options: Sequence[T]) -> T:
        return options[int(rng.integers(len(options)))]

    sentences = [pick(OPENINGS).format(side=side)]
    for lesion in lesions:
        place = 'central macula' if lesion.place == 'central' else f'{lesion.place} quadrant'
        course = pick(COURSES[lesion.pattern.behaviour])
        sentences.append(
            pick(FINDINGS).format(name=lesion.pattern.name, place=place, course=course)
        )
    if not lesions:
        sentences.append(pick(NORMALS))
    if len(lesions) < 3 and rng.random() < NEGATION_SHARE:
        present = [lesion.pattern for lesion in lesions]
        absent = pick([pattern for pattern in GROUPS['seen'] if pattern not in present])
        sentences.append(pick(NEGATIONS).format(name=absent.name))
    return ' '.join(sentence.capitalize() for sentence in sentences)
