"""Importing this registers every part, MMDetection's included."""

import mmfwsrg.compat.imports  # noqa: F401

from . import backbones, case_encoders, detector, heads, losses, no_detector, writer
from .diseases import Diseases
from .extractor import Extractor
from .generator import ReportGenerator

__all__ = [
    'Diseases',
    'Extractor',
    'ReportGenerator',
    'backbones',
    'case_encoders',
    'detector',
    'heads',
    'losses',
    'no_detector',
    'writer',
]
