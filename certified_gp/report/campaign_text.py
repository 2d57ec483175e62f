"""What a summary or a page says about refits, batches, failures, unplanned experiments and corrections."""

from collections.abc import Iterator, Sequence

from certified_gp.numbers.exact.scalars import brief, counted, exact_text
from certified_gp.search.problem.events import Corrected
from certified_gp.search.problem.outcome import Outcome
from certified_gp.search.problem.selectors import Exact
from certified_gp.status import Reason

_LISTED = 12


def answers(outcome: Outcome) -> dict[int, str]:
    """For each pick, by its number, the value that it gave or a word on why there is none."""
    return {
        row.number: brief(row.y)
        if row.y is not None
        else "unavailable"
        if row.kind == "unobserved"
        else row.kind
        for row in outcome.rows()
        if row.number is not None
    }


def notes(outcome: Outcome) -> Iterator[tuple[str, str]]:
    """What the table of picks does not show, each with a title."""
    rows = outcome.rows() if outcome.is_campaign else []
    if unplanned := [
        f"y = {brief(r.y)} at candidate {r.index}" for r in rows if r.kind == "unplanned" and r.y is not None
    ]:
        yield "Not suggested", _listed(unplanned)
    if failed := [f"candidate {row.index}" for row in rows if row.kind == "failed"]:
        yield "Given up", _listed(failed)
    corrections = [event for event in outcome.events if isinstance(event, Corrected)]
    if corrected := [
        f"a value at candidate {c.index} {'was taken back' if c.y is None else f'became {brief(c.y)}'}"
        for c in corrections
    ]:
        yield "Corrected", _listed(corrected)
    if outcome.fits:
        fit = outcome.fits[-1]
        lengths = ", ".join(brief(length, 3) for length in fit.lengthscale[:_LISTED])
        lengths += ", ..." * (len(fit.lengthscale) > _LISTED)
        yield (
            "Last fit, not certified",
            f"mean {brief(fit.mean)}, variance {brief(fit.variance, 3)}, noise variance "
            f"{brief(fit.noise_variance, 3)}, length scales {lengths}",
        )


def proved(outcome: Outcome) -> list[str]:
    """What a campaign proved, one claim a line. Each names the model and the data that it is about."""
    used, size = outcome.extension_meanings(), len(outcome.problem.candidates)
    kernel = (
        f"The kernel of each of the {counted(len(outcome.fits), 'recorded fit')}"
        if outcome.fits
        else "The kernel"
    )
    claims = [f"{kernel} is symmetric and PSD on all {size:,} candidates."]
    if outcome.steps:
        model = "the model recorded for it" if outcome.fits else "the problem's model"
        within = (
            "is the candidate of least index with the best score, among those that could then be picked"
            if isinstance(outcome.problem.selector, Exact)
            else f"is within its δ, at most {exact_text(max(outcome.deltas))}, of the best score among the "
            "candidates that could then be picked"
        )
        claims.append(f"Under {model} and the values known at its time, each pick {within}.")
    if "batches" in used:
        claims.append(
            "A pick in a batch is proved as if each pick that was still waiting had given its recorded "
            "stand-in value. It need not be the best pick for the values that they really gave."
        )
    if "corrections" in used and outcome.steps:
        claims.append("A pick made before a correction is proved for the value as it stood then.")
    if outcome.state is not None:
        model = "the last fit" if outcome.fits else "the problem's model"
        claims.append(f"The state encloses the posterior of {model}, given the trace as it stands now.")
    if outcome.reason is Reason.COVARIANCE_SINGULAR:
        claims.append(f"C_{len(outcome.trace)} is singular.")
    return claims


def _listed(texts: Sequence[str]) -> str:
    more = f"; and {len(texts) - _LISTED:,} more" if len(texts) > _LISTED else ""
    return "; ".join(texts[:_LISTED]) + more
