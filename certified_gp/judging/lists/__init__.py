"""The best score on a finite list of candidates, and how far a pick falls short of it."""
