"""A phrase earns its place on held-out patients, or is never written."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from mmfwsrg.text import lexicon
from mmfwsrg.text.wording.phrases import Phrase

from .inputs import SEES_THE_LESION
from .regression import Design

FOLDS = 5
RIDGES = (0.1, 0.3, 1, 3, 10)
BARS = (0.65, 0.7, 0.75, 0.8, 0.85, 0.9)
PLACE_BARS = (0.5, 0.55, 0.6, *BARS)
"""A place competes with the other places, so it needs only to be the likelier."""
FEWEST_WRITTEN = 6
EVIDENCE = 2.5
"""In standard deviations: how surely a predictor must know more than the disease's name."""


@dataclass(frozen=True)
class Predictor:
    phrase: Phrase
    inputs: str
    """A family of `CaseInputs`; or `absence`, which holds where nothing was detected."""
    written: int
    """How often it fired on held-out patients."""
    right: float
    """The share of those in which their report says the same."""
    for_taught: bool = False
    weights: Tensor = field(default_factory=lambda: torch.zeros(0))
    bias: float = 0
    bar: float = 0

    def __call__(self, rows: Tensor) -> Tensor:
        """(R,): about the chance that the phrase holds. 0 for inputs of a kind it never saw."""
        if rows.shape[1] != len(self.weights):
            return torch.zeros(len(rows))
        return rows @ self.weights + self.bias

    def to_plain(self) -> dict[str, Any]:
        return vars(self) | {'phrase': vars(self.phrase) | {'terms': sorted(self.phrase.terms)}}

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any]) -> 'Predictor':
        phrase = Phrase(**plain['phrase'] | {'terms': frozenset(plain['phrase']['terms'])})
        return cls(**{**plain, 'phrase': phrase})


@dataclass(frozen=True)
class Trial:
    """Phrases, and the bags that they are tried on."""

    phrases: Sequence[Phrase]
    labels: Tensor  # (B, P)
    patients: Sequence[str]
    diseases: Sequence[str]
    """What the name alone would tell of each bag."""
    inputs: Mapping[str, Sequence[Tensor]]
    """For each family, each bag's rows."""

    def run(self, precision: float) -> Iterator[tuple[Predictor, Tensor]]:
        """The predictors that pass, each with its (B,) held-out outputs."""
        if not self.phrases or len(self.patients) < FEWEST_WRITTEN:
            return
        designs = {family: _design(rows) for family, rows in self.inputs.items()}
        by_patient, by_disease = _numbered(self.patients) % FOLDS, _numbered(self.diseases)
        options = [(family, ridge) for family in designs for ridge in RIDGES]
        outputs = torch.stack([designs[f].held_out(self.labels, by_patient, r) for f, r in options])
        errors = (outputs.clamp(0, 1) - self.labels).square().mean(1)
        for index, phrase in enumerate(self.phrases):
            is_size, labels = phrase.has_word_of(lexicon.SIZES), self.labels[:, index]
            allowed = [i for i, (family, _) in enumerate(options) if (family == 'size') == is_size]
            if not allowed:
                continue
            best = allowed[int(errors[allowed, index].argmin())]
            (family, ridge), held_out = options[best], outputs[best, :, index]
            bars = PLACE_BARS if phrase.kind == 'place' else BARS
            bar = next((x for x in bars if _passes(labels[held_out >= x], precision)), None)
            if bar is None or _evidence(held_out, labels, by_disease) < EVIDENCE:
                continue
            design, fired = designs[family], labels[held_out >= bar]
            unseen = design.held_out(labels[:, None], by_disease % FOLDS, ridge)[:, 0]
            for_taught = _carries_over(phrase, family, labels[unseen >= bar], precision)
            weights, biases = design.fit(labels[:, None], torch.ones_like(labels).bool(), ridge)
            fitted = design.on_inputs(weights[:, 0], biases[0])
            record = len(fired), round(float(fired.mean()), 3), for_taught
            yield Predictor(phrase, family, *record, *fitted, bar), held_out


def _design(rows: Sequence[Tensor]) -> Design:
    bags = torch.arange(len(rows)).repeat_interleave(torch.tensor([len(own) for own in rows]))
    return Design.of(torch.cat(list(rows)), bags)


def _numbered(values: Sequence[str]) -> Tensor:
    numbers = {value: number for number, value in enumerate(sorted(set(values)))}
    return torch.tensor([numbers[value] for value in values])


def _passes(fired: Tensor, precision: float) -> bool:
    """One more is counted as half right, so that a handful must be nearly all right."""
    return len(fired) >= FEWEST_WRITTEN and bool(fired.sum() + 0.5 >= precision * (len(fired) + 1))


def _evidence(outputs: Tensor, labels: Tensor, diseases: Tensor) -> float:
    """Fisher's z of the correlation that is left within each disease."""
    members = torch.nn.functional.one_hot(diseases).float()
    a, b = (x - members @ (x @ members / members.sum(0)) for x in (outputs.clamp(0, 1), labels))
    correlation = (a @ b / (a.norm() * b.norm()).clamp(min=1e-6)).clamp(-0.999, 0.999)
    return float(correlation.atanh()) * max(len(labels) - members.shape[1] - 2, 0) ** 0.5


def _carries_over(phrase: Phrase, family: str, fired: Tensor, precision: float) -> bool:
    """Whether it holds on diseases that were left out of its fitting.

    What never sees the lesion cannot have learned a disease's look, and needs only not to fail.
    """
    if phrase.has_word_of(lexicon.GRADES):
        return False
    if family not in SEES_THE_LESION and len(fired) < FEWEST_WRITTEN:
        return True
    return _passes(fired, precision)
