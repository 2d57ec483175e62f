"""The checks that come before any posterior. They run in the order of rule V1 of the certificate format."""

import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from certified_gp import kernels
from certified_gp.definiteness.decision import MAX_ELIMINATION, Decision, least_eigenvalue_bound
from certified_gp.exact import limits
from certified_gp.exact.arrays import ExactArray
from certified_gp.exact.numbers import Number, brief, exact_text, finite, round_up
from certified_gp.outcomes.records import Stop
from certified_gp.outcomes.status import Reason, Verdict
from certified_gp.problem.problem import Problem


def first_fault(problem: Problem) -> Stop | None:
    """The first rule that the problem breaks, leaving aside whether its kernel is PSD."""
    fault = next(_faults(problem), None)
    if fault is None:
        digits = _entry_digits(problem.kernel, problem.candidates.points)
        limits.require_at_most(digits, limits.KERNEL_ENTRY_DIGITS, "kernel: the digits in an exact entry")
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
            f"There are {given} initial observations, but the horizon, which counts them too, is {horizon}. "
            f"Raise it to {given} or more.",
        )
    for place in _non_finite_places(problem):
        yield Stop(Reason.NOT_FINITE, f"{place} is not a finite number. Correct it or remove it.")
    for position, item in enumerate(problem.initial):
        if item.index is None or not 0 <= item.index < size:
            yield Stop(
                Reason.SITE_NOT_A_CANDIDATE,
                f"initial[{position}] is not at a candidate. Give an index from 0 to {size - 1} or the exact "
                "coordinates of a candidate, or add the site to the candidates.",
            )
    for name, values in (("mean", problem.mean), ("added_variance", problem.added_variance)):
        if values is not None and values.shape not in ((), (size,)):
            message = (
                f"{name} has {len(values)} values. Give one number, or one for each of the {size} candidates."
            )
            yield Stop(Reason.SIZE_MISMATCH, message)
    leaves = list(problem.kernel.leaves())
    for leaf in leaves:
        for message in _size_faults(leaf, size, problem.candidates.dimension):
            yield Stop(Reason.SIZE_MISMATCH, message)
    for leaf in leaves:
        for message in _parameter_faults(leaf):
            yield Stop(Reason.INVALID_KERNEL_PARAMETER, message)
    for place, noise in _noises(problem):
        if noise < 0:
            yield Stop(Reason.NEGATIVE_NOISE, f"{place} is {brief(noise)}. A variance must be 0 or more.")
    if problem.added_variance is not None and problem.added_variance.first_negative() is not None:
        yield Stop(Reason.NEGATIVE_NOISE, "added_variance is negative. A variance must be 0 or more.")
    for message in _coefficient_faults(problem):
        yield Stop(Reason.INVALID_COEFFICIENT, message)


def _noises(problem: Problem) -> Iterator[tuple[str, Number]]:
    yield "noise_variance", problem.noise_variance
    for position, item in enumerate(problem.initial):
        if item.noise_variance is not None:
            yield f"initial[{position}].noise_variance", item.noise_variance


def _non_finite_places(problem: Problem) -> Iterator[str]:
    arrays = [("candidates", problem.candidates.columns), ("mean", problem.mean)]
    numbers: list[tuple[str, Number | None]] = [*_noises(problem)]
    if problem.added_variance is not None:
        arrays.append(("added_variance", problem.added_variance))
    for leaf in problem.kernel.leaves():
        if isinstance(leaf, kernels.Matrix):
            arrays.append(("The kernel's matrix", leaf.values))
        elif isinstance(leaf, kernels.Named):
            parameters = leaf.parameters().items()
            numbers += [
                (f"The {leaf.type} kernel's {name}", v) for name, values in parameters for v in values
            ]
    given = problem.coefficients.values
    listed = enumerate(given) if isinstance(given, tuple) else ()
    numbers += [(f"coefficients[{t}]", value) for t, value in listed]
    numbers += [] if isinstance(given, tuple) else [("coefficients", given)]
    numbers += [(f"initial[{position}].y", item.y) for position, item in enumerate(problem.initial)]
    for name, array in arrays:
        if (position := array.first_non_finite()) is not None:
            yield name + "".join(f"[{index}]" for index in position)
    yield from (place for place, value in numbers if isinstance(value, float))


def _size_faults(leaf: kernels.Kernel, size: int, dimension: int) -> Iterator[str]:
    if isinstance(leaf, kernels.Matrix) and leaf.values.shape != (size, size):
        rows, columns = leaf.values.shape
        yield (
            f"The kernel's matrix is {rows} × {columns}. Give one row and column for each of the {size} "
            "candidates."
        )
    if isinstance(leaf, kernels.Named):
        read = leaf.columns(dimension)
        if not all(0 <= column < dimension for column in read):
            yield f"The {leaf.type} kernel's dims name a column that is not there. Use 0 to {dimension - 1}."
        single = isinstance(leaf, kernels.ExpSineSquared)
        for name, values in leaf.parameters().items():
            if len(values) != 1 and (single or len(values) != len(read)):
                choice = "" if single else f", or one for each of the {len(read)} columns that it reads"
                yield f"The {leaf.type} kernel's {name} has {len(values)} values. Give one number{choice}."


def _parameter_faults(leaf: kernels.Kernel) -> Iterator[str]:
    for name, values in leaf.parameters().items() if isinstance(leaf, kernels.Named) else ():
        for value in values:
            if name == "degree" and (value < 0 or value % 1):
                yield f"The polynomial kernel's degree is {brief(value)}. Give a whole number, 0 or more."
            if name in ("lengthscale", "period", "nu", "alpha") and value <= 0:
                yield f"The {leaf.type} kernel's {name} is {brief(value)}. Give a positive number."


def _coefficient_faults(problem: Problem) -> Iterator[str]:
    coefficients, horizon = problem.coefficients, int(problem.horizon)
    given = coefficients.values
    if coefficients.kind == "schedule":
        if isinstance(given, tuple) or given is None or not 0 < given < 1:
            yield "The schedule's delta is a probability of failure. Give a number between 0 and 1."
    elif isinstance(given, tuple) and len(given) != horizon:
        yield (
            f"There are {len(given)} coefficients for a horizon of {horizon}. Give one for each "
            "history length "
            "from 0 on (null for those that the initial data cover), or a single number."
        )
    else:
        for t in range(len(problem.initial), horizon):
            value = coefficients.given_at(t)
            if value is None or value < 0:
                shown = "missing" if value is None else brief(value)
                yield f"The coefficient for history length {t} is {shown}. Give a number, 0 or more."


def _entry_digits(kernel: kernels.Kernel, points: ExactArray) -> int:
    """Roughly how long an exact entry can get, since powers and products multiply lengths."""
    if isinstance(kernel, kernels.Combination):
        parts = [_entry_digits(part, points) for part in kernel.kernels]
        return sum(parts) if isinstance(kernel, kernels.Product) else max(parts)
    if not isinstance(kernel, kernels.Named):
        return 0
    own = max(_digits(value) for values in kernel.parameters().values() for value in values)
    if isinstance(kernel, kernels.Polynomial):
        return own + int(kernel.degree) * (own + 2 * _coordinate_digits(points))
    if (
        isinstance(kernel, kernels.RationalQuadratic)
        and kernel.alpha % 1 == 0
        and kernel.alpha <= limits.DEGREE
    ):
        return own + int(kernel.alpha) * 2 * (own + _coordinate_digits(points))
    return own


def _digits(value: Number) -> int:
    return math.ceil(max(map(abs, Fraction(value).as_integer_ratio())).bit_length() * math.log10(2))


def _coordinate_digits(points: ExactArray) -> int:
    if not points.are_doubles:
        return max(_digits(value) for value in points.distinct() if not isinstance(value, float))
    exponents = np.frexp(points.nearest)[1]
    return math.ceil((53 + int(np.abs(exponents).max())) * math.log10(2))


def kernel_fault(decision: Decision | None) -> Stop | None:
    """Why a kernel that no theorem covers is not admitted, if it is not."""
    if decision is None or decision.is_psd:
        return None
    reason = {
        Verdict.INDEFINITE: Reason.KERNEL_INDEFINITE,
        Verdict.NOT_SYMMETRIC: Reason.KERNEL_NOT_SYMMETRIC,
    }
    return Stop(reason.get(decision.verdict, Reason.KERNEL_UNDECIDED), describe(decision), decision.witness)


def describe(decision: Decision) -> str:
    """A verdict on a matrix in words, with what to do about a bad one."""
    prior, witness = decision.prior, decision.witness
    if decision.is_psd:
        rank = prior.size - len(decision.nulls.eliminated)
        singular = f"positive semidefinite and singular, with rank {rank}"
        return (
            f"The {prior.size} × {prior.size} matrix is "
            f"{singular if rank < prior.size else 'positive definite'}."
        )
    if witness is None:
        return (
            "The kernel matrix was neither proved PSD nor refuted. Use a kernel that a theorem makes PSD, or "
            f"raise limits.max_precision. Beyond float64, at most {MAX_ELIMINATION:,} rows can be decided."
        )
    if decision.verdict is Verdict.NOT_SYMMETRIC:
        i, j = witness.indices
        values = ""
        if isinstance(prior.kernel, kernels.Matrix):
            a, b = prior.kernel.values.at(i, j), prior.kernel.values.at(j, i)
            values = f", by {brief(abs(finite(a) - finite(b)), 3)}"
        return (
            f"The matrix is not symmetric: entries [{i}][{j}] and [{j}][{i}] differ{values}. Make them equal."
        )
    bound = round_up(least_eigenvalue_bound(decision), 3)
    size = f"at most {exact_text(bound)}" if bound else "negative"
    advice = (
        "If it is a rounded table of a kernel such as the RBF, name that kernel instead: rounding alone can "
        "make a table indefinite."
        if prior.has_table
        else "Use a kernel that is PSD by its form: no negative variance or offset, and periodic rather than "
        "exp_sine_squared in more than one dimension."
    )
    return f"The matrix is not PSD: the witness u has uᵀKu < 0, and the least eigenvalue is {size}. {advice}"
