"""Whether a matrix, or a kernel on a list of points, is positive semidefinite."""
