"""Judge a saved failure again."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from certified_gp.formats.documents import load_document
from certified_gp.formats.problem_file import problem_from_dict, require_format
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.scalars import exact, nonnegative, whole_number
from certified_gp.search.problem.problem import Problem
from certified_gp.testing.answers import Reply
from certified_gp.testing.backends import BackEnd, call, judge_answer
from certified_gp.testing.case import Case
from certified_gp.testing.failures import FORMAT, failure, saved
from certified_gp.testing.judging import MomentClaim, PickClaim, judge_existence, judge_moments, judge_pick
from certified_gp.testing.truth import Truth


def replay(path: str | Path, backend: BackEnd | None = None) -> None:
    """Judge a saved failure afresh. With `backend`, its answer to the saved case replaces the saved one."""
    __tracebackhide__ = True
    document, cause, numbering = load_document(path), None, None
    with _reading(path):
        require_format(document, FORMAT)
        whole_case = document["kind"] == "backend"
        if whole_case:
            case, tolerance = Case(**document["case"]), nonnegative("tolerance", document["tolerance"])
            answer = Reply.read(document["answer"], case.truth)
        elif backend is not None:
            raise InputError(
                "this file holds no whole case to run a back end on, as those of assert_backend do"
            )
        else:
            problem = problem_from_dict(document["problem"])
            claim, numbering = _read_claim(document, problem)
    if whole_case:
        answer, cause = (answer, None) if backend is None else call(backend, case)
        finding = judge_answer(case, answer, tolerance)
    else:
        truth = Truth(problem)
        finding = judge_existence(truth)
        if finding is None and isinstance(claim, MomentClaim):
            finding = judge_moments(truth, [claim], numbering)
        elif finding is None and isinstance(claim, PickClaim):
            finding = judge_pick(truth, claim, numbering)
    if finding:
        error = failure(finding)
        error.path = Path(path)
        if numbering is not None and error.candidate is not None:
            error.candidate = numbering[error.candidate]
        raise saved(error) from cause


@contextmanager
def _reading(path: str | Path) -> Iterator[None]:
    with located(str(path)):
        try:
            yield
        except KeyError as error:
            raise InputError(f"the key {error} is missing") from None
        except TypeError as error:
            raise InputError(f"it is not laid out as a saved failure: {error}") from None


def _read_claim(
    document: dict[str, Any], problem: Problem
) -> tuple[MomentClaim | PickClaim | None, list[int] | None]:
    fields, size = document["claim"], len(problem.candidates)
    numbering = None if document["numbering"] is None else list(map(whole_number, document["numbering"]))
    if fields is None:
        if Truth(problem).exists:
            raise InputError("claim: there is none, so there is nothing to judge")
        return None, None
    index = whole_number(fields["index"])
    is_moment = "quantity" in fields
    if numbering is not None and len(numbering) != size:
        raise InputError("numbering: give one index for each candidate")
    if (is_moment or numbering is not None) and not 0 <= index < size:
        raise InputError("claim.index: it is not the index of a candidate")
    if not is_moment:
        if problem.horizon != len(problem.initial) + 1:
            raise InputError("problem.horizon: a pick needs one step after the initial data")
        return PickClaim(
            index, nonnegative("tolerance", fields["tolerance"]), bool(fields["least_index"])
        ), numbering
    if fields["quantity"] not in ("mean", "variance"):
        raise InputError("claim.quantity: it must be mean or variance")
    allowed = (nonnegative(f"claim.{name}", fields[name]) for name in ("absolute", "relative"))
    return MomentClaim(fields["quantity"], index, exact(fields["value"]), *allowed), numbering
