"""The paper's way of teaching: the steps that a config's `adaptation` lists."""

from .calibrate import Calibrate
from .fine_tune import FineTune
from .fit_rows import FitNewRows
from .imprint import Imprint
from .lesson import Lesson
from .teacher import ImprintingTeacher

__all__ = ['Calibrate', 'FineTune', 'FitNewRows', 'Imprint', 'ImprintingTeacher', 'Lesson']
