"""Rationals, balls and float64 with proved bounds. The only importers of FLINT."""
