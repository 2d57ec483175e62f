"""The Python entry points, which join the algorithm to files and reports."""
