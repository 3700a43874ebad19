"""From the evidence of a case to the tokens that a report head attends to."""

from . import lesion_tokens, pooling

__all__ = ['lesion_tokens', 'pooling']
