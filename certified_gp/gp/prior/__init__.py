"""A GP's prior on a finite list of points, with exact means and kernel entries."""
