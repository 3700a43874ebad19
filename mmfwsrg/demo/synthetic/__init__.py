"""Synthetic fluorescein angiograms with templated reports, drawn from a seed."""

from .folder import write_angiograms
from .places import score_places

__all__ = ['score_places', 'write_angiograms']
