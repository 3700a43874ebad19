"""Reports in the formats that other programs open."""
