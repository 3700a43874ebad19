"""The Python interface."""

from .inferencer import ReportInferencer
from .reading import read_report

__all__ = ['ReportInferencer', 'read_report']
