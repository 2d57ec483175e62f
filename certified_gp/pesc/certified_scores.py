"""Scores enclosed at a proved fixed point of EP (the theorem of proofs/pesc.md)."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from certified_gp.gp.prior.precision import FIRST_BITS, doubling
from certified_gp.numbers.arithmetic.balls import ball, enclosure, working_precision
from certified_gp.numbers.arithmetic.float_rounding import machine_is_sound
from certified_gp.numbers.arithmetic.pair_balls import PairBalls
from certified_gp.numbers.exact.enclosure import Enclosures
from certified_gp.numbers.exact.limits import require_at_most
from certified_gp.pesc import conditioning
from certified_gp.pesc.ball_arithmetic import BALLS
from certified_gp.pesc.ball_posterior import BallPosterior, PairPosterior
from certified_gp.pesc.conditioning import Absorbed
from certified_gp.pesc.ep import Sites
from certified_gp.pesc.equations import Number
from certified_gp.pesc.failures import Failure, PescReason
from certified_gp.pesc.fixed_point import prove_sites, solving
from certified_gp.pesc.problem import PescProblem
from certified_gp.pesc.sampling import Minimizers
from certified_gp.pesc.tasks import TaskSet

WIDTH = Fraction(1, 10**12)
DEFAULT_BITS = 2048
MAX_SITES = 1500
MAX_ENTRIES = 20_000_000
_WORTH_PAIRS = 100  # For fewer candidates, balls alone are as fast, and they are much narrower.


def require_certifiable(problem: PescProblem, sets: Sequence[TaskSet]) -> None:
    advice = "for certified scores, which float scores can replace,"
    for each in sets:
        sites = (len(each.observed_inputs()) + 1) * len(each.tasks)
        rows = sites + sum(task.input_count for task in each.tasks)
        require_at_most(sites, MAX_SITES, f"{advice} tasks × the objective's inputs")
        require_at_most(rows * len(problem.candidates), MAX_ENTRIES, f"{advice} candidates × covariance rows")


def enclose_scores(
    problem: PescProblem,
    sets: Sequence[TaskSet],
    minimizers: Sequence[Minimizers],
    on_minimizer: Callable[[int], None],
) -> tuple[tuple[Enclosures, ...], int]:
    """Each task's scores, at most `WIDTH` wide, and the precision that proved them."""
    samples = [(each, Counter(found.indices)) for each, found in zip(sets, minimizers, strict=True)]
    budget = problem.max_precision or DEFAULT_BITS
    for bits in doubling(budget, min(FIRST_BITS, budget)):
        try:
            return _Attempt(problem, samples, bits, on_minimizer).scores(), bits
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


@dataclass
class _Attempt:
    """The proof at one precision. Pairs of doubles enclose the scores that they can, and balls the rest."""

    problem: PescProblem
    samples: list[tuple[TaskSet, Counter[int]]]
    """For each hyperparameter sample, the tasks and how often each minimiser is listed."""
    bits: int
    on_minimizer: Callable[[int], None]

    def __post_init__(self) -> None:
        self._done, self._was_sound = 0, machine_is_sound()
        # Both passes use these boxes, so that all scores belong to the same fixed points.
        self._sites: dict[tuple[TaskSet, int], Sites] = {}

    def scores(self) -> tuple[Enclosures, ...]:
        low, high = np.full((2, len(self.problem.names), len(self.problem.candidates)), np.nan)
        worthwhile = len(self.problem.candidates) >= _WORTH_PAIRS and self.bits >= FIRST_BITS
        if worthwhile and all(task.float_kernel for tasks, _ in self.samples for task in tasks.tasks):
            total = self._average(PairBalls.of(np.zeros_like(low)), None)
            # The caller's progress function may have loaded a library that changes the rounding.
            if self._was_sound:
                with np.errstate(all="ignore"):
                    low, high = total.end(-1), total.end(1)
        left = np.flatnonzero(~(high - low < float(WIDTH / 2)).all(axis=0)).tolist()
        low[:, left] = high[:, left] = 0
        total = np.full((len(low), len(left)), BALLS.zero)
        if left:
            total = self._average(total, left)
        with working_precision(self.bits):
            _require_narrow(total, left, WIDTH)
            finer = [dict(zip(left, map(enclosure, row), strict=True)) for row in total]
        return tuple(map(Enclosures, low, high, finer))

    def _average(self, total: Number, left: list[int] | None) -> Number:
        """`total` plus the scores: in balls at the candidates `left`, or in pairs at all for None."""
        for tasks, counts in self.samples:
            firsts = (tasks.copies(star)[0] for star in counts)
            chosen = sorted({*tasks.observed_inputs(), *firsts, *(left or ())})
            rungs = [(task, task.ball_rung(self.bits)) for task in tasks.tasks]
            # A NaN raises the processor's invalid flag, which NumPy would report.
            with working_precision(self.bits), np.errstate(all="ignore"):
                balls = [BallPosterior(task, rung, chosen) for task, rung in rungs]
                pairs = [PairPosterior(task, rung) for task, rung in rungs if left is None]
            for star, count in counts.items():
                is_new = (tasks, star) not in self._sites
                with working_precision(self.bits), np.errstate(all="ignore"):
                    try:
                        drops = self._drops(tasks, star, balls, pairs, left or [])
                    except Failure as failure:
                        raise failure.at_minimizer(star) from None
                    weight = ball(Fraction(count, counts.total() * len(self.samples)))
                    total = total + drops * (PairBalls.of_arb(weight) if pairs else weight)
                if is_new:
                    self._done += count
                    self.on_minimizer(self._done)
                    self._was_sound &= machine_is_sound()
        return total

    def _drops(
        self,
        tasks: TaskSet,
        star: int,
        balls: list[BallPosterior],
        pairs: list[PairPosterior],
        left: list[int],
    ) -> Number:
        """The scores for one minimiser: in pairs if there are any, and else in balls at `left`."""
        points = tasks.represented(star)
        for posterior in (*balls, *pairs):
            posterior.prepare(tasks.observed_inputs(), points[-1:])
        given = conditioning.gaussians_at(balls, points)
        with solving():
            if (tasks, star) not in self._sites:
                self._sites[tasks, star] = prove_sites(given, self.bits, self.problem.max_sweeps)
            absorbed = conditioning.absorb_sites(given, self._sites[tasks, star], BALLS)
        if pairs:
            absorbed = [Absorbed(used, *map(PairBalls.of_arb, parts)) for used, *parts in absorbed]
            return conditioning.entropy_drops(pairs, points, absorbed, tasks.all_copies(points))
        drops = conditioning.entropy_drops(balls, points, absorbed, tasks.all_copies(points))
        drops = drops[:, np.searchsorted(balls[0].candidates, left)]
        _require_narrow(drops, left, WIDTH / 2)
        return drops


def _require_narrow(scores: Number, candidates: Sequence[int], width: Fraction) -> None:
    radius = ball(width / 2)
    for (task, place), score in np.ndenumerate(scores):
        if not (score.is_finite() and score.rad() < radius):
            message = f"the score of task {task} at candidate {candidates[place]} has no narrow enclosure"
            raise Failure(PescReason.PROOF_FAILED, message)
