"""Explainable few weak-shot medical report generation. Research software, not a medical device.

Shapes throughout use these axes: B cases, N frames of a case, F frames of a batch, R regions,
L lesions, G true boxes, A anchors, C classes, M memory tokens, T text tokens, V words, D width.
"""

__version__ = '0.3.0'
