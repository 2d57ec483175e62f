"""Exact numbers, arrays of them and enclosures, with the errors and limits for input."""
