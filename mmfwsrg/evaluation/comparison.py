"""Tested runs as `compare` reads them, and paired tests between them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from mmfwsrg.errors import UserError
from mmfwsrg.files import read_json

from .bootstrap import Samples, estimate, interval, p_value
from .scores import FORMAT, SAMPLES_FILE

FEW_PATIENTS = 10
"""Among fewer, a chance agreement of all patients would pass a bootstrap test too often."""

_PARTS = ('metrics', 'intervals', 'controls', 'control_intervals', 'notes', 'settings')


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


@dataclass(frozen=True)
class Run:
    name: str
    record: dict[str, Any]
    """Its metrics.json."""
    samples: Samples

    def controls(self, suffix: str = '') -> list[Row]:
        intervals = self.record['control_intervals']
        return [
            Row(name + suffix, values, intervals.get(name, {}), is_control=True)
            for name, values in self.record['controls'].items()
        ]


class Comparison:
    """Runs side by side. Only those made on the same cases are ranked and tested."""

    def __init__(self, runs: Sequence[Run], ranked: bool = True) -> None:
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
            self.rows += first.controls()
        else:
            self.rows += [row for run in runs for row in run.controls(f' ({run.name})')]

    @property
    def notes(self) -> list[str]:
        """Each note once, with the runs that it concerns unless it concerns all."""
        owners: dict[str, list[str]] = {}
        for run in self.runs:
            notes = list(run.record['notes'])
            if self.ranked and not run.samples:
                notes.append(f'No paired tests: {SAMPLES_FILE} is missing or stale. Test again.')
            for note in notes:
                owners.setdefault(note, []).append(run.name)
        return [
            note if len(names) == len(self.runs) else f'{note} ({", ".join(names)})'
            for note, names in owners.items()
        ]


def load_runs(work_dirs: Sequence[Path], names: Sequence[str] | None = None) -> list[Run]:
    """Without `names`, a run goes by its own name, or by its folder where those clash."""
    records = [_read_record(folder) for folder in work_dirs]
    if names is None:
        by_folder = [folder.resolve().name for folder in work_dirs]
        own = [x.get('run', {}).get('name') or name for x, name in zip(records, by_folder)]
        choices = (own, by_folder, [str(folder) for folder in work_dirs])
        names = next((x for x in choices if len(set(x)) == len(x)), by_folder)
    if len(names) != len(work_dirs):
        raise UserError(f'--names has {len(names)} names for {len(work_dirs)} runs. Give one each.')
    return [
        Run(name, record, _read_samples(folder, record['metrics']))
        for name, record, folder in zip(names, records, work_dirs)
    ]


def _read_record(folder: Path) -> dict[str, Any]:
    path = folder / 'metrics.json'
    if not path.is_file():
        raise UserError(f'{folder} holds no metrics.json. Give the --work-dir of `mmfwsrg test`.')
    record = read_json(path)
    is_ours = isinstance(record, dict) and all(part in record for part in _PARTS)
    if not is_ours or record.get('format') != FORMAT or not record['settings']:
        raise UserError(f'{path} is not in format {FORMAT} of `mmfwsrg test`. Test the run again.')
    return record


def _read_samples(folder: Path, metrics: dict[str, float | None]) -> Samples:
    """Empty unless the file was written with these very metrics."""
    try:
        with np.load(folder / SAMPLES_FILE) as file:
            samples = dict(file)
    except (FileNotFoundError, BadZipFile, EOFError, ValueError):
        return {}
    return samples if all(estimate(x) == metrics.get(key) for key, x in samples.items()) else {}


def _require_same_cases(first: Run, run: Run) -> None:
    ours, theirs = (
        {name: setting['digest'] for name, setting in x.record['settings'].items()}
        for x in (first, run)
    )
    if differing := [name for name in ours | theirs if ours.get(name) != theirs.get(name)]:
        raise UserError(
            f'{first.name} and {run.name} were scored on different cases (in '
            f'{", ".join(differing)}), so they cannot be ranked. Test both with the same data, '
            'classes, shots, seed and draws, or add --unranked to list them without a verdict.'
        )


def _differences(run: Run, first: Run) -> dict[str, Difference]:
    settings = run.record['settings']
    tested = tuple(f'{name}/' for name, x in settings.items() if x['patients'] >= FEW_PATIENTS)
    found = {}
    for key in run.samples.keys() & first.samples.keys():
        gaps = run.samples[key] - first.samples[key]
        value, span, p = estimate(gaps), interval(gaps), p_value(gaps)
        if key.startswith(tested) and value is not None and span and p:
            found[key] = Difference(value, span, p)
    return found
