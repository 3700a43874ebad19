"""The plus model's writer: it says only what was measured, or what a validated predictor says."""

from .confirmation import Confirmation
from .familiarity import Familiarity
from .writer import PhraseWriter

__all__ = ['Confirmation', 'Familiarity', 'PhraseWriter']
