"""The audit of a library's log marginal likelihood (proofs/audit.md, lemma U8)."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from certified_gp.auditing.digits import SEVEN_DIGITS, SPREAD, THRESHOLD, Accuracy, proved_digits
from certified_gp.auditing.snapshot import Likelihood, Surrogate
from certified_gp.gp.likelihood import log_likelihood
from certified_gp.gp.posterior import Posterior
from certified_gp.numbers.arithmetic.balls import arb, ball, enclosure, hull, working_precision
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.scalars import finite

_DIGITS = (9, 18, 36)


class LikelihoodAudit(NamedTuple):
    """`total` encloses the true value. `error` is a lower bound on how far the library's is from it."""

    total: Enclosure | None = None
    digits: float | None = None
    accuracy: Accuracy = Accuracy.NOT_MEASURED
    error: Fraction = Fraction(0)


def audit_likelihood(
    given: Likelihood | None, models: Sequence[Surrogate], posteriors: Sequence[Posterior]
) -> LikelihoodAudit:
    """The total is of the observations in the library's own units, without its priors or its divisor."""
    if given is None:
        return LikelihoodAudit()
    parts = list(zip(models, posteriors, strict=True))[: None if given.all_outputs else 1]
    count = sum(len(model.y) for model, _ in parts)
    floor = Fraction(max(count, 1))
    for digits in _DIGITS:
        with working_precision(256):
            value = sum((own_likelihood(*part, digits) for part in parts), arb(0))
            total = enclosure(value)
            if not math.isfinite(given.value):
                return LikelihoodAudit(total, None, Accuracy.UNUSABLE)
            gap = value - ball(Fraction(given.value) * given.divisor - Fraction(given.added))
            error = enclosure(gap if given.with_constant else gap + count * (2 * arb.pi()).log() / 2)
        least, size = _least_size(error), _least_size(total)
        sharp = error.magnitude <= max(Fraction(SEVEN_DIGITS) * max(size, Fraction(1)), SPREAD * least)
        accurate = error.magnitude <= Fraction(THRESHOLD) * max(size, floor)
        inaccurate = least > Fraction(THRESHOLD) * max(total.magnitude, floor)
        if sharp and (accurate or inaccurate):
            break
    accuracy = Accuracy.ACCURATE if accurate else Accuracy.INACCURATE if inaccurate else Accuracy.UNDECIDED
    return LikelihoodAudit(total, proved_digits(error.magnitude / max(size, Fraction(1))), accuracy, least)


def own_likelihood(model: Surrogate, posterior: Posterior, digits: int) -> arb:
    """The posterior is in the user's units, where each y has a density that is smaller by the scale."""
    found = log_likelihood(posterior, digits)
    return hull(ball(found.low), ball(found.high)) + len(model.y) * ball(finite(model.scale)).log()


def _least_size(value: Enclosure) -> Fraction:
    return max(value.low, -value.high, Fraction(0))
