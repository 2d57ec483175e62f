"""The rules that choose the next candidate, and what a Python selector is shown."""

from certified_gp.search.problem.selectors import Approximate, Custom, Exact, Replay
from certified_gp.search.selectors import SelectorView

__all__ = ["Approximate", "Custom", "Exact", "Replay", "SelectorView"]
