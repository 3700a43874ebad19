"""The registered dataset: a config's `data`, opened."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from mmfwsrg.errors import UserError
from mmfwsrg.io.folder import load_classes, load_dataset
from mmfwsrg.options import Count
from mmfwsrg.registry import DATASETS
from mmfwsrg.structures import ClassSplit, Dataset

from .protocol import Protocol, SplitLevel, make_protocol
from .roles import Fold


@DATASETS.register_module()
@dataclass
class CaseDataset:
    """A dataset folder. To read your own layout, subclass it and override `load`."""

    root: str
    classes: str | Mapping[str, Any] = 'classes.json'
    shots: Count = 5
    seed: Annotated[int, -math.inf] = 0
    level: SplitLevel = 'patient'
    fold: str | None = None

    def __post_init__(self) -> None:
        self.own_fold = parse_fold(self.fold) if self.fold else None
        self.dataset = self.load()
        self.split: ClassSplit = load_classes(self.dataset, self.classes)

    def load(self) -> Dataset:
        return load_dataset(Path(self.root))

    @property
    def metainfo(self) -> dict[str, Any]:
        classes = (*self.split.seen, *self.split.val, *self.split.novel)
        return {'diseases': self.dataset.diseases, 'classes': classes}

    def protocol(self, **options: Any) -> Protocol:
        options = {'level': self.level, 'fold': self.own_fold, **options}
        return make_protocol(self.dataset, self.split, self.shots, self.seed, **options)


def parse_fold(text: str) -> Fold:
    """Fold 0 is another name for the last, so that a loop may count from 0 or from 1."""
    found = re.fullmatch(r'(\d+)/(\d+)', text.strip())
    if not found or not int(found[1]) <= int(found[2]) >= 2:
        raise UserError(f'A fold is I/N, as in 1/5, with at least 2 folds, unlike {text!r}.')
    return Fold(int(found[1]) or int(found[2]), int(found[2]))
