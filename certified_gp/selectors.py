"""The rules that choose the next candidate, and what a Python selector is shown.

The default is `Exact()`, and a plain function stands for `Custom`. The δ of a replayed or custom pick is
within 0.1% of its true shortfall, or within 10⁻¹² prior standard deviations. For EI and PI, the `scores` of
a `SelectorView` are logarithms.
"""

from certified_gp.search.problem.selectors import Approximate, Custom, Exact, Replay
from certified_gp.search.selectors import SelectorView

__all__ = ["Approximate", "Custom", "Exact", "Replay", "SelectorView"]
