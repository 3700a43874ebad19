"""`mmfwsrg demo`, and its synthetic data."""
