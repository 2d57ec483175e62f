"""The working that a lesson shows: kernel blocks, an elimination, scores, and surds compared by squaring."""

from collections.abc import Sequence
from fractions import Fraction

from certified_gp.acquisitions.base import Acquisition
from certified_gp.acquisitions.score import BallMoments
from certified_gp.gp.prior.prior import Prior
from certified_gp.kernels import entries
from certified_gp.numbers.arithmetic.balls import ball, enclosure, working_precision
from certified_gp.numbers.arithmetic.rationals import fraction
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.report.lessons.notation import factor, number, root

Rows = list[list[Fraction]]
_BITS = 128


def kernel_entry(prior: Prior, first: int, second: int, added: Fraction = Fraction(0)) -> Enclosure:
    if (value := entries.rational_value(prior.entry(first, second))) is not None:
        return Enclosure.point(fraction(value) + added)
    with working_precision(_BITS):
        return enclosure(prior.ball(first, second) + ball(added))


def exact_rows(block: Sequence[Sequence[Enclosure]]) -> Rows | None:
    if any(value.width for row in block for value in row):
        return None
    return [[value.low for value in row] for row in block]


def eliminate(rows: Rows) -> tuple[list[Fraction], Rows | None]:
    """The pivots of Gauss-Jordan elimination with no swaps, and the inverse if they are all positive."""
    size, pivots = len(rows), []
    work = [[*row, *(Fraction(i == j) for j in range(size))] for i, row in enumerate(rows)]
    for i in range(size):
        pivots.append(work[i][i])
        if pivots[-1] <= 0:
            return pivots, None
        scaled = [value / pivots[-1] for value in work[i]]
        work = [[a - row[i] * b for a, b in zip(row, scaled, strict=True)] for row in work]
        work[i] = scaled
    return pivots, [row[size:] for row in work]


def times(rows: Rows, column: Sequence[Fraction]) -> list[Fraction]:
    return [sum((a * b for a, b in zip(row, column, strict=True)), Fraction(0)) for row in rows]


def score_bounds(acquisition: Acquisition, mean: Enclosure, variance: Enclosure) -> Enclosure:
    with working_precision(_BITS):
        return enclosure(acquisition.score(BallMoments.of(mean, variance)))


def relation(first: Fraction, second: Fraction) -> str:
    return f"{number(first)} {'<' if first < second else '>' if first > second else '='} {number(second)}"


def compare_surds(a: Fraction, p: Fraction, b: Fraction, q: Fraction) -> list[str]:
    """The steps that order a + √p and b + √q with rationals alone (lemma C1), as lines to be read."""
    if (whole := root(p)) is not None:
        a, p = a + whole, Fraction(0)
    if (whole := root(q)) is not None:
        b, q = b + whole, Fraction(0)
    if (a, p) == (b, q):
        return ["The two sides are the same."]
    if p == q:
        same = (
            "The square roots are the same, so compare the fractions:" if p else "Both sides are fractions:"
        )
        return [f"{same} {relation(a, b)}."]
    if (a - b) * (p - q) >= 0:
        return [
            f"Compare the fractions outside the square roots: {relation(a, b)}.",
            f"Compare the numbers under the square roots: {relation(p, q)}.",
        ]
    d, large, small = abs(a - b), max(p, q), min(p, q)
    ahead, behind = ("left", "right") if a > b else ("right", "left")
    roots = f"√{factor(large)} − √{factor(small)}" if small else f"√{factor(large)}"
    lines = [
        f"The {ahead} side has the larger fraction, by {number(d)}. The {behind} side has the larger "
        f"square root, by {roots}. So the question is whether {number(d)} > {roots}."
    ]
    first, second = d * d, large
    if small:
        rest, doubled = large - small - d * d, f"{factor(2 * d)}·√{factor(small)}"
        lines += [
            f"Add √{factor(small)} to both sides: is {number(d)} + √{factor(small)} > √{factor(large)}?",
            f"Square both sides, and subtract {number(d * d + small)} from each: "
            f"is {doubled} > {number(rest)}?",
        ]
        if rest <= 0:
            return [*lines, f"Yes, because {doubled} is positive and {number(rest)} is not."]
        first, second = 4 * d * d * small, rest * rest
    # They cannot be equal: √large would then be rational, or √small would.
    answer = "Yes" if first > second else "No"
    return [
        *lines,
        f"Square both sides{' again' * bool(small)}: is {number(first)} > {number(second)}? {answer}.",
    ]
