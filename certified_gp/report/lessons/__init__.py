"""Lessons on the statuses: tiny problems that the real loop solves, told line by line."""
