"""The ladder of arithmetics, and the proof that C_t is positive definite."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from typing import TypeAlias

from certified_gp.arithmetic.float_rounding import machine_is_sound
from certified_gp.arithmetic.rationals import fraction, whole
from certified_gp.exact.errors import InputError
from certified_gp.outcomes.records import Stop, Witness
from certified_gp.outcomes.status import Backend, Reason
from certified_gp.prior.null_space import formal_null_vectors
from certified_gp.prior.precision import FIRST_BITS, doubling, precision_budget
from certified_gp.prior.prior import Prior
from certified_gp.rungs.ball import BallLevel
from certified_gp.rungs.float64 import FloatScreen
from certified_gp.rungs.history import History, Row
from certified_gp.rungs.pairs import PairedScreen
from certified_gp.rungs.rational import ExactLevel

Level: TypeAlias = BallLevel | ExactLevel
Screen: TypeAlias = FloatScreen | PairedScreen
Datum: TypeAlias = tuple[int, Fraction, Fraction]
"""A candidate's index, the value observed there, and the noise variance of that observation."""

# A rational problem this small is cheap to solve exactly, and its results then read as plain fractions.
_SMALL_CANDIDATES, _SMALL_ROWS = 32, 10
# For fewer candidates than this, balls are cheaper than pairs of doubles.
WORTH_PAIRS = 48


class Solver:
    """Owns the rungs, whose work is shared by the posteriors of one prior. K must be proved PSD."""

    def __init__(
        self,
        prior: Prior,
        backend: Backend = Backend.AUTO,
        max_precision: int | None = None,
        expected_rows: int = 0,
    ) -> None:
        if backend is Backend.EXACT and not prior.is_rational:
            raise InputError(
                "the exact back end needs a kernel with rational values: matrix, constant, polynomial, "
                "tanimoto, or rational_quadratic with a whole alpha up to 64. Use the default back end"
            )
        self.prior, self.backend, self.max_precision = prior, backend, max_precision
        self._expected_rows = expected_rows
        self._lowest_bits = min(FIRST_BITS, max_precision or FIRST_BITS)
        self._levels: dict[int | None, Level] = {}
        self._screens: list[FloatScreen | None] = []
        self._screened: tuple[Sequence[Row], bool] | None = None
        self._paired: tuple[Sequence[Row], PairedScreen | None] | None = None

    def posterior(self, data: Sequence[Datum] = ()) -> "Posterior | Stop":
        """The posterior for `data`, or the reason why C is not proved positive definite."""
        rows = [self.row(*datum) for datum in data]
        return _noiseless_repeat(rows) or self.prove(History.of(rows))

    def row(self, index: int, y: Fraction, noise: Fraction) -> Row:
        return Row(self.prior.site(index), y - self.prior.mean(index), noise)

    def prove(self, history: History) -> "Posterior | Stop":
        posterior = Posterior(self, history)
        if not history or posterior.screen() is not None:
            return posterior
        searched = False
        for bits in self.ladder(history):
            if self.level(history, bits) is not None:
                self._lowest_bits = bits or self._lowest_bits
                return posterior
            if not searched and (singular := self._singular(history)):
                return singular
            searched = True
        return Stop(
            Reason.COVARIANCE_UNDECIDED,
            f"C_{len(history)} was neither proved positive definite nor shown singular within "
            f"{self.budget(history):,} bits. Raise limits.max_precision, or give the model some noise.",
        )

    def budget(self, history: History) -> int:
        return max(precision_budget(self.prior, len(history.rows), self.max_precision), self._lowest_bits)

    def prefers_exact(self, history: History) -> bool:
        small = self.prior.size <= _SMALL_CANDIDATES and len(history.rows) <= _SMALL_ROWS
        return self.backend is Backend.EXACT or (
            self.backend is Backend.AUTO and self.prior.is_rational and small
        )

    def ladder(self, history: History, budget: int | None = None, start: int = 0) -> Iterator[int | None]:
        """The precisions to try in turn. None stands for exact rationals."""
        if not self.prefers_exact(history):
            rungs = doubling(budget or self.budget(history), self._lowest_bits)
            yield from (bits for bits in rungs if bits >= start)
        if self.prior.is_rational:
            yield None

    def level(self, history: History, bits: int | None) -> Level | None:
        """One rung, moved to `history`, if it proves C positive definite."""
        # Taken out while it changes, so that an interrupt cannot leave a half-updated rung behind.
        level = self._levels.pop(bits, None)
        if level is None:
            level = ExactLevel(self.prior) if bits is None else BallLevel(self.prior, bits)
        definite = level.condition(history.rows)
        self._levels[bits] = level
        return level if definite else None

    def _uses_floats(self, history: History) -> bool:
        # Under a budget below the first ball rung, floats could decide what the rung-off run cannot.
        too_few_bits = (self.max_precision or FIRST_BITS) < FIRST_BITS
        wanted = self.backend is Backend.AUTO and not too_few_bits and not self.prefers_exact(history)
        # The user's code can run, and change the rounding, between two questions to one posterior.
        return wanted and machine_is_sound()

    def paired(self, history: History) -> PairedScreen | None:
        """The float64 rung in pairs of doubles, if it applies and proves C positive definite."""
        if not self._uses_floats(history):
            return None
        if self._paired is None or self._paired[0] is not history.rows:
            screen = PairedScreen.build(self.prior)
            self._paired = (history.rows, screen if screen and screen.condition(history.rows) else None)
        return self._paired[1]

    def screen(self, history: History) -> Screen | None:
        """The float64 rung, moved to `history`, if it applies and proves C positive definite."""
        if not self._uses_floats(history):
            return None
        if not self._screens:
            self._screens.append(FloatScreen.build(self.prior, max(self._expected_rows, len(history.rows))))
        if self._screened is None or self._screened[0] is not history.rows:
            screen, self._screened = self._screens.pop(), None
            definite = screen is not None and screen.condition(history.rows)
            self._screens.append(screen)
            self._screened = (history.rows, definite)
        if self._screened[1]:
            return self._screens[0]
        return self.paired(history) if self._screens[0] and self.prior.size >= WORTH_PAIRS else None

    def _singular(self, history: History) -> Stop | None:
        """A null vector of C can involve only noiseless observations (lemma P1)."""
        positions = [position for position, row in enumerate(history.observations) if row.noise == 0]
        sites = [history.observations[position].site for position in positions]
        for vector in formal_null_vectors(self.prior, sites) if sites else ():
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


class Posterior:
    """A history whose C is proved positive definite, so that every variance is non-negative (lemma P1)."""

    def __init__(self, solver: Solver, history: History) -> None:
        self.solver, self.prior, self.history = solver, solver.prior, history
        self.t = len(history)

    def after(self, index: int, y: Fraction, noise: Fraction) -> "Posterior | Stop":
        row = self.solver.row(index, y, noise)
        if noise == 0 and (repeat := _noiseless_repeat([*self.history.observations, row])):
            return repeat
        return self.solver.prove(self.history.appended(row, self.prior.variance(index)))

    def screen(self) -> Screen | None:
        return self.solver.screen(self.history)

    def sharper_screen(self, count: int) -> PairedScreen | None:
        """Pairs of doubles, for `count` candidates that plain ones left open, if that is worth a try."""
        worthwhile = count >= WORTH_PAIRS and isinstance(self.screen(), FloatScreen)
        return self.solver.paired(self.history) if worthwhile else None

    def levels(self, budget: int | None = None, start: int = 0) -> Iterator[Level]:
        """The rungs above float64 that can be used here, cheapest first."""
        for bits in self.solver.ladder(self.history, budget, start):
            if (level := self.solver.level(self.history, bits)) is not None:
                yield level

    @cached_property
    def noiseless(self) -> dict[int, Fraction]:
        """The residual at each site that was observed without noise."""
        return {row.site: row.residual for row in self.history.rows if row.noise == 0}

    def exact_moments(self, index: int, level: Level | None = None) -> tuple[Fraction, Fraction] | None:
        """The mean and variance, where lemma P4 or an exact level gives them."""
        site = self.prior.site(index)
        if self.t == 0:
            shift, drop = Fraction(0), Fraction(0)
        elif site in self.noiseless:
            shift, drop = self.noiseless[site], self.prior.variance(index)
        elif isinstance(level, ExactLevel):
            shift, drop = level.departure(site)
        else:
            return None
        return self.prior.mean(index) + shift, self.prior.total_variance(index) - drop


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
