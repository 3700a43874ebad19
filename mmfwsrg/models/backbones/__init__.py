"""Networks from pixels to feature maps."""

from . import hub, resnet

__all__ = ['hub', 'resnet']
