"""Metrics, statistics and tables. Nothing here sees a model."""
