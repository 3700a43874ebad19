"""Plain records. Those that hold tensors are in `tensors`, so that this imports without torch."""

from .cases import Box, Case, ClassSplit, Dataset, Disease, Frame, TrueBox
from .reports import CaseReport, Lesion, Sentence

__all__ = [
    'Box',
    'Case',
    'CaseReport',
    'ClassSplit',
    'Dataset',
    'Disease',
    'Frame',
    'Lesion',
    'Sentence',
    'TrueBox',
]
