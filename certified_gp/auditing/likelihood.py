"""The audit of a library's log marginal likelihood (proofs/audit.md, lemma U8)."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from certified_gp.auditing.digits import THRESHOLD, proved_digits
from certified_gp.auditing.snapshot import Likelihood, Surrogate
from certified_gp.auditing.verdicts import Accuracy
from certified_gp.gp.likelihood import log_likelihood
from certified_gp.gp.posterior import Posterior
from certified_gp.numbers.arithmetic.balls import arb, ball, enclosure, hull, working_precision
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.scalars import finite

_DIGITS = (9, 18, 36)
_SEVEN_DIGITS, _SPREAD = Fraction(95, 10**9), 5


class LikelihoodAudit(NamedTuple):
    """`total` encloses the true value. `error` is a lower bound on how far the library's is from it."""

    total: Enclosure | None = None
    digits: float | None = None
    accuracy: Accuracy = Accuracy.NOT_MEASURED
    error: Fraction = Fraction(0)


def audit_likelihood(
    given: Likelihood, models: Sequence[Surrogate], posteriors: Sequence[Posterior]
) -> LikelihoodAudit:
    """The total is of the observations in the library's own units, without its priors or its divisor."""
    parts = list(zip(models, posteriors, strict=True))[: None if given.all_outputs else 1]
    count = sum(len(model.y) for model, _ in parts)
    floor = Fraction(max(count, 1))
    for digits in _DIGITS:
        found = [log_likelihood(posterior, digits) for _, posterior in parts]
        with working_precision(256):
            value = sum((hull(ball(part.low), ball(part.high)) for part in found), arb(0))
            # The posteriors are in the user's units, where each y has a density smaller by the scale.
            value += sum((len(model.y) * ball(finite(model.scale)).log() for model, _ in parts), arb(0))
            total = enclosure(value)
            if not math.isfinite(given.value):
                return LikelihoodAudit(total, None, Accuracy.UNUSABLE)
            gap = value - ball(Fraction(given.value) * given.divisor - Fraction(given.added))
            error = enclosure(gap if given.with_constant else gap + count * (2 * arb.pi()).log() / 2)
        least, size = _least_size(error), _least_size(total)
        sharp = error.magnitude <= max(_SEVEN_DIGITS * max(size, Fraction(1)), _SPREAD * least)
        accurate = error.magnitude <= Fraction(THRESHOLD) * max(size, floor)
        inaccurate = least > Fraction(THRESHOLD) * max(total.magnitude, floor)
        if sharp and (accurate or inaccurate):
            break
    accuracy = Accuracy.ACCURATE if accurate else Accuracy.INACCURATE if inaccurate else Accuracy.UNDECIDED
    return LikelihoodAudit(total, proved_digits(error.magnitude / max(size, Fraction(1))), accuracy, least)


def _least_size(value: Enclosure) -> Fraction:
    return max(value.low, -value.high, Fraction(0))
