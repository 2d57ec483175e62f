"""A posterior on a finite list of points: the proof that C_t is positive definite, and the climb."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from typing import TypeAlias

import numpy as np

from certified_gp.gp.definiteness.decision import prove_kernel
from certified_gp.gp.definiteness.wording import kernel_fault
from certified_gp.gp.prior.null_space import first_null_vector
from certified_gp.gp.prior.precision import FIRST_BITS, RATIONAL_BITS, doubling, precision_budget
from certified_gp.gp.prior.prior import Prior
from certified_gp.gp.rungs.ball import BallRung
from certified_gp.gp.rungs.base import FineRung, FloatRung, Rung
from certified_gp.gp.rungs.float64 import Float64Rung, SecondOrderRung, kernel_in_range
from certified_gp.gp.rungs.history import History, Row, common_prefix
from certified_gp.gp.rungs.memo import FactorMemo
from certified_gp.gp.rungs.pairs import PairsRung
from certified_gp.gp.rungs.rational import RationalRung
from certified_gp.gp.rungs.refined import RefinedRung
from certified_gp.numbers.arithmetic.balls import working_precision
from certified_gp.numbers.arithmetic.float_rounding import machine_is_sound
from certified_gp.numbers.arithmetic.rationals import fraction, whole
from certified_gp.numbers.exact.arrays import Indices
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.memory import require_memory
from certified_gp.records import Stop, Witness
from certified_gp.status import Backend, Reason

Datum: TypeAlias = tuple[int, Fraction, Fraction]
"""A point's index, the value observed there, and the noise variance of that observation."""
Pending: TypeAlias = Indices | Sequence[int]

# A rational problem this small is cheap to solve exactly, and its results then read as plain fractions.
_SMALL_POINTS, _SMALL_ROWS = 32, 10
# Balls cost a column of kernel values for each point and each new row. For fewer columns than this, they
# are cheaper than pairs of doubles.
_WORTH_PAIRS = 48
# From this many rows that a factor in balls still lacks, a few points are solved without it. That must be
# done again for each history, so after some histories the factor is made after all.
LONG_HISTORY = 100
_REFINED_HISTORIES = 8
# Up to this many bits, a batch of any size needs no factor either, if a history has twice this many rows.
_BATCH_BITS, _BATCH_COST = 256, 150


class Solver:
    """Conditions one prior, whose kernel is proved PSD, on data. Get one from `admit`.

    It remembers the latest rung of each kind, so that one more observation costs one more row.
    Only the first `size` points are asked about. Any others are there because they were observed.
    """

    def __init__(
        self, prior: Prior, backend: Backend, max_precision: int | None, expected_rows: int, size: int
    ) -> None:
        self.prior, self.backend, self.max_precision, self.size = prior, backend, max_precision, size
        self._expected_rows = expected_rows
        self._lowest_bits = min(FIRST_BITS, max_precision or FIRST_BITS)
        self._latest_fine: dict[int | None, BallRung | RationalRung] = {}
        # A caller that asks one model about many lists of points puts its own here.
        self.memo: FactorMemo | None = None
        self._refined_uses: Counter[int] = Counter()

    def posterior(self, data: Sequence[Datum] = ()) -> "Posterior | Stop":
        """The posterior for `data`, or the reason why C is not proved positive definite."""
        rows = [self.row(*datum) for datum in data]
        return _noiseless_repeat(rows) or self.prove(History.of(rows), len(rows))

    def row(self, index: int, y: Fraction, noise: Fraction) -> Row:
        mean = self.prior.mean(index)
        return Row(self.prior.site(index), y - mean if mean else y, noise)

    def prove(self, history: History, new_rows: int) -> "Posterior | Stop":
        posterior = Posterior(self, history, new_rows)
        if not history or posterior.cheapest_float_rung() is not None:
            return posterior
        for attempt, bits in enumerate(self.precisions(history)):
            if posterior.fine_rung(bits) is not None:
                self._lowest_bits = bits or self._lowest_bits
                return posterior
            if attempt == 0 and (singular := self._singular(history)):
                return singular
        return Stop(
            Reason.COVARIANCE_UNDECIDED,
            f"The covariance matrix C_{len(history)} was neither proved positive definite nor shown to be "
            f"singular within {self.budget(history):,} bits. Raise limits.max_precision, or give the model "
            "some noise.",
        )

    def budget(self, history: History) -> int:
        return max(precision_budget(self.prior, len(history.rows), self.max_precision), self._lowest_bits)

    def precisions(self, history: History, budget: int | None = None, start: int = 0) -> Iterator[int | None]:
        """The precisions of the fine rungs, in the order in which to try them. None stands for rationals."""
        if not self._prefers_rationals(history):
            ladder = doubling(budget or self.budget(history), self._lowest_bits)
            yield from (bits for bits in ladder if bits >= start)
        if self.prior.is_rational:
            yield None

    def uses_floats(self, history: History) -> bool:
        # Under a budget below the first ball rung, floats could decide what a run without them cannot.
        enough_bits = (self.max_precision or FIRST_BITS) >= FIRST_BITS
        wanted = self.backend is Backend.AUTO and enough_bits and not self._prefers_rationals(history)
        # The user's code can run, and change the rounding, between two questions to one posterior.
        return wanted and machine_is_sound() and self._latest_float is not None

    def float64_rung(self, rows: Sequence[Row]) -> Float64Rung | None:
        rung = self._latest_float and self._latest_float.after(rows, self.memo)
        self._latest_float = rung or self._latest_float
        return rung

    def pairs_rung(self, rows: Sequence[Row]) -> PairsRung | None:
        doubles = self._latest_float
        return PairsRung.of(self.prior, doubles.kernel, rows, self.memo) if doubles else None

    def fine_rung(self, rows: Sequence[Row], bits: int | None) -> FineRung | None:
        _require_room_for_balls(len(rows), bits or FIRST_BITS)
        if bits not in self._latest_fine:
            self._latest_fine[bits] = RationalRung(self.prior) if bits is None else BallRung(self.prior, bits)
        rung = self._latest_fine[bits].after(rows)
        self._latest_fine[bits] = rung or self._latest_fine[bits]
        return rung

    def refined_rung(self, posterior: "Posterior", bits: int, count: int) -> FineRung | None:
        """None unless `count` points are cheaper without a factor in balls."""
        rows, factored = posterior.history.rows, self._latest_fine.get(bits)
        lacking = len(rows) - (common_prefix(factored.rows, rows) if factored else 0)
        pays = lacking >= max(LONG_HISTORY, 2 * count) and self._refined_uses[bits] < _REFINED_HISTORIES
        if not pays or (floats := posterior.cheapest_float_rung()) is None:
            return None
        _require_room_for_balls(len(floats.rows), bits)
        self._refined_uses[bits] += 1
        return RefinedRung(floats, bits)

    @cached_property
    def _latest_float(self) -> Float64Rung | None:
        kernel = kernel_in_range(self.prior)
        return Float64Rung(self.prior, kernel, self._expected_rows) if kernel else None

    def _prefers_rationals(self, history: History) -> bool:
        small = self.prior.size <= _SMALL_POINTS and len(history.rows) <= _SMALL_ROWS
        return self.backend is Backend.EXACT or (
            self.backend is Backend.AUTO and self.prior.is_rational and small
        )

    def _singular(self, history: History) -> Stop | None:
        """A null vector of C can involve only noiseless observations (lemma P1)."""
        positions = [position for position, row in enumerate(history.observations) if row.noise == 0]
        sites = [history.observations[position].site for position in positions]
        if sites and (vector := first_null_vector(self.prior, sites)):
            support = sorted(vector)
            weights = whole([fraction(vector[member]) for member in support])
            return Stop(
                Reason.COVARIANCE_SINGULAR,
                f"C_{len(history)} is singular: without noise, the model already fixes observation "
                f"{positions[support[-1]]} of the trace, given the ones before it. Use a positive "
                "noise_variance or a kernel of higher rank.",
                Witness(tuple(positions[member] for member in support), tuple(map(Fraction, weights))),
            )
        return None


def admit(
    prior: Prior,
    backend: Backend = Backend.AUTO,
    max_precision: int | None = None,
    *,
    expected_rows: int = 0,
    size: int | None = None,
) -> Solver | Stop:
    """A solver for a prior with valid parameters, or the reason why its kernel is not proved PSD."""
    if backend is Backend.EXACT and not prior.is_rational:
        raise InputError(
            "the exact back end needs a kernel with rational values: matrix, constant, polynomial, "
            "tanimoto, or rational_quadratic with a whole alpha up to 64. Use the default back end"
        )
    return kernel_fault(prove_kernel(prior, backend, max_precision).whole) or Solver(
        prior, backend, max_precision, expected_rows, prior.size if size is None else size
    )


class Posterior:
    """A history whose C is proved positive definite, so that every variance is non-negative (lemma P1).

    Its points are those of `prior` with an index below `size`.
    """

    def __init__(self, solver: Solver, history: History, new_rows: int) -> None:
        self.solver, self.prior, self.size, self.history = solver, solver.prior, solver.size, history
        self.t, self._new_rows = len(history), new_rows
        self._fine: dict[int | None, FineRung | None] = {}
        self._refined: dict[int, FineRung | None] = {}

    def after(self, index: int, y: Fraction, noise: Fraction) -> "Posterior | Stop":
        """The posterior with one more observation. This one stays as it is."""
        row = self.solver.row(index, y, noise)
        if noise == 0 and (repeat := _noiseless_repeat([*self.history.observations, row])):
            return repeat
        return self.solver.prove(self.history.appended(row, self.prior.variance(index)), 1)

    @property
    def is_long(self) -> bool:
        """Whether a factor in balls would cost far more than one in pairs of doubles."""
        return len(self.history.rows) >= LONG_HISTORY

    @property
    def budget(self) -> int:
        """The most bits that may decide a claim."""
        return self.solver.budget(self.history)

    def climb(
        self,
        pending: Pending,
        in_floats: Callable[[FloatRung, Indices], Pending] | None = None,
        finely: Callable[[FineRung, list[int]], Pending] | None = None,
        *,
        budget: int | None = None,
        start: int = 0,
        always_pairs: bool = False,
        sites: int | None = None,
        in_batches: bool = False,
    ) -> tuple[Indices, Rung | None]:
        """Offer some points to each rung in turn, from the cheapest, until none of them is pending.

        `in_floats` and `finely` settle what they can on a rung of their kind, and return the rest. A kind
        with no function is left out. Balls go from `start` to `budget` bits. Pairs of doubles are used where
        they are cheaper than balls. The result is what is still pending, and the last rung that was used.
        If what is pending are not points, `sites` says how many points they involve. `in_batches` says
        that `finely` asks a rung about all of them in one call.
        """
        left, used = np.asarray(pending, dtype=np.intp), None
        rung: Rung | None
        if in_floats is not None and self.solver.uses_floats(self.history):
            for kind in ("_float64", "_second_order", "_pairs"):
                wanted = kind != "_pairs" or always_pairs or self._worth_pairs(len(left))
                if len(left) and wanted and (rung := getattr(self, kind)) is not None:
                    left, used = np.asarray(in_floats(rung, left), dtype=np.intp), rung
        if finely is not None:
            for bits in self.solver.precisions(self.history, budget, start):
                count = sites or len(left)
                if in_batches and (bits or 0) <= _BATCH_BITS:
                    count = min(count, _BATCH_COST)
                if len(left) and (rung := self._cheapest_fine_rung(bits, count)) is not None:
                    with working_precision(rung.precision):
                        left, used = np.asarray(finely(rung, left.tolist()), dtype=np.intp), rung
        return left, used

    def cheapest_float_rung(self) -> FloatRung | None:
        if not self.solver.uses_floats(self.history):
            return None
        return self._float64 or (self._pairs if self._worth_pairs(0) else None)

    @property
    def has_used_pairs(self) -> bool:
        return vars(self).get("_pairs") is not None

    def fine_rung(self, bits: int | None) -> FineRung | None:
        """Balls at this precision, or rationals for None, if they prove C positive definite."""
        if bits not in self._fine:
            self._fine[bits] = self.solver.fine_rung(self.history.rows, bits)
        return self._fine[bits]

    def float_rung_like(self, other: FloatRung) -> FloatRung:
        """This posterior's nearest match for another's rung. It must have a float rung."""
        kind = {Float64Rung.bits: "_float64", SecondOrderRung.bits: "_second_order"}.get(other.bits, "_pairs")
        rung: FloatRung | None = getattr(self, kind) or self.cheapest_float_rung()
        if rung is None:
            raise TypeError("the posterior has no float rung")
        return rung

    def fine_rung_like(self, other: FineRung) -> FineRung:
        """This posterior's cheapest rung that is at least as fine as another's."""
        bits = other.bits or RATIONAL_BITS
        for finer in self.solver.precisions(self.history, max(self.budget, bits), bits):
            if (rung := self._cheapest_fine_rung(finer, 1)) is not None:
                return rung
        raise TypeError("a posterior that is proved has a fine rung")

    def _cheapest_fine_rung(self, bits: int | None, count: int) -> FineRung | None:
        if bits is None or len(self.history.rows) < max(LONG_HISTORY, 2 * count) or self._fine.get(bits):
            return self.fine_rung(bits)
        self._refined[bits] = self._refined.get(bits) or self.solver.refined_rung(self, bits, count)
        return self._refined[bits] or self.fine_rung(bits)

    def _worth_pairs(self, count: int) -> bool:
        if not self._float64:
            # Where plain doubles fail, pairs are made for all points, and then serve every question.
            return self.size + max(self._new_rows, len(self.history.rows) // 2) >= _WORTH_PAIRS
        # In a long history, balls need no new row of a factor.
        return count + (self._new_rows if self._new_rows < LONG_HISTORY else 0) >= _WORTH_PAIRS

    @cached_property
    def _float64(self) -> Float64Rung | None:
        return self.solver.float64_rung(self.history.rows)

    @cached_property
    def _second_order(self) -> SecondOrderRung | None:
        return SecondOrderRung(self._float64) if self._float64 and self.t else None

    @cached_property
    def _pairs(self) -> PairsRung | None:
        return self.solver.pairs_rung(self.history.rows)

    @cached_property
    def noiseless(self) -> dict[int, Fraction]:
        """The residual at each site that was observed without noise."""
        return {row.site: row.residual for row in self.history.rows if row.noise == 0}

    def noiseless_points(self) -> list[int]:
        """All points of the prior that are one of those sites."""
        return [index for site in self.noiseless for index in self.prior.equal_sites(site)]

    def exact_moments(self, index: int, rung: FineRung | None = None) -> tuple[Fraction, Fraction] | None:
        """The mean and variance, where lemma P4 or the rung gives them exactly."""
        site = self.prior.site(index)
        if self.t == 0:
            shift, drop = Fraction(0), Fraction(0)
        elif site in self.noiseless:
            shift, drop = self.noiseless[site], self.prior.variance(index)
        elif rung is not None and (departure := rung.exact_departure(site)) is not None:
            shift, drop = departure
        else:
            return None
        return self.prior.mean(index) + shift, self.prior.total_variance(index) - drop


def _require_room_for_balls(rows: int, bits: int) -> None:
    """FLINT ends the process if it runs out of memory. Each fine rung holds two matrices, or as much."""
    # A ball takes 48 bytes, and a midpoint of more than 128 bits is stored beside it.
    needed = rows * rows * (96 + (bits > 128) * bits * 3 // 16)
    require_memory(
        needed, f"a posterior of {rows:,} sites at {bits:,} bits", "use fewer sites, digits or bits"
    )


def _noiseless_repeat(observations: Sequence[Row]) -> Stop | None:
    first_at: dict[int, int] = {}
    for position, row in enumerate(observations):
        if row.noise == 0 and first_at.setdefault(row.site, position) != position:
            return Stop(
                Reason.COVARIANCE_SINGULAR,
                f"C_{len(observations)} is singular: observations {first_at[row.site]} and {position} of the "
                "trace are at one site and have no noise. Use a positive noise_variance, or the "
                "no_repeats option.",
                Witness((first_at[row.site], position), (Fraction(1), Fraction(-1))),
            )
    return None
