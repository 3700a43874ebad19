"""The workbench of `mmfwsrg serve`: draw, teach, correct and export, in a browser."""
