"""Plain records. Those that hold tensors are in `tensors`, so that this imports without torch."""

from .cases import Box, Case, ClassSplit, Dataset, Disease, Frame, TrueBox
from .findings import Change, Finding, Size
from .reports import CaseReport, Lesion, Sentence

__all__ = [
    'Box',
    'Case',
    'CaseReport',
    'Change',
    'ClassSplit',
    'Dataset',
    'Disease',
    'Finding',
    'Frame',
    'Lesion',
    'Sentence',
    'Size',
    'TrueBox',
]
