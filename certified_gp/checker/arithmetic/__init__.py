"""Intervals, the functions that are enclosed in them, exact formulas, and doubles that are bounds."""
