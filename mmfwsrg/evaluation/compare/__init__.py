"""What `compare` makes of several tested runs."""
