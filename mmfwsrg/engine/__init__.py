"""Training, adaptation, testing and checkpoints."""
