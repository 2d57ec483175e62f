"""Exact numbers, through which all input enters, and the arithmetics that round with proved bounds."""
