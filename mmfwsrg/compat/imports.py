"""Importing this imports MMDetection's models, without slow libraries that none of ours use."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

PLOTTING = 'mmdet.utils.mot_error_visualize'
"""It imports matplotlib, to draw the errors of trackers."""


def import_mmdet_models() -> None:
    if PLOTTING not in sys.modules:
        sys.modules[PLOTTING] = ModuleType(PLOTTING)
        vars(sys.modules[PLOTTING])['imshow_mot_errors'] = _imshow_mot_errors
    # They try it for language-guided detectors, and for a second Adafactor beside torch's.
    with _hidden('transformers'):
        import_module('mmdet.models')


def _imshow_mot_errors(*args: Any, **options: Any) -> Any:
    if sys.modules[PLOTTING].imshow_mot_errors is _imshow_mot_errors:
        del sys.modules[PLOTTING]
    return import_module(PLOTTING).imshow_mot_errors(*args, **options)


@contextmanager
def _hidden(name: str) -> Iterator[None]:
    if name in sys.modules:
        yield
        return
    sys.modules[name] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        del sys.modules[name]


import_mmdet_models()
