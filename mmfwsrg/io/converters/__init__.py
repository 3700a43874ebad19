"""Other layouts to the dataset folder. No converter changes its source."""
