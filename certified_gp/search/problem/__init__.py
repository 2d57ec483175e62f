"""A search problem and its outcome, as plain data."""
