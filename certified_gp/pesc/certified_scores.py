"""Scores enclosed at a proved fixed point of EP (the theorem of proofs/pesc.md)."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction

import numpy as np

from certified_gp.gp.prior.precision import FIRST_BITS, doubling
from certified_gp.numbers.arithmetic.balls import ball, enclosure, working_precision
from certified_gp.numbers.arithmetic.float_rounding import machine_is_sound
from certified_gp.numbers.arithmetic.pair_balls import PairBalls
from certified_gp.numbers.exact.arrays import Floats
from certified_gp.numbers.exact.enclosure import Enclosures
from certified_gp.numbers.exact.limits import require_at_most
from certified_gp.pesc import conditioning
from certified_gp.pesc.ball_numerics import BALLS
from certified_gp.pesc.ball_posterior import BallPosterior, PairPosterior
from certified_gp.pesc.conditioning import Absorbed
from certified_gp.pesc.ep import Sites
from certified_gp.pesc.equations import Number
from certified_gp.pesc.failures import Failure, PescReason
from certified_gp.pesc.fixed_point import prove_sites
from certified_gp.pesc.pair_numerics import PAIRS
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
            return _Attempt(problem, sets, minimizers, bits, on_minimizer).scores(), bits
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


class _Attempt:
    """The proof at one precision. Pairs of doubles enclose the scores that they can, and balls the rest."""

    def __init__(
        self,
        problem: PescProblem,
        sets: Sequence[TaskSet],
        minimizers: Sequence[Minimizers],
        bits: int,
        on_minimizer: Callable[[int], None],
    ) -> None:
        self._problem, self._bits, self._on_minimizer, self._done = problem, bits, on_minimizer, 0
        self._samples = [(each, Counter(found.indices)) for each, found in zip(sets, minimizers, strict=True)]
        self._was_sound = machine_is_sound()
        # Both passes use these boxes, so that all scores belong to the same fixed points.
        self._sites: dict[tuple[int, int], Sites] = {}

    def scores(self) -> tuple[Enclosures, ...]:
        low, high = self._ends_from_pairs()
        left = np.flatnonzero(~(high - low < float(WIDTH / 2)).all(axis=0)).tolist()
        low[:, left] = high[:, left] = 0
        total = np.full((len(low), len(left)), BALLS.zero)
        for sample in range(len(self._samples)) if left else ():
            for drops in self._weighted_drops(sample, left):
                with working_precision(self._bits):
                    total = total + drops
        with working_precision(self._bits):
            _require_narrow(total, left, WIDTH)
            finer = [dict(zip(left, map(enclosure, row), strict=True)) for row in total]
        return tuple(map(Enclosures, low, high, finer))

    def _ends_from_pairs(self) -> tuple[Floats, Floats]:
        """[task, candidate]. They are NaN where pairs give no bound."""
        shape = (len(self._problem.names), len(self._problem.candidates))
        if not self._pairs_apply():
            return np.full(shape, np.nan), np.full(shape, np.nan)
        total = PairBalls.of(np.zeros(shape))
        with np.errstate(all="ignore"):
            for sample in range(len(self._samples)):
                for drops in self._weighted_drops(sample, None):
                    total = total + drops
            # The caller's progress function may have loaded a library that changes the rounding.
            if not self._was_sound:
                total = total + np.nan
            return total.end(-1), total.end(1)

    def _pairs_apply(self) -> bool:
        worthwhile = len(self._problem.candidates) >= _WORTH_PAIRS and self._bits >= FIRST_BITS
        return worthwhile and all(task.float_kernel for tasks, _ in self._samples for task in tasks.tasks)

    def _weighted_drops(self, sample: int, candidates: list[int] | None) -> Iterator[Number]:
        """Each minimiser's share of the scores: in balls at `candidates`, or in pairs at all for None."""
        tasks, counts = self._samples[sample]
        inputs = tasks.observed_inputs()
        chosen = sorted({*inputs, *(tasks.copies(star)[0] for star in counts), *(candidates or ())})
        position = {index: place for place, index in enumerate(chosen)}
        rungs = [(task, task.ball_rung(self._bits)) for task in tasks.tasks]
        # A NaN raises the processor's invalid flag, which NumPy would report.
        with working_precision(self._bits), np.errstate(all="ignore"):
            balls = [BallPosterior(*each, chosen, [position[i] for i in inputs]) for each in rungs]
            pairs = [
                PairPosterior(task, rung, task.float_kernel, inputs)
                for task, rung in rungs
                if candidates is None and task.float_kernel
            ]
        for star, count in counts.items():
            points, is_new = tasks.represented(star), (sample, star) not in self._sites
            places, settled = [position[index] for index in points], tasks.all_copies(points)
            try:
                with working_precision(self._bits), np.errstate(all="ignore"):
                    absorbed = self._absorbed((sample, star), balls, places)
                    weight = ball(Fraction(count, counts.total() * len(self._samples)))
                    if candidates is None:
                        share = _in_pairs(pairs, points, absorbed, settled) * PairBalls.of_arb(weight)
                    else:
                        settled = [position[index] for index in settled if index in position]
                        drops = conditioning.entropy_drops(balls, places, absorbed, settled, BALLS)
                        drops = drops[:, [position[index] for index in candidates]]
                        _require_narrow(drops, candidates, WIDTH / 2)
                        share = drops * weight
            except Failure as failure:
                raise failure.at_minimizer(star) from None
            yield share
            if is_new:
                self._done += count
                self._on_minimizer(self._done)
                self._was_sound &= machine_is_sound()

    def _absorbed(
        self, key: tuple[int, int], balls: list[BallPosterior], places: list[int]
    ) -> list[Absorbed]:
        try:
            factors = conditioning.factors_at(balls, places, BALLS)
            if key not in self._sites:
                self._sites[key] = prove_sites(factors, self._bits, self._problem.max_sweeps)
            return conditioning.absorb_sites(factors, self._sites[key], BALLS)
        except ZeroDivisionError:
            raise Failure(PescReason.PROOF_FAILED, "a linear system was not proved solvable") from None


def _in_pairs(
    tasks: Sequence[PairPosterior], points: list[int], absorbed: list[Absorbed], settled: list[int]
) -> Number:
    paired = [Absorbed(used, *map(PairBalls.of_arb, balls)) for used, *balls in absorbed]
    return conditioning.entropy_drops(tasks, points, paired, settled, PAIRS)


def _require_narrow(scores: Number, candidates: Sequence[int], width: Fraction) -> None:
    radius = ball(width / 2)
    for (task, place), score in np.ndenumerate(scores):
        if not (score.is_finite() and score.rad() < radius):
            message = f"the score of task {task} at candidate {candidates[place]} has no narrow enclosure"
            raise Failure(PescReason.PROOF_FAILED, message)
