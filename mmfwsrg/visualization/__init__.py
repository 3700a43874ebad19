"""Overlays, plots and the HTML pages."""
