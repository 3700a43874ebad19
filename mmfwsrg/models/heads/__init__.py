"""Report heads, the third seam: from memory to text."""

from .base import ReportHead
from .pointing import PointingReportHead
from .r2gen import R2GenReportHead
from .top_down import TopDownReportHead
from .transformer import TransformerReportHead

__all__ = [
    'PointingReportHead',
    'R2GenReportHead',
    'ReportHead',
    'TopDownReportHead',
    'TransformerReportHead',
]
