"""Assertions about whole cases: on all that a back end returns, or on one quantity at a time."""

from collections import Counter
from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import Any

from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import brief, counted, exact_text, nonnegative, shorten
from certified_gp.testing import suite
from certified_gp.testing.answers import Reply
from certified_gp.testing.case import Case
from certified_gp.testing.causes import WrongCase, likely_causes
from certified_gp.testing.conditioning import Grade
from certified_gp.testing.failures import (
    Folder,
    Mismatch,
    OracleFailure,
    gathered,
    is_shrinking,
    refuted_first,
    saved,
    with_record,
)
from certified_gp.testing.judging import judge_existence, judge_quantity
from certified_gp.testing.picks import excusing, judge_pick
from certified_gp.testing.quantities import LIKELIHOOD_GRADIENT
from certified_gp.testing.triggers import cures
from certified_gp.testing.truth import MOMENTS

BackEnd = Callable[[Case], Any]


def assert_backend(
    backend: BackEnd,
    cases: Case | Iterable[Case] | None = None,
    *,
    kernels: str | Iterable[str] | None = None,
    tolerance: Any = None,
    save_to: Folder = None,
    **choices: Any,
) -> dict[str, int]:
    """Prove a back end right on `cases`, and return how many of each grade it passed.

    `backend(case)` returns `(mean, variance)`, `(mean, variance, pick)`, or a dict with any of these keys.
    Values may be lists, NumPy arrays or torch tensors.

    - `mean`, `variance`: One number for each candidate.
    - `pick`: The index of a candidate with the best score.
    - `covariance`: The M × M posterior covariance of the latent function.
    - `log_likelihood`: The log marginal likelihood of all observations together, with its constant −(t/2)
      log 2π.
    - `log_likelihood_gradient`: A dict of its derivatives, for any of the hyperparameters below.
    - `mean_gradient`, `variance_gradient`: M × d arrays of derivatives in the candidate's coordinates.
    - `log_ei`, `log_pi`: The natural logarithm of EI or PI at each candidate. A score of 0 has the logarithm
      `-inf`.

    Everything that it returns is judged, with one exception. A case with thousands of candidates has a
    `sample` of 12, which are spread from the first to the last. The covariance, the gradients in x, log EI
    and log PI are judged only there. Means, variances and picks are always judged in full.

    The hyperparameters are `noise_variance`, `prior_mean`, and those of the kernel: `variance`,
    `lengthscale`, `alpha`, `period` and `offset`. In a sum or product, `"1.lengthscale"` belongs to the
    second part. A derivative has the shape of its hyperparameter. It is taken in the number itself, so
    divide a derivative in log θ by θ.

    A Matérn kernel with ν ≤ ½ has no derivative in x where a candidate lies on an observed point, and the
    Tanimoto kernel has none where both are zero vectors. The gradients in x of such a candidate are not
    judged.

    Without `cases` it gets `default_cases(kernels, **choices)`. Without `tolerance`, each case has its own.
    Every case is run, and the error lists those that fail, with their likely causes.
    """
    __tracebackhide__ = True
    if not callable(backend):
        raise InputError(f"{shorten(backend)} is not a function from a Case to (mean, variance)")
    allowed = None if tolerance is None else nonnegative("tolerance", tolerance)
    chosen = _chosen_cases(cases, choices if kernels is None else {"kernels": kernels, **choices})
    failed: list[tuple[Case, Reply, OracleFailure]] = []
    for position, case in enumerate(chosen):
        answer = call(backend, case)
        if error := _failure(case, answer, allowed, save_to):
            error.case = case.name or f"number {position}"
            failed.append((case, answer, error))
    if failed:
        causes = [] if is_shrinking() else _causes(backend, failed, len(chosen), allowed)
        raise gathered([error for *_, error in failed], len(chosen), causes) from failed[0][2].__cause__
    passed = Counter(case.grade for case in chosen)
    return {grade.value: passed[grade] for grade in Grade if passed[grade]}


def assert_covariance(case: Case, covariance: Any, *, tolerance: Any = None, save_to: Folder = None) -> None:
    """Prove the M × M posterior covariance of the latent function at the candidates."""
    __tracebackhide__ = True
    _assert_values(case, tolerance, save_to, covariance=covariance)


def assert_log_likelihood(
    case: Case, value: Any = None, gradient: Any = None, *, tolerance: Any = None, save_to: Folder = None
) -> None:
    """Prove the log marginal likelihood of all observations, its `gradient`, or both.

    `gradient` is a dict from names of hyperparameters, such as "lengthscale" and "noise_variance", to the
    derivatives in those numbers themselves, and not in their logarithms.
    """
    __tracebackhide__ = True
    _assert_values(case, tolerance, save_to, log_likelihood=value, **{LIKELIHOOD_GRADIENT: gradient})


def assert_gradients(
    case: Case, mean: Any = None, variance: Any = None, *, tolerance: Any = None, save_to: Folder = None
) -> None:
    """Prove the gradients in x of the mean, the variance or both. Each has one row for each candidate."""
    __tracebackhide__ = True
    _assert_values(case, tolerance, save_to, mean_gradient=mean, variance_gradient=variance)


def assert_log_improvement(
    case: Case, ei: Any = None, pi: Any = None, *, tolerance: Any = None, save_to: Folder = None
) -> None:
    """Prove the natural logarithms of EI, PI or both at the candidates, for the case's `best` and `xi`."""
    __tracebackhide__ = True
    _assert_values(case, tolerance, save_to, log_ei=ei, log_pi=pi)


def call(backend: BackEnd, case: Case) -> Reply:
    try:
        returned = backend(case.replace())  # a copy, since a back end may work in place
    except Exception as error:
        return Reply({}, None, f"The back end raised {type(error).__name__}: {error}", error)
    try:
        return Reply.of(returned, case.truth)
    except InputError as error:
        return Reply({}, None, f"The back end's answer cannot be read: {error}")


def judge_answer(case: Case, answer: Reply, tolerance: Fraction) -> OracleFailure | None:
    """One failure that tells of every quantity which is not proved. Those proved wrong come first."""
    truth = case.truth
    if truth.stop or answer.fault:
        found: dict[str, OracleFailure | None] = {"answer": judge_existence(truth) or Mismatch(answer.fault)}
    else:
        found = {
            name: judge_quantity(truth, name, values, tolerance) for name, values in answer.values.items()
        }
        if answer.pick is not None:
            found["pick"] = judge_pick(truth, answer.pick, excusing(truth, answer.pick, tolerance))
    names = {error: name for name, error in found.items() if error}
    if not (errors := refuted_first(names)):
        return None
    whole = type(errors[0])("\n".join([*map(str, errors), _description(case, tolerance)]))
    whole.candidate, whole.quantities = errors[0].candidate, tuple(names[error] for error in errors)
    whole.__cause__ = answer.exception
    return whole


def _description(case: Case, tolerance: Fraction) -> str:
    count, columns = case.candidates.shape
    return (
        f"{f'Case {case.name}' if case.name else 'The case'} has {counted(len(case.y), 'observation')} and "
        f"{counted(count, 'candidate')} in {counted(columns, 'dimension')}.\nIts condition number is "
        f"{case.condition:.2g}, which has the grade {case.grade}. The tolerance is {brief(tolerance)}."
    )


def _failure(case: Case, answer: Reply, tolerance: Fraction | None, save_to: Folder) -> OracleFailure | None:
    allowed = case.tolerance if tolerance is None else tolerance
    if (error := judge_answer(case, answer, allowed)) is None:
        return None
    record = {"kind": "backend", "case": case.to_dict(), "tolerance": exact_text(allowed)}
    return with_record(error, {**record, "answer": answer.to_dict()}, save_to)


def _causes(
    backend: BackEnd, failed: list[tuple[Case, Reply, OracleFailure]], total: int, tolerance: Fraction | None
) -> list[str]:
    def passes(case: Case, changed: Case) -> bool:
        allowed = case.tolerance if tolerance is None else tolerance
        return judge_answer(changed, call(backend, changed), allowed) is None

    wrong = [(case, answer) for case, answer, error in failed if {*MOMENTS} & {*error.quantities}]
    found = likely_causes([WrongCase(*both) for both in wrong])
    lines = [
        f"Likely cause: {words} A model with this fault gives the same wrong numbers "
        f"in {counted(len(cases), 'case')}."
        for words, cases in found
    ]
    explained = {each.case for _, cases in found for each in cases}
    left = [(case, error) for case, _, error in failed if case not in explained and not case.truth.stop]
    if left and total > 1 and (changes := cures(left, passes)):
        lines.append(
            f"Likely trigger: some of the {'other ' * bool(found)}failed cases were run again, and "
            f"each passed when {', and also when '.join(changes)}."
        )
    return lines


def _assert_values(case: Case, tolerance: Any, save_to: Folder, **values: Any) -> None:
    __tracebackhide__ = True
    if not isinstance(case, Case):
        raise InputError(f"{shorten(case)} is not a certified_gp.testing.Case")
    given = {name: value for name, value in values.items() if value is not None}
    if not given:
        raise InputError("give at least one value; there is nothing to assert")
    allowed = None if tolerance is None else nonnegative("tolerance", tolerance)
    if error := _failure(case, Reply.of(given, case.truth), allowed, save_to):
        raise saved(error)


def _chosen_cases(cases: Case | Iterable[Case] | None, choices: dict[str, Any]) -> list[Case]:
    for name in choices:
        if name not in suite.CHOICES:
            raise InputError(f"{shorten(name)} is not one of tolerance, save_to, {', '.join(suite.CHOICES)}")
        if cases is not None:
            raise InputError(f"{name} chooses among the bundled cases; give it or cases, not both")
    if cases is None:
        cases = suite.default_cases(**choices)
    chosen = list(cases) if isinstance(cases, Iterable) else [cases]
    if not chosen or not all(isinstance(case, Case) for case in chosen):
        raise InputError("cases: give one or more of certified_gp.testing.Case")
    return chosen
