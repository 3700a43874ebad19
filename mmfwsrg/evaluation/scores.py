"""The result of scoring, and its two files."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mmfwsrg.files import atomic_write

from .bootstrap import Samples, estimate, interval

FORMAT = 1
SAMPLES_FILE = 'resamples.npz'


@dataclass
class Scores:
    samples: Samples = field(default_factory=dict)
    counts: dict[str, float | None] = field(default_factory=dict)
    controls: dict[str, Samples] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    settings: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For each setting, its patients and draws, and a digest that tells whether runs compare."""
    per_class: dict[str, dict[str, Any]] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        """The content of metrics.json."""
        return {
            'format': FORMAT,
            'metrics': _estimates(self.samples) | self.counts,
            'intervals': _intervals(self.samples),
            'controls': {name: _estimates(x) for name, x in self.controls.items()},
            'control_intervals': {name: _intervals(x) for name, x in self.controls.items()},
            'notes': list(dict.fromkeys(self.notes)),
            'settings': self.settings,
            'per_class': self.per_class,
        }

    def save_samples(self, path: Path) -> None:
        """Writes each score's value in each resample, which `compare` needs for paired tests."""
        with atomic_write(path) as file:
            np.savez_compressed(file, **self.samples)  # type: ignore[arg-type]


def _estimates(samples: Samples) -> dict[str, float | None]:
    return {key: estimate(values) for key, values in samples.items()}


def _intervals(samples: Samples) -> dict[str, list[float]]:
    return {key: list(span) for key, values in samples.items() if (span := interval(values))}


def samples_beside(path: Path) -> Path:
    return path.with_name(
        SAMPLES_FILE if path.name == 'metrics.json' else f'{path.stem}.{SAMPLES_FILE}'
    )
