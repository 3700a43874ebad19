"""Tested runs as `compare` reads them. Those that differ only in seed or fold are one group."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import getitem
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from mmfwsrg.errors import UserError
from mmfwsrg.files import read_json

from ..bootstrap import Samples, estimate, interval, mean_of_defined, with_spread
from ..scores import FORMAT, samples_beside

PARTS = ('metrics', 'intervals', 'controls', 'control_intervals', 'notes', 'settings')
VARYING = ('seed', 'randomness', 'work_dir', 'resume', 'extractor_from', 'load_from')
"""Settings that may differ among the runs of a group. Of the last two, only the file may."""
BY_FOLD = {'data': ('fold',), 'model': ('lesion_sides', 'detail_gain', 'max_length', 'tile')}
"""The fold, and the sizes that its training cases settle."""


@dataclass(frozen=True)
class Run:
    record: dict[str, Any]
    """Its metrics.json."""
    samples: Samples

    @property
    def about(self) -> dict[str, Any]:
        return self.record.get('run', {})

    @property
    def cases(self) -> dict[str, str]:
        """A digest of each setting's."""
        return {name: setting['digest'] for name, setting in self.record['settings'].items()}


@dataclass(frozen=True)
class Group:
    """One row of the tables: a run, or the mean of several."""

    name: str
    runs: Sequence[Run]

    @cached_property
    def folds(self) -> dict[str | None, list[Run]]:
        folds = defaultdict(list)
        for run in sorted(self.runs, key=lambda run: str(run.about.get('fold'))):
            folds[run.about.get('fold')].append(run)
        return dict(folds)

    @cached_property
    def keys(self) -> set[str]:
        """The scores that have resamples in every run."""
        return set.intersection(*(set(run.samples) for run in self.runs))

    def by_fold(self, key: str) -> list[np.ndarray]:
        return [mean_of_defined([run.samples[key] for run in own]) for own in self.folds.values()]

    def samples(self, key: str) -> np.ndarray:
        """The spread of the folds holds that of the seeds already."""
        own = self.by_fold(key) if len(self.folds) > 1 else [x.samples[key] for x in self.runs]
        return with_spread(own, self.name)

    def minus(self, other: 'Group', key: str) -> np.ndarray:
        """A hard fold is hard for both, so folds are paired. Seeds are not."""
        if len(self.folds) == 1:
            return self.samples(key) - other.samples(key)
        return with_spread(
            [a - b for a, b in zip(self.by_fold(key), other.by_fold(key))], self.name
        )

    @cached_property
    def record(self) -> dict[str, Any]:
        """As one run's metrics.json."""
        if len(self.runs) == 1:
            return self.runs[0].record
        first, firsts = self.runs[0].record, [own[0].record for own in self.folds.values()]
        metrics = self._means('metrics')
        settings = {}
        for name, setting in first['settings'].items():
            settings[name] = setting | {
                'patients': sum(x['settings'][name]['patients'] for x in firsts)
            }
            metrics[f'{name}/cases'] = sum(x['metrics'][f'{name}/cases'] for x in firsts)
        possible = {key: self.samples(key).clip(0, highest(key)) for key in self.keys}
        return first | {
            'metrics': metrics,
            'intervals': {key: list(span) for key, x in possible.items() if (span := interval(x))},
            'controls': {name: self._means('controls', name) for name in first['controls']},
            'control_intervals': {},
            'notes': list(dict.fromkeys(note for run in self.runs for note in run.record['notes'])),
            'settings': settings,
        }

    def _means(self, *path: str) -> dict[str, float | None]:
        """Of one part of the records. Each fold counts alike, however many seeds it has."""

        def part(run: Run) -> Any:
            return reduce(getitem, path, run.record)

        def mean(key: str) -> float | None:
            folds = (
                np.array([[part(x).get(key)] for x in own], float) for own in self.folds.values()
            )
            return estimate(mean_of_defined([mean_of_defined(values) for values in folds]))

        return {key: mean(key) for key in part(self.runs[0])}


def highest(key: str) -> float:
    """The most that a score can be. Student's t knows no such limit."""
    return 10 if key.endswith('CIDEr') else 1


def load_groups(paths: Sequence[Path], names: Sequence[str] | None = None) -> list[Group]:
    """With `names`, runs of one name are a group. Without, each goes by its config or its path."""
    runs = list(map(_read_run, paths))
    if names is not None and len(names) != len(paths):
        raise UserError(f'--names has {len(names)} names for {len(paths)} runs. Give one each.')
    members = defaultdict(list)
    for index, run in enumerate(runs):
        members[names[index] if names else _experiment_of(run) or index].append(index)
    groups = list(members.values())
    if names is None:  # The same model tested twice is no second seed.
        groups = [
            x for own in groups for x in ([own] if _are_distinct(runs, own) else [[i] for i in own])
        ]
    labels = [names[own[0]] for own in groups] if names else _labels(paths, runs, groups)
    for label, own in zip(labels, groups):
        _check_group(label, runs, own)
    return [Group(label, [runs[index] for index in own]) for label, own in zip(labels, groups)]


def _experiment_of(run: Run) -> str | None:
    """Equal for runs that differ only in their training seed or fold."""
    if not run.about.get('training'):
        return None
    config = run.about['config']
    kept = {key: value for key, value in config.items() if key not in VARYING}
    for part, keys in BY_FOLD.items():
        kept[part] = {key: value for key, value in config[part].items() if key not in keys}
    facts = [run.about.get(key) for key in ('adaptation', 'true_boxes', 'taught_before')]
    starts = [bool(config.get(key)) for key in VARYING[-2:]]
    folds = str(run.about['fold']).partition('/')[2] or run.cases
    return json.dumps([kept, facts, starts, folds, list(run.cases)], sort_keys=True)


def _are_distinct(runs: Sequence[Run], own: Sequence[int]) -> bool:
    return len({runs[index].about.get('checkpoint', index) for index in own}) == len(own)


def _check_group(name: str, runs: Sequence[Run], own: Sequence[int]) -> None:
    if not _are_distinct(runs, own):
        raise UserError(f'Two runs called {name} are of one checkpoint. Give each its own name.')
    folds = Group(name, [runs[index] for index in own]).folds
    totals = {str(fold).partition('/')[2] for fold in folds}
    if len(totals) > 1 or any(
        run.cases != same[0].cases for same in folds.values() for run in same
    ):
        raise UserError(
            f'The runs called {name} were scored on different cases, and are not the folds of one '
            'cross-validation. Give them different names.'
        )


def _labels(
    paths: Sequence[Path], runs: Sequence[Run], groups: Sequence[Sequence[int]]
) -> list[str]:
    firsts = [own[0] for own in groups]
    places = [paths[i].parent if paths[i].name == 'metrics.json' else paths[i] for i in firsts]
    by_path = [x.stem if x.is_file() else x.resolve().name for x in places]
    by_config = [runs[index].about.get('name') or name for index, name in zip(firsts, by_path)]
    choices = (by_config, by_path, list(map(str, places)))
    return next((x for x in choices if len(set(x)) == len(x)), by_path)


def _read_run(given: Path) -> Run:
    if not (path := given if given.is_file() else given / 'metrics.json').is_file():
        raise UserError(f'{given} holds no metrics.json. Give the --work-dir of `mmfwsrg test`.')
    record = read_json(path)
    is_ours = isinstance(record, dict) and all(part in record for part in PARTS)
    if not is_ours or record.get('format') != FORMAT or not record['settings']:
        raise UserError(
            f'{path} is not in format {FORMAT} of `mmfwsrg test`. Test the run again, or give '
            '`score` its --data.'
        )
    return Run(record, _read_samples(samples_beside(path), record['metrics']))


def _read_samples(path: Path, metrics: dict[str, float | None]) -> Samples:
    """Empty unless the file was written with these very metrics."""
    try:
        with np.load(path) as file:
            samples = dict(file)
    except (FileNotFoundError, BadZipFile, EOFError, ValueError):
        return {}
    return samples if all(estimate(x) == metrics.get(key) for key, x in samples.items()) else {}
