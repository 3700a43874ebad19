"""The protocol, batches, augmentation and the synthetic data."""
