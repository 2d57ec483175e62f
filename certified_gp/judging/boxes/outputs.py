"""One output of a model on a box: its moments at any points, and what bounds it between them."""

import math
from fractions import Fraction
from functools import cached_property

import numpy as np

from certified_gp.acquisitions.score import Marginal
from certified_gp.domains.box import Box
from certified_gp.gp.likelihood import data_fit
from certified_gp.gp.model import required
from certified_gp.gp.posterior import Posterior
from certified_gp.gp.rungs.base import Bounds, FineRung, Moments
from certified_gp.gp.rungs.float64 import Float64Rung
from certified_gp.judging.boxes.interpolation import Features
from certified_gp.judging.model import Output
from certified_gp.numbers.arithmetic.balls import ball, enclosure, working_precision
from certified_gp.numbers.arithmetic.float_linear import linear_bounds
from certified_gp.numbers.arithmetic.float_rounding import SLACK, above, below, outward
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.errors import LimitError
from certified_gp.numbers.exact.scalars import finite, nearest_float

_LARGEST = 10**80  # of a variance; its root bounds every mean and coefficient
_UNKNOWN = np.array([[-math.inf], [math.inf], [0], [math.inf]])
TOO_LARGE = "the model's scale is past the limit of 1e40 for a box; divide y by its spread"


class BoxOutput:
    """The box and all points are as this output's kernel reads them.

    What is known of a point is a column of `rows` doubles. The first four are `Bounds` on the moments, with
    the prior mean taken off and the added variance included. Then come the two ends of `slopes` · x, if there
    are slopes.
    """

    def __init__(self, output: Output, box: Box, has_anchors: bool = False) -> None:
        output.require_columns(box.dimension)
        self.output, self.conditioned, self.box, self._has_anchors = output, output.level, box, has_anchors
        self.added, self.origin = finite(output.added.at()), finite(output.mean.at())
        self.observed = (
            required(self.conditioned.observed) if len(output.x) and not self.added else self.on([box.low])
        )
        self.slopes = [] if output.slopes is None else list(map(finite, output.slopes.values()))
        fixed = {column: low for column, low in enumerate(box.low) if low == box.high[column]}
        self.features = Features(output.kernel, box.dimension, fixed)
        self.is_psd = output.kernel.is_psd_by_theorem(box.dimension)
        # No kernel's k(x, x) falls as a coordinate moves away from 0.
        self.variance = self.features.variance_at(
            [max(-a, b) for a, b in zip(box.low, box.high, strict=True)]
        )
        self.deviation, self.fit = root(self.variance), data_fit(self.observed, 2).high
        if max(self.variance + self.added, self.fit) > _LARGEST:
            raise LimitError(TOO_LARGE)
        self.sites = len(self.observed.history.rows)
        self.point_cost = (10 + self.sites * math.sqrt(output.kernel.size) * (1 + self.sites / 500)) / 60
        self.rows = 4 + 2 * (output.slopes is not None)

    def on(self, points: object) -> Posterior:
        return required(self.conditioned.on(points, added=self.output.added))

    def begin(self, points: ExactArray, ends: Floats) -> bool:
        """Fill in the columns of some points. It returns whether plain doubles bound their moments."""
        if self.output.slopes is not None:
            ends[4:6] = linear_bounds(self.slopes, Fraction(0), points.nearest)
        cheapest = self.observed.cheapest_float_rung()
        found = cheapest.elsewhere(points) if isinstance(cheapest, Float64Rung) and self.is_psd else None
        ends[:4] = _UNKNOWN if found is None else ends_of(found)
        return found is not None

    def fine_ends(self, posterior: Posterior, rung: FineRung, index: int) -> list[float]:
        if (known := posterior.exact_moments(index, rung)) is not None:
            shift, variance = Enclosure.point(known[0] - self.origin), Enclosure.point(known[1])
        else:
            moved, drop = rung.departure(rung.prior.site(index), keep=False)
            shift, variance = enclosure(moved), enclosure(ball(rung.prior.total_variance(index)) - drop)
        return [below(shift.low), above(shift.high), max(below(variance.low), 0), above(variance.high)]

    def marginal(self, ends: Floats) -> Marginal:
        low, high, *variances = ends[:4]
        if self.output.slopes is not None:
            with np.errstate(all="ignore"):
                low, high = outward(low + ends[4], -1), outward(high + ends[5], 1)
        return Marginal(Bounds(low, high, *variances), self.origin)

    @np.errstate(all="ignore")
    def trend(self, ends: Floats, penalty: Floats | None) -> tuple[Floats, Floats] | None:
        """That of `Vertices`, from the prior's slopes and lower bounds on a penalty (lemma X13)."""
        if penalty is None:
            return (ends[4], ends[5]) if self.slopes else None
        if not self.slopes:
            return penalty, -penalty
        return outward(ends[4] + penalty, -1), outward(ends[5] - penalty, 1)

    def near_prior(self, shift: Floats | None = None) -> Marginal:
        """Any point whose mean is within `shift` of the prior's, or else any point at all (lemma X8)."""
        shift = np.array([above(self.deviation.high * Fraction(self.norm))]) if shift is None else shift
        most = np.full(len(shift), above(self.variance + self.added))
        low, high = -shift, shift
        if self.slopes:
            ends = [(a * x, a * y) for a, x, y in zip(self.slopes, self.box.low, self.box.high, strict=True)]
            low = outward(low + below(sum(map(min, ends), Fraction(0))), -1)
            high = outward(high + above(sum(map(max, ends), Fraction(0))), 1)
        return Marginal(Bounds(low, high, np.zeros(len(shift)), most), self.origin)

    @cached_property
    def inverse_size(self) -> float | None:
        """A bound on Λ of lemma X8, if there are data and doubles can factor their covariance."""
        rung = self.observed.cheapest_float_rung()
        if not isinstance(rung, Float64Rung) or not rung.rows:
            return None
        with np.errstate(under="ignore"):
            squares = float(np.square(rung.factor.inverse).sum())
        return math.sqrt(len(rung.rows) * squares / (1 - rung.factor.defect)) * SLACK

    @property
    def is_rough(self) -> bool:
        """Whether to use lemma X10, which says nothing of anchors."""
        is_rough = self.features.is_rough and not self._has_anchors
        return is_rough and self.variance > 0 and self.inverse_size is not None

    @cached_property
    def norm(self) -> float:
        """A bound on the norm of μ − m in the kernel's Hilbert space (lemma X5). X10 needs √F."""
        rows, rung = self.observed.history.rows, self.observed.cheapest_float_rung()
        noisy = [row for row in rows if row.noise > 2.0**-300]
        unexplained = 0.0
        if rung is not None and noisy and not self.is_rough:
            shifts = rung.centred(np.array([row.site for row in noisy]))
            residuals = np.array([nearest_float(row.residual) for row in noisy])
            over, under = outward(residuals, -1) - shifts.mean(1), shifts.mean(-1) - outward(residuals, 1)
            misfit = np.maximum(np.maximum(over, under), 0)
            with np.errstate(under="ignore"):
                unexplained = float((misfit * misfit / [nearest_float(row.noise) for row in noisy]).sum())
        return math.sqrt(above(self.fit) * SLACK - unexplained / SLACK + 2.0**-600) * SLACK if self.fit else 0


def ends_of(moments: Moments) -> Bounds:
    return Bounds(moments.mean(-1), moments.mean(1), moments.variance(-1), moments.variance(1))


def root(variance: Fraction) -> Enclosure:
    with working_precision(64):
        return enclosure(ball(max(variance, Fraction(0))).sqrt())
