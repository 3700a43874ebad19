"""Tested runs side by side, and paired tests between them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from mmfwsrg.errors import UserError, some

from ..bootstrap import estimate, interval, p_value
from ..scores import SAMPLES_FILE
from .groups import Group, highest

FEW_PATIENTS = 10
"""Among fewer, a chance agreement of all patients would pass a bootstrap test too often."""


@dataclass(frozen=True)
class Difference:
    value: float
    interval: tuple[float, float]
    p: float


@dataclass(frozen=True)
class Row:
    """A run or a control."""

    name: str
    values: dict[str, float | None]
    intervals: dict[str, list[float]]
    differences: dict[str, Difference] = field(default_factory=dict)
    """From the first run."""
    is_control: bool = False


class Comparison:
    """Runs side by side. Only those made on the same cases are ranked and tested."""

    def __init__(self, runs: Sequence[Group], ranked: bool = True) -> None:
        first = runs[0]
        if ranked:
            for run in runs[1:]:
                _require_same_cases(first, run)
        self.runs = runs
        self.ranked = ranked and len(runs) > 1
        self.settings = list(dict.fromkeys(name for x in runs for name in x.record['settings']))
        self.rows = [
            Row(
                run.name,
                run.record['metrics'],
                run.record['intervals'],
                _differences(run, first) if ranked and run is not first else {},
            )
            for run in runs
        ]
        if ranked:
            self.rows += _controls(first)
        else:
            self.rows += [row for run in runs for row in _controls(run, f' ({run.name})')]

    @property
    def notes(self) -> list[str]:
        """Each note once, with the runs that it concerns unless it concerns all."""
        owners: dict[str, list[str]] = {}
        for run in self.runs:
            notes = list(run.record['notes'])
            if self.ranked and not run.keys:
                notes.append(f'No paired tests: {SAMPLES_FILE} is missing or stale. Test again.')
            for note in notes:
                owners.setdefault(note, []).append(run.name)
        return [
            note if len(names) == len(self.runs) else f'{note} ({", ".join(names)})'
            for note, names in owners.items()
        ]


def _controls(group: Group, suffix: str = '') -> list[Row]:
    intervals = group.record['control_intervals']
    return [
        Row(name + suffix, values, intervals.get(name, {}), is_control=True)
        for name, values in group.record['controls'].items()
    ]


def _require_same_cases(first: Group, run: Group) -> None:
    ours, theirs = (
        {
            (fold, name): digest
            for fold, own in x.folds.items()
            for name, digest in own[0].cases.items()
        }
        for x in (first, run)
    )
    if differing := [key[1] for key in ours | theirs if ours.get(key) != theirs.get(key)]:
        raise UserError(
            f'{first.name} and {run.name} were scored on different cases (in '
            f'{some(differing)}), so they cannot be ranked. Test both with the same data, classes, '
            'shots, seed, folds and draws, or add --unranked to list them without a verdict.'
        )


def _differences(run: Group, first: Group) -> dict[str, Difference]:
    settings = run.record['settings']
    tested = tuple(f'{name}/' for name, x in settings.items() if x['patients'] >= FEW_PATIENTS)
    found = {}
    for key in run.keys & first.keys:
        gaps = run.minus(first, key).clip(-highest(key), highest(key))
        value, span, p = estimate(gaps), interval(gaps), p_value(gaps)
        if key.startswith(tested) and value is not None and span and p:
            found[key] = Difference(value, span, p)
    return found
