"""The float64 rung: all candidates enclosed at once, under proved error bounds."""

from collections.abc import Sequence
from fractions import Fraction

from certified_gp.certify.acquisition import Acquisition
from certified_gp.certify.history import Row
from certified_gp.certify.prior import Prior
from certified_gp.model.arrays import Floats, Indices


class FloatScreen:
    """Every method but `condition` speaks of the rows of the last `condition`, which returned True."""

    @classmethod
    def build(cls, prior: Prior, expected_rows: int) -> "FloatScreen | None":
        """None if the rung does not apply to this prior or this machine. K is already proved PSD."""
        return None

    def condition(self, rows: Sequence[Row]) -> bool:
        """Move to `rows`, keeping the work for the common prefix. True if C is proved positive definite."""
        raise NotImplementedError

    def contenders(self, acquisition: Acquisition, floor: Fraction | None = None) -> Indices:
        """Ascending eligible candidates, among them all that score `floor` or more, or else all maximisers."""
        raise NotImplementedError

    def score_bounds(self, acquisition: Acquisition, indices: Indices) -> tuple[Floats, Floats]:
        """Finite bounds on the scores of `indices`, as sharp as is cheap for that many."""
        raise NotImplementedError

    def moment_bounds(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Finite low and high means, then low and high variances (added variance included), of all candidates."""
        raise NotImplementedError
