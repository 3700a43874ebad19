"""Adding diseases to a trained model: by the paper's steps, or in closed form."""

from .assessment import Assessment
from .base import Teacher
from .closed_form import ClosedFormTeacher
from .imprinting import ImprintingTeacher
from .support import Support

__all__ = ['Assessment', 'ClosedFormTeacher', 'ImprintingTeacher', 'Support', 'Teacher']
