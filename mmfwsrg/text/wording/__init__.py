"""Finds a site's phrases and habits in its reports, and words findings with them."""
