"""The parts of MMEngine's runner: its model, loops, hooks and optimisers."""

from . import checkpoint_hook, loops, optimization

__all__ = ['checkpoint_hook', 'loops', 'optimization']
