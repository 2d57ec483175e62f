"""The bundled lessons. They hold problems and prose; every number that is shown comes from running them."""

from dataclasses import dataclass
from typing import Any

from certified_gp.kernels.definitions import RBF, Matern, Matrix, Polynomial
from certified_gp.report.lessons.changes import Variation
from certified_gp.search.problem.oracles import SequenceOracle
from certified_gp.search.problem.problem import Problem
from certified_gp.search.problem.selectors import Approximate, Replay
from certified_gp.status import Reason


@dataclass(frozen=True)
class Lesson:
    name: str
    reason: Reason
    idea: str
    problem: Problem
    change: Variation


_BASE = {
    "candidates": [0, 1],
    "kernel": Matrix([[2, 1], [1, 2]]),
    "noise_variance": 1,
    "horizon": 1,
    "coefficients": 1,
    "oracle": [3, 0],
}
_FEW_BITS, _MORE_BITS = {"max_precision": 16}, {"max_precision": 128}


def _lesson(reason: Reason, idea: str, change: Variation, name: str = "", **differences: Any) -> Lesson:
    return Lesson(name or reason.value, reason, idea, Problem(**{**_BASE, **differences}), change)


def _change(description: str, **arguments: Any) -> Variation:
    return Variation(description, arguments)


def _jammed_sensor(index: int, x: Any) -> int:
    raise TimeoutError("the sensor did not answer")


LESSONS = (
    _lesson(
        Reason.HORIZON_REACHED,
        "Two picks, each proved best. The first is a tie, and the second needs a square root compared "
        "exactly. With noise, a site may be observed twice.",
        _change("Let the oracle answer its first call only.", oracle=SequenceOracle([3])),
        "two-picks",
        horizon=2,
    ),
    _lesson(
        Reason.HORIZON_REACHED,
        "The horizon counts the initial data. When they fill it, the search is complete with no pick at all, "
        "but their posterior is still computed.",
        _change("Raise the horizon to 2, so that the missing oracle is needed.", horizon=2),
        "nothing-left-to-pick",
        initial=[(0, 3)],
        oracle=None,
    ),
    _lesson(
        Reason.HORIZON_REACHED,
        "Complete does not mean that every pick was best. The approximate selector takes the first candidate "
        "within its tolerance, and records the shortfall as δ.",
        _change("Lower the tolerance to 1/4.", selector=Approximate("1/4")),
        "good-enough-pick",
        kernel=Matrix([[1, 0], [0, "9/4"]]),
        selector=Approximate(1),
    ),
    _lesson(
        Reason.SCORE_BELOW_THRESHOLD,
        "With expected improvement as the score, a search can stop as soon as no candidate is expected to "
        "improve on the best observation by more than a threshold. That is proved, like any other claim.",
        _change("Lower the threshold to 1/100, so that one more pick is worth making.", stop_below="1/100"),
        initial=[(0, 3)],
        horizon=2,
        acquisition="ei",
        stop_below="1/4",
    ),
    _lesson(
        Reason.KERNEL_INDEFINITE,
        "Some combination of the values would have a negative variance. Noise does not help: K itself must "
        "be positive semidefinite, though here K + σ²I is definite.",
        _change("Lower the covariance from 3 to 2.", kernel=Matrix([[2, 2], [2, 2]])),
        kernel=Matrix([[2, 3], [3, 2]]),
        noise_variance=2,
    ),
    _lesson(
        Reason.KERNEL_NOT_SYMMETRIC,
        "A covariance does not depend on the order of its two points. Nothing symmetrises the table.",
        _change("Set K[1][0] to 1.", kernel=Matrix([[2, 1], [1, 2]])),
        kernel=Matrix([[2, 1], ["1001/1000", 2]]),
    ),
    _lesson(
        Reason.KERNEL_UNDECIDED,
        "No theorem covers a difference of kernels, so its matrix must be decided. This one is so close to "
        "singular that 16 bits cannot do it, and what is not proved is not admitted.",
        _change("Raise limits.max_precision to 128 bits.", limits=_MORE_BITS),
        candidates=[0, "1/1000"],
        kernel=RBF(1, variance=2) + RBF(2, variance=-1),
        limits=_FEW_BITS,
    ),
    _lesson(
        Reason.NO_CANDIDATES,
        "A maximum over an empty list does not exist.",
        _change("Give one candidate.", candidates=[0]),
        candidates=[],
        kernel=RBF(),
        oracle=SequenceOracle([3]),
    ),
    _lesson(
        Reason.INVALID_HORIZON,
        "The horizon is a count. Zero is allowed, and returns the prior.",
        _change("Set the horizon to 0.", horizon=0),
        horizon=-1,
    ),
    _lesson(
        Reason.TOO_MUCH_INITIAL_DATA,
        "The horizon is the length of the whole trace, not the number of new observations.",
        _change("Raise the horizon to 2.", horizon=2),
        initial=[(0, 3), (1, 0)],
    ),
    _lesson(
        Reason.SITE_NOT_A_CANDIDATE,
        "The model is validated on the candidates only, so the data must lie exactly on them.",
        _change("Move the observation to x = 1.", initial=[{"x": 1, "y": 3}]),
        initial=[{"x": "999/1000", "y": 3}],
    ),
    _lesson(
        Reason.NOT_FINITE,
        "One NaN would spread to every mean. It is refused, not dropped.",
        _change("Remove the observation.", initial=[]),
        initial=[(0, "nan")],
    ),
    _lesson(
        Reason.SIZE_MISMATCH,
        "The mean and the kernel must be defined on exactly the candidates.",
        _change("Drop the third prior mean.", mean=[0, 1]),
        mean=[0, 1, 2],
    ),
    _lesson(
        Reason.INVALID_KERNEL_PARAMETER,
        "The kernel divides by its length scale, so with 0 it has no values.",
        _change("Set the length scale to 1.", kernel=RBF(1)),
        kernel=RBF(0),
    ),
    _lesson(
        Reason.NEGATIVE_NOISE,
        "A variance below 0 is refused however small it is, even where K + σ²I would be definite.",
        _change("Set σ² to 0.", noise_variance=0),
        noise_variance="-1/1000000",
    ),
    _lesson(
        Reason.INVALID_COEFFICIENT,
        "Every coefficient that the run will need is checked before its first step.",
        _change("Set b_1 to 0.", coefficients=[1, 0]),
        horizon=2,
        coefficients=[1, -1],
    ),
    _lesson(
        Reason.COVARIANCE_SINGULAR,
        "The first solve fails, so there is no state at all. This kernel allows only lines through 0, and "
        "one exact value fixes such a line. A second makes C singular, though it agrees with the first.",
        _change("Set σ² to 1.", noise_variance=1),
        "singular-at-the-start",
        candidates=[1, 2],
        kernel=Polynomial(1),
        noise_variance=0,
        horizon=2,
        initial=[(0, 3), (1, 6)],
    ),
    _lesson(
        Reason.COVARIANCE_SINGULAR,
        "A later solve fails, so the state lags the trace by one. The best score is at a site that is "
        "known exactly. The trace does reach the horizon, but the last solve is required too.",
        _change("Raise b to 2, so that the second pick explores.", coefficients=2),
        "singular-after-a-pick",
        noise_variance=0,
        horizon=2,
    ),
    _lesson(
        Reason.COVARIANCE_UNDECIDED,
        "Two sites are so close that 16 bits cannot tell C from a singular matrix. It is definite, but the "
        "search uses only what it has proved.",
        _change("Raise limits.max_precision to 128 bits.", limits=_MORE_BITS),
        candidates=[0, "1/1000"],
        kernel=RBF(),
        noise_variance=0,
        horizon=2,
        initial=[(0, 3), (1, 3)],
        limits=_FEW_BITS,
    ),
    _lesson(
        Reason.TOLERANCE_EXCEEDED,
        "A pick made elsewhere is replayed. It is proved to fall short by more than was allowed.",
        _change("Raise the tolerance to 3/5.", selector=Replay([1], "3/5")),
        horizon=2,
        initial=[(0, 3)],
        selector=Replay([1], "1/2"),
    ),
    _lesson(
        Reason.COMPARISON_UNDECIDED,
        "With this kernel only the nearest observation matters to an outer candidate, so candidates 0 and 4 "
        "tie exactly. No symmetry of the data shows that, and enclosures that overlap never prove a tie, "
        "however many bits they have. The search cannot tell this from a tiny gap between the scores, which "
        "more bits would find. A positive tolerance settles both.",
        _change("Use the approximate selector with tolerance 1/1000.", selector=Approximate("1/1000")),
        candidates=[0, 1, 2, 4, 5],
        kernel=Matern("1/2"),
        noise_variance=0,
        horizon=4,
        initial=[(1, 1), (2, 0), (3, 1)],
        oracle=SequenceOracle([0]),
        limits=_MORE_BITS,
    ),
    _lesson(
        Reason.NO_USABLE_PICK,
        "A selector that names no candidate leaves nothing to certify. The same goes for a replay that has "
        "run out, and for a Python selector that raises.",
        _change("Replay candidate 1 instead.", selector=Replay([1])),
        selector=Replay([2]),
    ),
    _lesson(
        Reason.NO_ELIGIBLE_CANDIDATE,
        "The option no_repeats, which goes beyond the source algorithm, can use up the candidates.",
        _change("Allow repeats.", no_repeats=False),
        horizon=3,
        initial=[(0, 3), (1, 0)],
        no_repeats=True,
    ),
    _lesson(
        Reason.ORACLE_UNAVAILABLE,
        "The best candidate cannot be measured. The search does not fall back on the second best.",
        _change("Let the oracle answer 2 at candidate 0.", oracle=[2, 0]),
        horizon=2,
        initial=[(1, 0)],
        oracle=[None, 0],
    ),
    _lesson(
        Reason.ORACLE_NOT_FINITE,
        "A NaN from the oracle never enters the trace. In the initial data it would have been inadmissible.",
        _change("Let the oracle answer 3 at candidate 0.", oracle=[3, 0]),
        oracle=["nan", 0],
    ),
    _lesson(
        Reason.ORACLE_RAISED,
        "An exception in a Python oracle ends the run with a status, so the work so far is not lost.",
        _change("Use an oracle that answers 3.", oracle=lambda index, x: 3),
        oracle=_jammed_sensor,
    ),
)
