"""All-clears and denied diseases, which rest on the detector's silence."""

from collections.abc import Collection, Sequence

import torch

from mmfwsrg.text import lexicon
from mmfwsrg.text.wording.phrases import Phrase

from .examples import Example
from .predictors import FEWEST_WRITTEN, Predictor

Detected = Sequence[tuple[Collection[str], Collection[str]]]
"""For each validation case, its boxed diseases and those that the detector counted."""


def tells_of_absence(phrase: Phrase, examples: Sequence[Example]) -> bool:
    """Whether it denies a disease or any lesion, or is said almost only of cases without one."""
    boxed = [bool(example.diseases) for example in examples if example.says(phrase)]
    denies = phrase.denies or phrase.has_word_of(lexicon.LESION_NOUNS)
    return bool(denies) or 10 * sum(boxed) < len(boxed)


def fit_absence(
    phrase: Phrase, examples: Sequence[Example], detected: Detected, precision: float
) -> Predictor | None:
    """How often the sentence is right where none of its diseases, or none at all, is detected.

    The detector knows its training cases, so how often it stays silent is taken from validation.
    """

    def has(diseases: Collection[str]) -> bool:
        return any(name in diseases for name in phrase.denies) if phrase.denies else bool(diseases)

    silence = {}
    for shown in (False, True):
        silent = [not has(counted) for boxed, counted in detected if has(boxed) == shown]
        silence[shown] = (sum(silent) + 0.5) / (len(silent) + 1)
    weights = torch.tensor([silence[has(example.diseases)] for example in examples])
    labels = torch.tensor([example.says(phrase) for example in examples], dtype=torch.float)
    written, right = float(weights.sum()), float(weights @ labels / weights.sum())
    if written < FEWEST_WRITTEN or right < precision or right < labels.mean() + 0.1:
        return None
    return Predictor(phrase, 'absence', round(written), round(right, 3), for_taught=True)
