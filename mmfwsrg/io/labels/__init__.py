"""Readers of annotation formats. None of them opens the annotated images."""
