"""The precisions of the ladder. They depend on the problem alone, never on a clock."""

from collections.abc import Iterator
from typing import Any

from certified_gp.gp.prior.prior import Prior
from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.errors import LimitError
from certified_gp.numbers.exact.scalars import whole_number

FIRST_BITS = 128
# Past this, exact elimination is the better way to finish a rational problem.
RATIONAL_BITS = 512
_BESSEL_BITS = 2048


def checked_precision(given: Any) -> int | None:
    """A user's budget in bits, if one is given."""
    bits = None if given is None else whole_number(given)
    if bits is not None and not limits.MIN_PRECISION <= bits <= limits.PRECISION:
        raise LimitError(f"max_precision must be from {limits.MIN_PRECISION} to {limits.PRECISION:,} bits")
    return bits


def precision_budget(prior: Prior, rows: int, max_precision: int | None) -> int:
    """The user's budget, or one under which the last rung takes seconds rather than hours."""
    if prior.is_rational:
        return min(max_precision or RATIONAL_BITS, RATIONAL_BITS)
    if max_precision is not None:
        return max_precision
    bits = 65_536 if rows <= 32 else 16_384 if rows <= 64 else 8192 if rows <= 128 else 4096
    return min(bits, _BESSEL_BITS) if prior.kernel.needs_bessel else bits


def doubling(budget: int, start: int = FIRST_BITS) -> Iterator[int]:
    """start, 2·start, ... and last of all `budget`."""
    while start < budget:
        yield start
        start *= 2
    yield budget
