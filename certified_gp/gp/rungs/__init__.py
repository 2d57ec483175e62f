"""The arithmetics that enclose a posterior's moments, from the cheapest to the most expensive."""
