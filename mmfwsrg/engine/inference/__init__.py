"""From cases to lesions and reports."""
