"""One change to a problem that alters its outcome. A change is offered only after it has been run."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

from certified_gp import kernels
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import Number, brief, finite, round_up
from certified_gp.report.lessons.walkthrough import MAX_OBSERVATIONS
from certified_gp.search.loop import Loop
from certified_gp.search.problem.oracles import SequenceOracle, StoredOracle
from certified_gp.search.problem.outcome import Outcome
from certified_gp.search.problem.problem import Problem
from certified_gp.search.problem.selectors import Approximate, Replay
from certified_gp.status import Reason, Status


class Variation(NamedTuple):
    """`arguments` replace those of the problem's constructor."""

    description: str
    arguments: Mapping[str, Any]

    def run(self, problem: Problem) -> Outcome:
        loop = Loop(problem.replace(**self.arguments))
        loop.run()
        return loop.outcome()


def find_change(outcome: Outcome) -> tuple[Variation, Outcome] | None:
    """The first proposal that ends otherwise. That may be at the problem's next fault."""
    for change in _proposals(outcome):
        try:
            changed = change.run(outcome.problem)
        except InputError:  # the change clashes with another part of the problem
            continue
        if (changed.reason, changed.message) != (outcome.reason, outcome.message):
            return change, changed
    return None


def _proposals(outcome: Outcome) -> Iterator[Variation]:
    problem, reason = outcome.problem, outcome.reason
    if reason.undecided and problem.max_precision is not None:
        more_bits = Variation("Remove limits.max_precision.", {"limits": None})
        # Staying undecided at more bits changes the message, but not the outcome.
        if more_bits.run(problem).reason is not reason:
            yield more_bits
    match reason.status:
        case Status.COMPLETE:
            if outcome.steps:
                answers = SequenceOracle([y for _, y in outcome.trace[len(problem.initial) : -1]])
                yield Variation("Let the oracle fail to answer its last call.", {"oracle": answers})
            yield Variation(f"Lower the horizon to {problem.horizon - 1}.", {"horizon": problem.horizon - 1})
        case Status.INADMISSIBLE_MODEL:
            yield from _repairs(problem, reason)
        case Status.POSTERIOR_SOLVE_UNAVAILABLE:
            yield _with_noise("Give every observation the noise variance 1/10.", problem, Fraction(1, 10))
            yield Variation("Drop the initial data.", {"initial": ()})
        case Status.ACQUISITION_INCONCLUSIVE:
            yield from _selector_changes(outcome)
        case Status.OBSERVATION_UNAVAILABLE:
            yield _with_answers(outcome)


def _repairs(problem: Problem, reason: Reason) -> Iterator[Variation]:
    size, given = len(problem.candidates), problem.coefficients.values
    match reason:
        case Reason.NO_CANDIDATES:
            yield Variation(
                "Give one candidate, at x = 0.", {"candidates": [0], "oracle": SequenceOracle([])}
            )
        case Reason.INVALID_HORIZON | Reason.TOO_MUCH_INITIAL_DATA:
            listed = len(given) if isinstance(given, tuple) else 0
            horizon = max(len(problem.initial), min(listed, MAX_OBSERVATIONS))
            yield Variation(f"Set the horizon to {horizon}.", {"horizon": horizon})
        case Reason.SITE_NOT_A_CANDIDATE:
            kept = [item for item in problem.initial if item.index in range(size)]
            yield Variation("Drop the initial data that are not at a candidate.", {"initial": kept})
        case Reason.NEGATIVE_NOISE:
            yield _with_noise("Give every observation the noise variance 0.", problem, Fraction(0))
        case Reason.NOT_FINITE:
            yield from _finite_repairs(problem)
        case Reason.INVALID_KERNEL_PARAMETER:
            kernel = _with_valid_parameters(problem.kernel)
            yield Variation(f"Use the kernel {kernel!r}.", {"kernel": kernel})
        case Reason.KERNEL_NOT_SYMMETRIC | Reason.KERNEL_INDEFINITE if isinstance(
            problem.kernel, kernels.Matrix
        ):
            yield _table_repair(problem.kernel, reason)
    # The fault lies in one of these parts, and replacing any other leaves the outcome as it is.
    yield Variation("Set the prior mean to 0.", {"mean": 0})
    yield Variation("Remove added_variance.", {"added_variance": None})
    yield Variation("Use the coefficient b = 1 at every step.", {"coefficients": 1})
    yield Variation(
        "Use the kernel RBF(lengthscale=1), which a theorem makes PSD.", {"kernel": kernels.RBF()}
    )


def _finite_repairs(problem: Problem) -> Iterator[Variation]:
    kept = [
        item
        for item in problem.initial
        if not isinstance(item.y, float) and not isinstance(item.noise_variance, float)
    ]
    yield Variation("Drop the initial data that are not finite.", {"initial": kept})
    yield Variation("Set σ² to 1.", {"noise_variance": 1})
    points = problem.candidates.points
    if points.first_non_finite() is not None:
        rows = [[0 if isinstance(v, float) else v for v in row] for row in _entries(points)]
        yield Variation("Put 0 for each coordinate that is not finite.", {"candidates": rows})


def _entries(table: ExactArray) -> list[list[Number]]:
    return [[table.at(i, j) for j in range(table.shape[1])] for i in range(len(table))]


def _table_repair(table: kernels.Matrix, reason: Reason) -> Variation:
    rows = [list(map(finite, row)) for row in _entries(table.values)]
    span = range(len(rows))
    if reason is Reason.KERNEL_NOT_SYMMETRIC:
        mirrored = [[rows[min(i, j)][max(i, j)] for j in span] for i in span]
        return Variation("Copy K's upper triangle onto its lower one.", {"kernel": kernels.Matrix(mirrored)})
    # A symmetric matrix whose diagonal outweighs the rest of each row is PSD.
    shift = round_up(max(sum(map(abs, rows[i]), -abs(rows[i][i]) - rows[i][i]) for i in span), 2)
    raised = [[rows[i][j] + shift * (i == j) for j in span] for i in span]
    description = f"Add {brief(shift)} to K's diagonal, so that it outweighs the rest of each row."
    return Variation(description, {"kernel": kernels.Matrix(raised)})


def _with_valid_parameters(kernel: kernels.Kernel) -> kernels.Kernel:
    if isinstance(kernel, kernels.Combination):
        return type(kernel)([_with_valid_parameters(part) for part in kernel.kernels])
    if not isinstance(kernel, kernels.Named):
        return kernel
    fields: dict[str, Any] = {"dims": kernel.dims}
    for name, values in kernel.parameters().items():
        free = name in ("variance", "offset")
        valid = [v if free or (v >= 0 and v % 1 == 0 if name == "degree" else v > 0) else 1 for v in values]
        fields[name] = valid[0] if len(valid) == 1 else valid
    return type(kernel)(**fields)


def _with_noise(description: str, problem: Problem, noise: Fraction) -> Variation:
    initial = [replace(item, noise_variance=None) for item in problem.initial]
    return Variation(description, {"noise_variance": noise, "initial": initial})


def _selector_changes(outcome: Outcome) -> Iterator[Variation]:
    selector, refused = outcome.problem.selector, outcome.stop.refused
    if outcome.reason is Reason.NO_ELIGIBLE_CANDIDATE:
        yield Variation("Allow repeats.", {"no_repeats": False})
    if refused is not None:
        tolerance = max(round_up(refused.delta, 2), Fraction(1, 1000) * outcome.reason.undecided)
        if isinstance(selector, Replay) and selector.tolerance is not None:
            replay = Replay(selector.indices, tolerance)
            yield Variation(f"Raise the tolerance to {brief(tolerance)}.", {"selector": replay})
        description = f"Use the approximate selector with tolerance {brief(tolerance)}."
        yield Variation(description, {"selector": Approximate(tolerance)})
    yield Variation("Use the exact selector.", {"selector": None})


def _with_answers(outcome: Outcome) -> Variation:
    problem = outcome.problem
    answers: list[Number | None] = [y for _, y in outcome.trace[len(problem.initial) :]]
    oracle, length = problem.oracle, int(problem.horizon)
    kind: type[StoredOracle] = SequenceOracle
    if isinstance(oracle, StoredOracle):
        kind, answers = type(oracle), [oracle.at(position) for position in range(len(oracle.values))]
    answers += [None] * (length - len(answers) if kind is SequenceOracle else 0)
    filled = kind([y if isinstance(y, Fraction) else 0 for y in answers])
    return Variation("Let the oracle answer 0 wherever it had no finite value.", {"oracle": filled})
