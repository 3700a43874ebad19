"""Faster R-CNN from MMDetection's parts, with every stage run on one padded batch."""

from . import bbox_head, roi_heads, rpn
from .detector import LesionDetector

__all__ = ['LesionDetector', 'bbox_head', 'roi_heads', 'rpn']
