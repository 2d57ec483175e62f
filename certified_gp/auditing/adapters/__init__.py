"""Readers of other libraries' models. Each imports its library only when given one of its objects."""
