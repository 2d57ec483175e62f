"""Exact numbers, kernels, problems and outcomes as plain data. No numerics happen here."""
