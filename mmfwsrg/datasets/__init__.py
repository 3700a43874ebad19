"""The registered dataset, the protocol, batches and augmentation."""
