"""A phrase earns its place on held-out patients, or is never written."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from mmfwsrg.text import lexicon
from mmfwsrg.text.wording.phrases import Phrase

from .inputs import SEES_THE_LESION, CaseInputs
from .regression import Design, numbered

FOLDS, REPEATS = 5, 3
"""The patients are dealt into folds several times, so that no phrase passes by a lucky deal."""
RIDGES = (0.1, 0.3, 1, 3, 10)
BARS = (0.65, 0.7, 0.75, 0.8, 0.85, 0.9)
PLACE_BARS = (0.5, 0.55, 0.6, *BARS)
"""A place competes with the other places, so it needs only to be the likelier."""
FEWEST_WRITTEN = 6
EVIDENCE, STRONG_EVIDENCE = 2.5, 3.5
"""In standard deviations: how surely a predictor must know more than the disease's name.

Many phrases are tried, so some pass by chance. That does little harm where the name alone is
nearly right enough, and much where it is a coin toss, as for a side.
"""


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

    def on(self, case: CaseInputs) -> Tensor:
        """(R,): about the chance that the phrase holds. 0 for inputs of a kind it never saw."""
        rows: Tensor = getattr(case, self.inputs)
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
class PhraseTrial:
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
        deals, diseases = _deals(numbered(self.patients)), numbered(self.diseases)
        attempts = {
            family: _Attempt.of(rows, self.labels, deals) for family, rows in self.inputs.items()
        }
        for index, phrase in enumerate(self.phrases):
            # A word of size is measured, and size alone bears out no other word.
            is_size, labels = phrase.has_word_of(lexicon.SIZES), self.labels[:, index]
            families = [family for family in attempts if (family == 'size') == is_size]
            for family in sorted(families, key=lambda family: attempts[family].errors[index]):
                design, ridge = attempts[family].design, attempts[family].ridges[index]
                held_out = attempts[family].outputs[:, index]
                if not (bar := _choose_bar(phrase, held_out, labels, diseases, precision)):
                    continue
                unseen = design.held_out(labels[:, None], diseases % FOLDS, ridge)[:, 0]
                for_taught = _carries_over(phrase, family, labels[unseen >= bar], precision)
                fired = labels[held_out >= bar]
                record = len(fired), round(float(fired.mean()), 3), for_taught
                yield (
                    Predictor(phrase, family, *record, *design.solve(labels, ridge), bar),
                    held_out,
                )
                break


@dataclass(frozen=True)
class _Attempt:
    """One family's held-out outputs, with the best ridge for each phrase."""

    design: Design
    outputs: Tensor  # (B, P)
    errors: list[float]
    ridges: list[float]

    @classmethod
    def of(cls, rows: Sequence[Tensor], labels: Tensor, deals: Sequence[Tensor]) -> '_Attempt':
        bags = torch.arange(len(rows)).repeat_interleave(torch.tensor([len(own) for own in rows]))
        design = Design.of(torch.cat(list(rows)), bags)
        tried = [design.held_out(labels, folds, ridge) for ridge in RIDGES for folds in deals]
        outputs = torch.stack(tried).unflatten(0, (len(RIDGES), -1)).mean(1)
        errors, best = (outputs.clamp(0, 1) - labels).square().mean(1).min(0)
        chosen = outputs[best, :, torch.arange(len(best))].T
        return cls(design, chosen, errors.tolist(), [RIDGES[index] for index in best])


def _choose_bar(
    phrase: Phrase, outputs: Tensor, labels: Tensor, diseases: Tensor, precision: float
) -> float | None:
    """The lowest at which it is right often enough, and knows more than the disease's name."""
    bars = PLACE_BARS if phrase.kind == 'place' else BARS
    members = one_hot(diseases).float()
    by_name = members @ (labels @ members / members.sum(0))
    for bar in bars:
        if _passes(labels[fired := outputs >= bar], precision):
            shortfall = max(0, precision - float(by_name[fired].mean()))
            needed = min(STRONG_EVIDENCE, EVIDENCE + 4 * shortfall)
            if all(_evidence(x, labels, members) >= needed for x in (outputs, fired)):
                return bar
    return None


def _deals(patients: Tensor) -> list[Tensor]:
    generator, count = torch.Generator().manual_seed(0), int(patients.max()) + 1
    return [torch.randperm(count, generator=generator)[patients] % FOLDS for _ in range(REPEATS)]


def _passes(fired: Tensor, precision: float) -> bool:
    """One more is counted as half right, so that a handful must be nearly all right."""
    return len(fired) >= FEWEST_WRITTEN and bool(fired.sum() + 0.5 >= precision * (len(fired) + 1))


def _evidence(outputs: Tensor, labels: Tensor, members: Tensor) -> float:
    """Fisher's z of the correlation that is left within each disease."""
    a, b = (
        x - members @ (x @ members / members.sum(0)) for x in (outputs.float().clamp(0, 1), labels)
    )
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
