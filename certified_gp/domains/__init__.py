"""The points that may be picked: a list of candidates, or a box."""
