"""The Python interface."""

from .inferencer import ReportInferencer

__all__ = ['ReportInferencer']
