"""The checks that come before any posterior. They run in the order of rule V1 of the certificate format."""

from collections.abc import Iterator
from fractions import Fraction

from certified_gp.kernels.validation import kernel_faults, non_finite_places, require_short_entries
from certified_gp.numbers.exact.scalars import Number, brief, counted, each_of
from certified_gp.records import Stop
from certified_gp.search.problem.problem import Problem
from certified_gp.status import Reason


def first_fault(problem: Problem) -> Stop | None:
    """The first rule that the problem breaks, leaving aside whether its kernel is PSD."""
    fault = next(_faults(problem), None)
    if fault is None:
        require_short_entries(problem.kernel, problem.candidates.points)
    return fault


def _faults(problem: Problem) -> Iterator[Stop]:
    size, horizon, given = len(problem.candidates), problem.horizon, len(problem.initial)
    if size == 0:
        yield Stop(Reason.NO_CANDIDATES, "The candidate list is empty. Give at least one candidate.")
    if not isinstance(horizon, int) or horizon < 0:
        shown = brief(Fraction(horizon) if isinstance(horizon, int) else horizon)
        yield Stop(Reason.INVALID_HORIZON, f"The horizon is {shown}. Give a whole number, 0 or more.")
    if given > horizon:
        yield Stop(
            Reason.TOO_MUCH_INITIAL_DATA,
            f"The problem has {counted(given, 'initial observation')}, but the horizon, which counts "
            f"those too, is {horizon}. Raise it to {given} or more.",
        )
    for place in _non_finite_places(problem):
        yield Stop.not_finite(place)
    for position, item in enumerate(problem.initial):
        if item.index is None or not 0 <= item.index < size:
            yield Stop(
                Reason.SITE_NOT_A_CANDIDATE,
                f"initial[{position}] is not at a candidate. Give an index from 0 to {size - 1} or the exact "
                "coordinates of a candidate, or add the site to the candidates.",
            )
    for name, values in (("mean", problem.mean), ("added_variance", problem.added_variance)):
        if values is not None and values.shape not in ((), (size,)):
            advice = f"Give one number, or one for {each_of(size, 'candidate')}."
            yield Stop(Reason.SIZE_MISMATCH, f"{name} has {counted(len(values), 'value')}. {advice}")
    yield from kernel_faults(problem.kernel, size, problem.candidates.dimension)
    for place, noise in _noises(problem):
        if noise < 0:
            yield Stop(Reason.NEGATIVE_NOISE, f"{place} is {brief(noise)}. A variance must be 0 or more.")
    if problem.added_variance is not None and problem.added_variance.first_negative() is not None:
        yield Stop(Reason.NEGATIVE_NOISE, "added_variance is negative. A variance must be 0 or more.")
    for message in _coefficient_faults(problem) if problem.uses_coefficients else ():
        yield Stop(Reason.INVALID_COEFFICIENT, message)


def _noises(problem: Problem) -> Iterator[tuple[str, Number]]:
    yield "noise_variance", problem.noise_variance
    for position, item in enumerate(problem.initial):
        if item.noise_variance is not None:
            yield f"initial[{position}].noise_variance", item.noise_variance


def _non_finite_places(problem: Problem) -> Iterator[str]:
    arrays = {"candidates": problem.candidates.columns, "mean": problem.mean}
    if problem.added_variance is not None:
        arrays["added_variance"] = problem.added_variance
    yield from non_finite_places(problem.kernel, arrays)
    numbers: list[tuple[str, Number | None]] = [*_noises(problem)]
    numbers += [(f"acquisition.{name}", value) for name, value in problem.acquisition.parameters().items()]
    given = problem.coefficients.values
    listed = enumerate(given) if isinstance(given, tuple) else ()
    numbers += [(f"coefficients[{t}]", value) for t, value in listed]
    numbers += [] if isinstance(given, tuple) else [("coefficients", given)]
    numbers += [(f"initial[{position}].y", item.y) for position, item in enumerate(problem.initial)]
    yield from (place for place, value in numbers if isinstance(value, float))


def _coefficient_faults(problem: Problem) -> Iterator[str]:
    coefficients, horizon = problem.coefficients, int(problem.horizon)
    given = coefficients.values
    if coefficients.kind == "schedule":
        if isinstance(given, tuple) or given is None or not 0 < given < 1:
            yield "The schedule's delta is a probability of failure. Give a number between 0 and 1."
    elif isinstance(given, tuple) and len(given) != horizon:
        yield (
            f"The list has {counted(len(given), 'coefficient')} for a horizon of {horizon}. Give one for "
            "each history length from 0 on (null for those that the initial data cover), or a single number."
        )
    else:
        for t in range(len(problem.initial), horizon):
            value = coefficients.given_at(t)
            if value is None or value < 0:
                shown = "missing" if value is None else brief(value)
                yield f"The coefficient for history length {t} is {shown}. Give a number, 0 or more."
