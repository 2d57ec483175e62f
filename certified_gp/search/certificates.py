"""The one route from a judgement to a certificate (docs/auditing.md says what each kind proves)."""

from fractions import Fraction
from typing import Any

import numpy as np

from certified_gp.acquisitions.base import Acquisition
from certified_gp.domains.domain import Space
from certified_gp.judging.evidence.boxes import maximum_certificate
from certified_gp.judging.evidence.judgements import is_checkable, judgement_certificate
from certified_gp.judging.judgement import Judgement
from certified_gp.judging.model import Output
from certified_gp.judging.question import Question
from certified_gp.numbers.arithmetic.balls import ball, enclosure, working_precision
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import round_down, round_up
from certified_gp.search import justification
from certified_gp.search.loop import Loop
from certified_gp.search.problem.problem import InitialObservation, Problem
from certified_gp.search.problem.selectors import Replay

UNCERTIFIED = (
    "The checker has no copy of a score of your own. A kernel that no theorem makes positive semidefinite is "
    "covered only for UCB, EI and PI of one output, in a list or for a miss."
)
_LEAST_TOLERANCE = Fraction(1, 10**1000)  # a problem file can hold no number with very many more digits


def has_certificate(found: Judgement[Any]) -> bool:
    question = found.question
    if question is None or not question.model.outputs:
        return False
    return _is_plain(found, question) or is_checkable(question)


def _is_plain(found: Judgement[Any], question: Question[Any, Any]) -> bool:
    """Whether a search or a maximum states it: UCB, EI or PI of one output, with every point allowed."""
    domain, claim = question.domain, found.claim
    if not (isinstance(question.score, Acquisition) and question.score.is_checkable):
        return False
    if not isinstance(domain, Space):
        return domain.eligible is None and not found.contenders
    if found.is_good is False:
        return not domain.box.is_restricted
    output = question.model.outputs[0]
    has_one_unit = question.score.is_nonnegative or output.kernel.has_constant_diagonal
    if domain.box.is_restricted and not has_one_unit:
        return False  # the unit of the tolerance depends on an allowed point that a maximum does not state
    is_about_pick = claim is not None and claim.x == found.pick and (found.is_good or question.pick is None)
    return bool(is_about_pick) and output.slopes is None


def certificate_of(found: Judgement[Any]) -> dict[str, Any]:
    """The judgement as it is. A plain one is a search that repeats the pick, or a claim about a box."""
    if (question := found.question) is None or not has_certificate(found):
        raise InputError(f"there is no certificate for this. {UNCERTIFIED}")
    if not _is_plain(found, question):
        return judgement_certificate(found, question)
    pick, tolerance = found.pick, _replay_tolerance(found)
    if not isinstance(question.domain, Space):
        points = question.domain.points[0]
        description = f"Candidate {pick} was judged, and nothing is observed."
    elif found.claim is not None and found.is_good is not False:
        return maximum_certificate(found.claim, question)
    else:
        points, pick = ExactArray.of([pick, found.best]), 0
        description = "A pick from a box is candidate 0, and candidate 1 is a better point."
    search = {"acquisition": question.score, "description": description}
    search |= {} if question.pick is None else {"selector": Replay([pick], tolerance)}
    return _of_run(as_problem(question.model.outputs[0], points, 1, **search))


def status_certificate(output: Output, points: ExactArray) -> dict[str, Any]:
    """It proves only whether the output has a posterior at the points."""
    return _of_run(as_problem(output, points, description="The model of an audited step."))


def _of_run(problem: Problem) -> dict[str, Any]:
    loop = Loop(problem)
    loop.run()
    return justification.certificate(loop.outcome())


def _replay_tolerance(found: Judgement[Any]) -> Fraction | None:
    """A replay refuses a pick that is past its tolerance, which is on the scale of the score itself."""
    if found.verdict == "optimal":
        return Fraction(0)
    if found.is_good is None or (found.is_good and found.in_logarithms):
        return None
    if found.in_logarithms is None:
        allowed = found.allowed.low
        return allowed if not found.allowed.width else round_down(allowed, 4)
    if found.log_score is None or not found.in_scores.low:
        return Fraction(0)
    with working_precision(64):
        gap = ball(found.log_score.high).exp() * ball(found.allowed.low).expm1()
        allowed = round_up(enclosure(gap).high, 4)
    return allowed if _LEAST_TOLERANCE <= allowed < found.in_scores.low else Fraction(0)


def as_problem(output: Output, candidates: ExactArray, picks: int = 0, **more: Any) -> Problem:
    """A search problem with so many `picks` left, which is the form that a certificate stores.

    A problem's observations are at candidates, so the observed points follow them and may not be picked.
    """
    size, (points, sites) = len(candidates), _points_and_sites(output, candidates)
    noises, added = output.noise_variance, output.added
    shared = not noises.shape or len(noises.distinct()) <= 1
    initial = [
        InitialObservation(site, output.y.at(row), None, None if shared else noises.at(row))
        for row, site in enumerate(sites)
    ]
    if added.shape:
        # The appended points are never scored, so any value will do for them.
        added = added.take(np.minimum(np.arange(len(points)), size - 1))
    return Problem(
        candidates=points,
        kernel=output.kernel,
        mean=output.prior_means(points),
        noise_variance=next(iter(noises.distinct()), 0) if shared else 0,
        initial=initial,
        horizon=len(initial) + picks,
        limits=None if output.max_precision is None else {"max_precision": output.max_precision},
        selectable=size if len(points) > size else None,
        added_variance=added if any(added.distinct()) else None,
        **more,
    )


def _points_and_sites(output: Output, candidates: ExactArray) -> tuple[ExactArray, list[int]]:
    size, t = len(candidates), len(output.x)
    points = ExactArray.joined([candidates, output.x]) if t else candidates
    if not output.kernel.has_table:
        return points, list(range(size, size + t))
    sites = [min(points.equal_rows(size + row).tolist(), default=size) for row in range(t)]
    if any(site >= size for site in sites):
        raise InputError(
            "a matrix kernel has values at the candidates only, so each observation must be at one"
        )
    return candidates, sites
