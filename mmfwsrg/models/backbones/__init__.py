"""Networks from pixels to feature maps."""

from . import resnet

__all__ = ['resnet']
