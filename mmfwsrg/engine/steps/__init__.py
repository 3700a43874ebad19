"""The steps that a config's `adaptation` lists. New classifier rows start out random."""

from .calibrate import Calibrate
from .fine_tune import FineTune
from .fit_rows import FitNewRows
from .imprint import Imprint

__all__ = ['Calibrate', 'FineTune', 'FitNewRows', 'Imprint']
