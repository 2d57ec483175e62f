"""Judging the steps of floating-point runs against the models that their libraries meant."""
