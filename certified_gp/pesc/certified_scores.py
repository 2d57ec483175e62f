"""Scores enclosed at a proved fixed point of EP (the theorem of proofs/pesc.md)."""

from collections import Counter
from collections.abc import Callable, Sequence
from fractions import Fraction

import numpy as np

from certified_gp.arithmetic.balls import arb, ball, enclosure, working_precision
from certified_gp.exact.enclosure import Enclosures
from certified_gp.exact.limits import require_at_most
from certified_gp.pesc import conditioning, ep
from certified_gp.pesc.ball_numerics import BALLS
from certified_gp.pesc.ball_posterior import BallPosterior
from certified_gp.pesc.ep import Factors, Sites
from certified_gp.pesc.equations import Number
from certified_gp.pesc.failures import Failure, PescReason
from certified_gp.pesc.fixed_point import enclose_fixed_point
from certified_gp.pesc.numerics import FLOATS
from certified_gp.pesc.problem import PescProblem
from certified_gp.pesc.sampling import Minimizers
from certified_gp.pesc.tasks import TaskSet
from certified_gp.prior.precision import FIRST_BITS, doubling

WIDTH = Fraction(1, 10**12)
DEFAULT_BITS = 2048
MAX_SITES = 1500
MAX_ENTRIES = 20_000_000
_START_TOLERANCE = 1e-8
_START_ACCURACY = 2.0**-45


def require_certifiable(problem: PescProblem, sets: Sequence[TaskSet]) -> None:
    advice = "for certified scores, which float scores can replace,"
    for each in sets:
        sites = (len(each.observed_inputs()) + 1) * len(each.tasks)
        rows = sites + sum(len({datum[0] for datum in task.data}) for task in each.tasks)
        require_at_most(sites, MAX_SITES, f"{advice} tasks × the objective's inputs")
        require_at_most(rows * len(problem.candidates), MAX_ENTRIES, f"{advice} candidates × covariance rows")


def enclose_scores(
    problem: PescProblem,
    sets: Sequence[TaskSet],
    minimizers: Sequence[Minimizers],
    on_minimizer: Callable[[int], None],
) -> tuple[tuple[Enclosures, ...], int]:
    """Each task's scores, at most `WIDTH` wide, and the precision that proved them."""
    budget = problem.max_precision or DEFAULT_BITS
    for bits in doubling(budget, min(FIRST_BITS, budget)):
        try:
            total, done = BALLS.zero, 0
            for each, found in zip(sets, minimizers, strict=True):
                posteriors = _posteriors(each, bits)
                for star, count in Counter(found.indices).items():
                    with working_precision(bits):
                        weight = ball(Fraction(count, len(found.indices) * len(sets)))
                        total = _drops(each, posteriors, star, bits, problem.max_sweeps) * weight + total
                    on_minimizer(done := done + count)
            with working_precision(bits):
                _require_narrow(total, WIDTH)
                return tuple(Enclosures.of([enclosure(score) for score in row]) for row in total), bits
        except Failure as failure:
            # Too few bits can also make the ball iteration lose a site.
            lost = failure.reason is PescReason.EP_NOT_FINITE and bits < budget
            if failure.reason is not PescReason.PROOF_FAILED and not lost:
                raise
            obstacle = failure.message.removesuffix(".")
    raise Failure(
        PescReason.PROOF_FAILED,
        f"No scores were proved within {budget:,} bits. {obstacle[0].upper()}{obstacle[1:]}. "
        "Raise limits.max_precision, or give the tasks some noise.",
    )


def _posteriors(tasks: TaskSet, bits: int) -> list[BallPosterior]:
    proved = [task.proved_posterior() for task in tasks.tasks]
    with working_precision(bits):
        inputs = tasks.observed_inputs()
        return [BallPosterior(task, each, inputs) for task, each in zip(tasks.tasks, proved, strict=True)]


def _drops(
    tasks: TaskSet, posteriors: Sequence[BallPosterior], star: int, bits: int, max_sweeps: int
) -> Number:
    try:
        # A NaN ball raises the processor's invalid flag, which NumPy would report.
        with np.errstate(all="ignore"):
            points = tasks.represented(star)
            factors = conditioning.factors_at(posteriors, points, BALLS)
            sites = prove_sites(factors, bits, max_sweeps)
            settled = tasks.all_copies(points)
            variances = conditioning.conditioned_variances(posteriors, points, factors, sites, settled, BALLS)
            drops = conditioning.entropy_drops(posteriors, variances, BALLS)
        _require_narrow(drops, WIDTH / 2)
    except ZeroDivisionError:
        raise Failure(PescReason.PROOF_FAILED, "a linear system was not proved solvable").at_minimizer(
            star
        ) from None
    except Failure as failure:
        raise failure.at_minimizer(star) from None
    return drops


def _require_narrow(scores: Number, width: Fraction) -> None:
    radius = ball(width / 2)
    for (task, index), score in np.ndenumerate(scores):
        if not (score.is_finite() and score.rad() < radius):
            message = f"the score of task {task} at candidate {index} has no narrow enclosure"
            raise Failure(PescReason.PROOF_FAILED, message)


def prove_sites(factors: Factors, bits: int, max_sweeps: int) -> Sites:
    """A box of sites that holds a fixed point, found near where damped EP from zero sites comes to rest."""
    factors, first = _rescaled(factors, np.diagonal(factors.covariance, axis1=1, axis2=2))
    if not all(_accurate(each) for each in (*factors.mean.flat, *factors.covariance.flat)):
        raise Failure(PescReason.PROOF_FAILED, "the posterior at the observed inputs is too wide for EP")
    try:
        rough = Factors(BALLS.floats(factors.mean), BALLS.floats(factors.covariance), factors.signs)
        start = Sites(
            *map(BALLS.point, ep.approximate_fixed_point(rough, FLOATS, _START_TOLERANCE, max_sweeps))
        )
    except Failure:
        # Far in a tail, a sweep cancels more digits than a double has. The same iteration, with more of them:
        midpoints = Factors(BALLS.point(factors.mean), BALLS.point(factors.covariance), factors.signs)
        start = ep.approximate_fixed_point(midpoints, BALLS, _START_TOLERANCE, max_sweeps)
    factors, second = _rescaled(factors, ep.approximate(factors, start, BALLS).variance)
    box = enclose_fixed_point(factors, Sites(start.a / (second * second), start.b / second), bits)
    scale = first * second
    return Sites(box.a * scale * scale, box.b * scale)


def _accurate(value: arb) -> bool:
    return bool(value.rad() < (1 + abs(value)) * _START_ACCURACY)


def _rescaled(factors: Factors, variance: Number) -> tuple[Factors, Number]:
    """The variables times exact positive numbers that bring `variance` near 1, and those (lemma 4)."""
    scale = BALLS.point(1 / BALLS.sqrt(np.where(factors.live, variance, BALLS.one)))
    if not all(each > 0 for each in (*variance[factors.live], *scale.flat)):
        raise Failure(PescReason.PROOF_FAILED, "a variance was proved neither positive nor 0")
    covariance = scale[:, :, None] * factors.covariance * scale[:, None, :]
    return Factors(scale * factors.mean, covariance, factors.signs), scale
