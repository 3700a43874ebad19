"""The dataset folder, its images, the protocol, and batches."""
