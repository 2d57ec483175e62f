"""What a search proved, in sentences. Each names what was judged, and against what."""

from collections.abc import Iterator

from certified_gp.numbers.exact.scalars import brief, counted, exact_text
from certified_gp.report import campaign_text
from certified_gp.report.text import at_least
from certified_gp.search.eligibility import eligible_in_words
from certified_gp.search.problem.outcome import Outcome
from certified_gp.search.problem.problem import Problem
from certified_gp.search.problem.selectors import Exact
from certified_gp.status import Reason, Status


def score_definition(problem: Problem) -> str:
    rule = problem.acquisition.replace(minimize=problem.minimize)
    added = ", with the added variance" * (problem.added_variance is not None)
    text = (
        f"The score is the {rule.title}, {rule.formula()}. Here μ is the posterior mean and s is the "
        f"posterior standard deviation{added}."
    )
    if problem.uses_coefficients:
        return f"{text} The coefficient is {coefficients(problem)}."
    return f"{text} {rule.legend(has_data=bool(problem.initial))}".rstrip()


def coefficients(problem: Problem) -> str:
    kind, values = problem.coefficients.kind, problem.coefficients.values
    if values is None or isinstance(values, tuple):
        return "not given" if values is None else "given for each number of observations"
    opening = {"b": "b = ", "beta": "b = √", "schedule": "set by the GP-UCB schedule, with delta = "}
    return opening[kind] + brief(values)


def proved(outcome: Outcome) -> list[str]:
    """One claim a line."""
    if outcome.status is Status.INADMISSIBLE_MODEL:
        return []
    claims = campaign_text.proved(outcome) if outcome.is_campaign else list(_about_steps(outcome))
    return [*claims, *_about_the_stop(outcome)]


def _about_steps(outcome: Outcome) -> Iterator[str]:
    problem, state, among = outcome.problem, outcome.state, eligible_in_words(outcome.problem)
    yield (
        f"The kernel matrix on the {counted(len(problem.candidates), 'candidate')} is symmetric and positive "
        "semidefinite (PSD)."
    )
    first = max(len(problem.initial), 1)
    if state is not None and state.t >= first:
        span = f"t = {first}" + (f" to {state.t}" if state.t > first else "")
        yield (
            "C_t, the covariance matrix of the first t observations, is positive definite for "
            f"{span}, so no posterior variance is negative."
        )
    if outcome.steps and isinstance(problem.selector, Exact):
        yield f"Each pick has the best score among {among}. A tie went to the least index."
    elif outcome.steps:
        yield (
            f"Each pick's score is at most its δ below the best score among {among}. The largest δ is "
            f"{exact_text(max(outcome.deltas))}."
        )
    if outcome.reason is Reason.COVARIANCE_SINGULAR:
        yield f"C_{len(outcome.trace)}, the covariance matrix of the whole trace, is singular."


def _about_the_stop(outcome: Outcome) -> Iterator[str]:
    problem, refused = outcome.problem, outcome.stop.refused
    among = eligible_in_words(problem, bool(outcome.is_campaign and outcome.ledger().barred))
    if refused is not None and outcome.reason is Reason.TOLERANCE_EXCEEDED:
        yield (
            f"Candidate {refused.index} was not taken. Its score is at least {at_least(refused.delta_floor)} "
            f"below the best score among {among}."
        )
    if outcome.reason is Reason.SCORE_BELOW_THRESHOLD and problem.stop_below is not None:
        yield (
            f"After {counted(len(outcome.trace), 'observation')}, the best score among {among} is at most "
            f"{exact_text(problem.stop_below)}."
        )
