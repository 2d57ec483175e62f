"""Findings: a cause and a remedy, each given only where there is evidence for it."""
