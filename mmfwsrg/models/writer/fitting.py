"""Tries each of the site's phrases on the inputs that could bear it out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations

import torch
from torch import Tensor

from mmfwsrg.text.wording.phrases import Phrase

from .absences import Detected, fit_absence, tells_of_absence
from .examples import Example
from .inputs import MOST_VIEWS
from .laterality import sides_named
from .predictors import PhraseTrial, Predictor
from .views import Views

MOST_SIDES = 4


def is_side(predictor: Predictor) -> bool:
    """Whether it tells how the frames are turned, on which a position's meaning depends."""
    return predictor.inputs == 'frames' and bool(sides_named(predictor.phrase))


def as_sides(outputs: Tensor) -> Tensor:
    return (4 * (outputs - 0.5)).clamp(-1, 1)[:MOST_SIDES]


def fit_sentences(
    phrases: Sequence[Phrase], examples: Sequence[Example], detected: Detected, precision: float
) -> list[Predictor]:
    """Also gives each example its held-out `sides`."""
    absences = [fit_absence(x, examples, detected, precision) for x in phrases]
    phrases = [x for x in phrases if not tells_of_absence(x, examples)]
    boxed = [example for example in examples if example.diseases]
    by_frames = list(_sentence_trial(phrases, examples, ['frames']).run(precision))
    of_lesions = [phrase for phrase in phrases if not phrase.is_title]
    by_look = list(_sentence_trial(of_lesions, boxed, ['look', 'anatomy']).run(precision))
    sides = [outputs for predictor, outputs in by_frames if is_side(predictor)]
    for index, example in enumerate(examples):
        example.inputs.sides = as_sides(torch.tensor([outputs[index] for outputs in sides]))
    kept = [predictor for predictor, _ in by_frames]
    # A side or a view is a fact of the frames. Anything else goes to what predicts it better.
    worth = {x.phrase: torch.inf if is_side(x) else _worth(x) for x in kept}
    better = [x for x, _ in by_look if _worth(x) > worth.get(x.phrase, 0)]
    kept = [x for x in kept if all(x.phrase != other.phrase for other in better)]
    return [*kept, *better, *filter(None, absences)]


def fit_views(examples: Sequence[Example], precision: float) -> Views | None:
    """If nearly every case has the same few frames. Also gives those cases their `views`."""
    usual, count = Counter(len(x.inputs.read) for x in examples).most_common(1)[0]
    if not 1 < usual <= MOST_VIEWS or count < 0.9 * len(examples):
        return None
    regular = [example for example in examples if len(example.inputs.read) == usual]
    for example in regular:
        example.inputs.views = list(range(usual))
    means = torch.stack([example.inputs.means for example in regular])
    return Views.fit(means, [example.patient for example in regular], precision)


def fit_descriptions(
    phrases: Sequence[Phrase], examples: Sequence[Example], precision: float
) -> Iterator[Predictor]:
    """A bag holds the lesions of one disease in one case."""
    is_fixed = any(example.inputs.views for example in examples)
    examples = [example for example in examples if example.inputs.views or not is_fixed]
    bags = [(x, disease) for x in examples for disease in sorted(x.report.descriptions)]
    places = [phrase for phrase in phrases if phrase.kind == 'place']
    others = [phrase for phrase in phrases if phrase.kind != 'place']
    # "In all four quadrants", or no place at all, does not tell that a place is wrong.
    placed = [bag for bag, row in zip(bags, _labels(places, bags)) if row.any()]
    for own, chosen, families in (
        (places, placed, ['position', 'anatomy', *['order'] * is_fixed]),
        (others, bags, ['size', 'look', 'anatomy', *['extent'] * is_fixed]),
    ):
        inputs = {family: [x.rows(family, disease) for x, disease in chosen] for family in families}
        patients, diseases = [x.patient for x, _ in chosen], [disease for _, disease in chosen]
        trial = PhraseTrial(own, _labels(own, chosen), patients, diseases, inputs)
        yield from (predictor for predictor, _ in trial.run(precision))


def find_clashes(phrases: Sequence[Phrase], examples: Sequence[Example]) -> list[tuple[str, str]]:
    """The pairs that the site hardly ever writes of one patient, such as "oval" and "irregular"."""
    said = {}
    for phrase in phrases:
        if phrase.kind == 'sentence':
            said[phrase] = {i for i, example in enumerate(examples) if example.says(phrase)}
        elif phrase.kind != 'place':
            reports = enumerate(example.report for example in examples)
            said[phrase] = {
                i for i, x in reports if any(phrase.terms <= x.terms_of(d) for d in x.descriptions)
            }
    return [
        (a.text, b.text)
        for a, b in combinations(said, 2)
        if 4 * len(said[a] & said[b]) * len(examples) < len(said[a]) * len(said[b])
    ]


def _labels(phrases: Sequence[Phrase], bags: Sequence[tuple[Example, str]]) -> Tensor:
    stated = [example.report.terms_of(disease) for example, disease in bags]
    table = [[phrase.terms <= terms for phrase in phrases] for terms in stated]
    return torch.tensor(table, dtype=torch.float).view(len(bags), len(phrases))


def _sentence_trial(
    phrases: Sequence[Phrase], examples: Sequence[Example], families: Sequence[str]
) -> PhraseTrial:
    return PhraseTrial(
        phrases,
        torch.tensor([[x.says(phrase) for phrase in phrases] for x in examples], dtype=torch.float),
        [example.patient for example in examples],
        ['/'.join(sorted(example.diseases)) for example in examples],
        {family: [example.rows(family) for example in examples] for family in families},
    )


def _worth(predictor: Predictor) -> float:
    """Right statements less wrong ones, which cost three times as much."""
    return predictor.written * (4 * predictor.right - 3)
