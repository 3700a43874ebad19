"""Teaching on a frozen encoder's features, with no gradient step.

A cell is one place of the encoder's grid, and `side` is the number of cells along a frame's
longer side.
"""

from .features import FeatureCache
from .settings import Settings
from .teacher import ClosedFormTeacher

__all__ = ['ClosedFormTeacher', 'FeatureCache', 'Settings']
