"""A Gaussian process, its posterior, and the climb through the rungs."""
