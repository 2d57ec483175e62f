"""Judge a saved failure again."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from certified_gp.formats.documents import load_document
from certified_gp.formats.problem_file import problem_from_dict, require_format
from certified_gp.judging.question import Question
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.scalars import exact, nonnegative, whole_number
from certified_gp.testing.answers import Reply
from certified_gp.testing.backends import BackEnd, call, judge_answer
from certified_gp.testing.case import Case
from certified_gp.testing.failures import FORMAT, OracleFailure, saved
from certified_gp.testing.judging import judge_claims, judge_existence
from certified_gp.testing.picks import judge_pick
from certified_gp.testing.truth import MOMENTS, Truth

_Judging = Callable[[], OracleFailure | None]


def replay(path: str | Path, backend: BackEnd | None = None) -> None:
    """Judge a saved failure afresh. With `backend`, its answer to the saved case replaces the saved one."""
    __tracebackhide__ = True
    document = load_document(path)
    with located(str(path)):
        try:
            require_format(document, FORMAT)
            judging = (_read_case if document["kind"] == "backend" else _read_claim)(document, backend)
        except KeyError as error:
            raise InputError(f"the key {error} is missing") from None
        except TypeError as error:
            raise InputError(f"it is not laid out as a saved failure: {error}") from None
    if failure := judging():
        failure.path = Path(path)
        raise saved(failure)


def _read_case(document: dict[str, Any], backend: BackEnd | None) -> _Judging:
    case, tolerance = Case(**document["case"]), nonnegative("tolerance", document["tolerance"])
    stored = Reply.read(document["answer"], case.truth)
    return lambda: judge_answer(case, stored if backend is None else call(backend, case), tolerance)


def _read_claim(document: dict[str, Any], backend: BackEnd | None) -> _Judging:
    if backend is not None:
        raise InputError("this file holds no whole case to run a back end on, as those of assert_backend do")
    problem, fields = problem_from_dict(document["problem"]), document["claim"]
    numbering = None if document["numbering"] is None else list(map(whole_number, document["numbering"]))
    if numbering is not None and len(numbering) != len(problem.candidates):
        raise InputError("numbering: give one index for each candidate")
    if (truth := Truth(problem, numbering=numbering)).stop:
        return partial(judge_existence, truth)
    if fields is None:
        raise InputError("claim: there is none, so there is nothing to judge")
    index, is_moment = whole_number(fields["index"]), "quantity" in fields
    if (is_moment or numbering is not None) and not 0 <= index < len(problem.candidates):
        raise InputError("claim.index: it is not the index of a candidate")
    if not is_moment:
        if problem.horizon != len(problem.initial) + 1:
            raise InputError("problem.horizon: a pick needs one step after the initial data")
        question = Question.carried(truth.selection, index, nonnegative("tolerance", fields["tolerance"]))
        return partial(judge_pick, truth, index, question, bool(fields["least_index"]))
    if fields["quantity"] not in MOMENTS:
        raise InputError("claim.quantity: it must be mean or variance")
    absolute, relative = (nonnegative(f"claim.{name}", fields[name]) for name in ("absolute", "relative"))
    return partial(
        judge_claims, truth, fields["quantity"], {index: (exact(fields["value"]), absolute, relative)}
    )
