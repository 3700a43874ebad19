"""Importing this registers every part, MMDetection's included."""

import mmfwsrg.compat.imports  # noqa: F401

from . import backbones, detector, encoders, heads, lesion_tokens, plain, writer
from .diseases import Diseases
from .extractor import Extractor
from .generator import ReportGenerator

__all__ = [
    'Diseases',
    'Extractor',
    'ReportGenerator',
    'backbones',
    'detector',
    'encoders',
    'heads',
    'lesion_tokens',
    'plain',
    'writer',
]
