"""The Python interface."""

from .experiments import test, train
from .inferencer import ReportInferencer
from .reading import read_report

__all__ = ['ReportInferencer', 'read_report', 'test', 'train']
