"""The log marginal likelihood, −½ rᵀC⁻¹r − ½ log det C − (t/2) log 2π, of all t observations."""

from collections.abc import Callable, Iterable
from fractions import Fraction

from certified_gp.gp.digits import climb_for_digits, with_digits
from certified_gp.gp.posterior import Pending, Posterior
from certified_gp.gp.prior.precision import FIRST_BITS
from certified_gp.gp.rungs.base import Rung
from certified_gp.gp.rungs.history import Row, merged_pair
from certified_gp.numbers.arithmetic.balls import arb, ball, enclosure, working_precision
from certified_gp.numbers.exact.enclosure import Enclosure


def log_likelihood(posterior: Posterior, digits: int | None = 15) -> Enclosure:
    """It is at most 10^-digits of its value wide or, if it contains 0, at most 10^-2·digits."""

    def value(rung: Rung) -> arb:
        # The rung has merged some repeats, and their part of the likelihood must be added back (lemma Z1).
        repeats = _repeat_terms(posterior.history.observations) - _repeat_terms(rung.rows)
        total = rung.data_fit() + rung.log_determinant() + repeats + posterior.t * (2 * arb.pi()).log()
        return -total / 2

    return _enclosed(posterior, value, digits)


def data_fit(posterior: Posterior, digits: int | None = None) -> Enclosure:
    """rᵀC⁻¹r with all repeats merged. It bounds the squared norm of μ − m in the kernel's Hilbert space."""
    return _enclosed(posterior, lambda rung: rung.data_fit() - _repeat_terms(rung.rows, False), digits)


def _enclosed(posterior: Posterior, value: Callable[[Rung], arb], digits: int | None) -> Enclosure:
    found = [Enclosure.point(Fraction(0))]

    def settle(rung: Rung, pending: Pending) -> Pending:
        # Rationals have no precision of their own, so more bits are all that they can need.
        bits = max(rung.bits or 8 * int(digits or 0), FIRST_BITS)
        while True:
            with working_precision(bits):
                sharp = with_digits(enclosure(value(rung)), digits, Fraction(1))
            if sharp is not None or rung.bits is not None:
                break
            bits *= 2
        found[:] = [] if sharp is None else [sharp]
        return () if found else pending

    if posterior.t:
        climb_for_digits(posterior, [0], settle, settle, digits)
    return found[0]


def _repeat_terms(rows: Iterable[Row], with_logarithms: bool = True) -> arb:
    """What merging the repeats among `rows` takes from rᵀC⁻¹r, and from log det C."""
    total = arb(0)
    merged: dict[int, Row] = {}
    for row in rows:
        if (earlier := merged.get(row.site)) is not None:
            noise = earlier.noise + row.noise
            total += ball((earlier.residual - row.residual) ** 2 / noise)
            total += ball(noise).log() if with_logarithms else 0
            row = merged_pair(earlier, row)
        merged[row.site] = row
    return total
