"""Scores a checkpoint on the cases that it has not met."""
