"""What a search proved, in sentences. Each names what was judged, and against what."""

from collections.abc import Iterator

from certified_gp.judging import words
from certified_gp.numbers.exact.scalars import brief, counted
from certified_gp.search.eligibility import eligible_in_words
from certified_gp.search.problem.outcome import Outcome
from certified_gp.search.problem.problem import Problem
from certified_gp.search.problem.selectors import Exact
from certified_gp.status import Reason, Status

# The data that a campaign's steps are proved for, where those are not the measured ones.
_AS_IF = {
    "batches": (
        "A pick in a batch is proved as if each pick that was still waiting had given its recorded "
        "stand-in value. It need not be the best pick for the values that they really gave."
    ),
    "failing_regions": (
        "Where failures were taken for a region, a step is proved as if they had given their recorded "
        "stand-in value. The state leaves those values out."
    ),
    "corrections": "A pick made before a correction is proved for the value as it stood then.",
}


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
    """One claim a line. In a campaign, each also names the model and the data that it is about."""
    return [] if outcome.status is Status.INADMISSIBLE_MODEL else list(_claims(outcome))


def _claims(outcome: Outcome) -> Iterator[str]:
    problem, state, steps = outcome.problem, outcome.state, outcome.steps
    the = "For each recorded fit, the" if outcome.fits else "The"
    yield (
        f"{the} kernel matrix on the {counted(len(problem.candidates), 'candidate')} is symmetric and "
        "positive semidefinite (PSD)."
    )
    first, are_first = max(len(problem.initial), 1), isinstance(problem.selector, Exact)
    if outcome.is_campaign:
        yield from _of_campaign(outcome, are_first)
    else:
        if state is not None and state.t >= first:
            span = f"t = {first}" + (f" to {state.t}" if state.t > first else "")
            yield (
                "C_t, the covariance matrix of the first t observations, is positive definite for "
                f"{span}, so no posterior variance is negative."
            )
        if steps:
            yield words.of_steps(steps, are_first, eligible_in_words(problem))
    among = eligible_in_words(problem, bool(outcome.is_campaign and outcome.ledger().barred))
    if outcome.reason is Reason.COVARIANCE_SINGULAR:
        yield f"C_{len(outcome.trace)}, the covariance matrix of the whole trace, is singular."
    if outcome.reason is Reason.TOLERANCE_EXCEEDED and outcome.stop.refused is not None:
        yield words.of_missed_step(outcome.stop.refused, among)
    if outcome.reason is Reason.SCORE_BELOW_THRESHOLD and problem.stop_below is not None:
        yield words.of_low_scores(len(outcome.trace), among, problem.stop_below)


def _of_campaign(outcome: Outcome, are_first: bool) -> Iterator[str]:
    if outcome.steps:
        model = "the model recorded for it" if outcome.fits else "the problem's model"
        given = f"Under {model} and the values known at its time"
        yield words.of_steps(outcome.steps, are_first, "the candidates that could then be picked", given)
    if outcome.best_scores:
        yield from (text for name, text in _AS_IF.items() if name in outcome.extension_meanings())
    if outcome.state is not None:
        model = "the last fit" if outcome.fits else "the problem's model"
        yield f"The state encloses the posterior of {model}, given the trace as it stands now."
