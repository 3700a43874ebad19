"""The HTTP side of the workbench, and its page."""
