"""An audit's claims as sentences. Each is built from what a step judged, and what it proved."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from fractions import Fraction

from certified_gp.auditing.verdicts import (
    ASTRAY,
    AT_BOUND,
    BETTER_FIT,
    OPEN_PICK,
    REPEATED,
    SCORE_OFF,
    Accuracy,
    AuditOutcome,
    AuditVerdict,
    Blame,
    StepAudit,
)
from certified_gp.judging import words
from certified_gp.judging.words import BEST_SCORED, listed
from certified_gp.numbers.arithmetic.balls import ball, enclosure, working_precision
from certified_gp.numbers.exact.scalars import counted
from certified_gp.report.text import at_least

Steps = Sequence[StepAudit]
_LOG_OF_A_FACTOR = Fraction(7, 10)  # from about 2 on, a miss is given as a factor
_NOT_ASKED = "no pick was judged"
_LEADS = {0: "No wrong pick", 1: "Fault found", 2: "Incomplete", 7: "Undecided"}
_WITHOUT_POSTERIOR = {
    AuditVerdict.POSTERIOR_SOLVE_UNAVAILABLE: "the model has no posterior",
    AuditVerdict.INADMISSIBLE_MODEL: "the model is not a valid Gaussian process",
}
_ACCURACIES = {
    Accuracy.ACCURATE: "accurate",
    Accuracy.UNDECIDED: "neither proved accurate nor proved inaccurate",
    Accuracy.INACCURATE: "inaccurate",
    Accuracy.UNUSABLE: "missing or not finite",
}
_TROUBLES = {
    BETTER_FIT: "a far better fit exists",
    AT_BOUND: "the length scale is stuck at its bound",
    REPEATED: "the pick repeats an earlier experiment",
    SCORE_OFF: "the library's own score of its pick is off",
}
_OWNERS = {
    Blame.OPTIMISER: "the library's optimiser, which did not find the best point",
    Blame.ARITHMETIC: "the library's arithmetic, which made its scores wrong",
    Blame.DELIBERATE: "a deliberate choice of the library",
    None: "not known",
}


def headline(outcome: AuditOutcome) -> str:
    """What was proved, of which picks and against what. It begins with "Healthy" if every step is."""
    steps = outcome.steps
    clauses = [
        *(_one_decision(steps[0]) if len(steps) == 1 else _decisions(steps)),
        *_troubles(steps),
        *_accuracies(steps),
    ]
    # That nothing was asked is no news, so it comes last.
    clauses.sort(key=lambda clause: clause.startswith(_NOT_ASKED))
    lead = "Healthy" if outcome.healthy else _LEADS[outcome.exit_code()]
    if lead == _LEADS[0] and not any(step.question and step.question.real_pick for step in steps):
        lead = "No wrong maximiser"
    first, *others = clauses or ["nothing could be measured"]
    return " ".join([f"{lead}: {first}.", *map(sentence, others)])


def count_text(steps: Steps) -> str:
    """The lead of a run's summary, such as "6 of 18 picks missed"."""
    picks = [step for step in steps if step.question is not None or step.is_missing]
    noun = "pick" if all(step.question is None or step.question.real_pick for step in picks) else "step"
    total, good, missed = counted(len(picks), noun), sum(step.is_good for step in picks), len(misses(picks))
    unbeaten = sum(any(finding.code == OPEN_PICK for finding in step.findings) for step in picks)
    if missed:
        lead = f"{missed:,} of {total} missed"
    elif unbeaten and not good:
        lead = f"no better point was found for {unbeaten:,} of {total}"
    else:
        lead = f"{good:,} of {total} proved good" if picks else f"no pick was judged in {len(steps):,} steps"
    codes = [{finding.code for finding in step.findings} for step in steps]
    others = {
        "could not be logged": sum(step.is_missing for step in steps),
        "could not be read": sum(step.error is not None for step in steps),
        "had no posterior": sum(step.verdict in _WITHOUT_POSTERIOR for step in steps),
        "had a poor fit": sum(not {BETTER_FIT, AT_BOUND}.isdisjoint(found) for found in codes),
        "repeated an experiment": sum(REPEATED in found for found in codes),
    }
    rest = [f"{counted(count, 'step')} {text}" for text, count in others.items() if count]
    return sentence(lead + (f", {'and' if missed else 'but'} {listed(rest)}" if rest else "")).removesuffix(
        "."
    )


def about_open_picks(steps: Steps) -> list[str]:
    """What was done, and what is proved all the same, where no better point was found."""
    unproved = [step for step in steps if _was_searched(step)]
    if not (counts := [step.judgement.searched for step in unproved if step.judgement]):
        return []
    points, climbs = map(min, zip(*counts, strict=True))
    place = f"In {counted(len(counts), 'undecided step')}, a" if len(steps) > 1 else "A"
    least = "at least " * (len(set(counts)) > 1)
    proved = ["the model has a posterior"]
    if all(step.prediction_accuracy is Accuracy.ACCURATE for step in unproved):
        proved.append("the library's means and standard deviations are accurate at the points compared")
    return [
        f"{place} local search that scored {least}{points:,} points and climbed from {least}{climbs:,} "
        "starts found no point that is better by more than the tolerance. That is no proof. It is proved "
        f"that {listed(proved)}."
    ]


def _was_searched(step: StepAudit) -> bool:
    is_open = any(finding.code == OPEN_PICK for finding in step.findings)
    return is_open and step.judgement is not None and all(step.judgement.searched)


def sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."


def decision_clause(steps: Steps) -> str:
    """What the verdict of these steps says. Their questions may differ only in the number of points."""
    return words.claim(steps[0].verdict, _asked(steps))


def _asked(steps: Steps) -> list[words.Asked]:
    return [(step.question, step.tolerance or Fraction(0)) for step in steps if step.question is not None]


def _one_decision(step: StepAudit) -> Iterator[str]:
    if step.verdict in _WITHOUT_POSTERIOR:
        yield _WITHOUT_POSTERIOR[step.verdict]
    elif step.question is not None:
        yield decision_clause([step])
        if not step.question.real_pick:
            yield "no real pick was given, so none was judged"
    elif step.verdict is AuditVerdict.UNDECIDED:
        yield "the pick could not be logged" if step.is_missing else "the step could not be judged"
    else:
        yield _NOT_ASKED


def _decisions(steps: Steps) -> Iterator[str]:
    if missing := sum(step.is_missing for step in steps):
        yield f"{missing:,} of {len(steps):,} picks could not be logged"
    for real_pick in (True, False):
        judged = [step for step in steps if step.question and step.question.real_pick == real_pick]
        if judged:
            yield from _tally(judged, real_pick)
    others = Counter(step.verdict for step in steps if step.question is None and not step.is_missing)
    texts = {
        **_WITHOUT_POSTERIOR,
        AuditVerdict.UNDECIDED: "nothing could be judged",
        AuditVerdict.POSTERIOR_ONLY: _NOT_ASKED,
    }
    yield from (f"{text} {where(others[kind], steps)}" for kind, text in texts.items() if others[kind])


def _tally(steps: Steps, real_pick: bool) -> Iterator[str]:
    good, missed = sum(step.is_good for step in steps), len(misses(steps))
    left = len(steps) - good - missed
    counts = {"proved good": good, "proved to miss": missed, "undecided, with no miss found": left}
    told = [f"{count:,} {'is' if count == 1 else 'are'} {text}" for text, count in counts.items() if count]
    total = counted(len(steps), "pick" if real_pick else "step")
    yield f"all {total} are proved good" if 1 < good == len(steps) else f"of {total}, {listed(told)}"
    if not real_pick:
        yield f"no pick was given there, so {BEST_SCORED} was judged in its place"
    yield f"good means {words.goodness(_asked(steps))}"


def _troubles(steps: Steps) -> Iterator[str]:
    counts = Counter(finding.code for step in steps for finding in step.findings)
    yield from (
        f"{text} {where(counts[code], steps)}".strip() for code, text in _TROUBLES.items() if counts[code]
    )


def _accuracies(steps: Steps) -> Iterator[str]:
    measured = {
        "the predictions are": [step.prediction_accuracy for step in steps],
        "the log likelihood is": [step.likelihood_accuracy for step in steps],
    }
    for subject, found in measured.items():
        if (worst := max(found, key=list(Accuracy).index)) in _ACCURACIES:
            yield f"{subject} {_ACCURACIES[worst]} {where(found.count(worst), steps)}".strip()


def where(count: int, steps: Steps) -> str:
    if len(steps) == 1:
        return ""
    return "in every step" if count == len(steps) else f"in {count:,} of {len(steps):,} steps"


def misses(steps: Steps) -> list[int]:
    """The steps that missed, by how far they are proved to, from the worst down."""
    missed = [number for number, step in enumerate(steps) if step.verdict is AuditVerdict.MISS]
    # A ratio of scores and a difference of scores cannot be compared, so the ratios come first.
    return sorted(missed, key=lambda n: (steps[n].least_log_delta or 0, steps[n].least_delta), reverse=True)


def about_misses(steps: Steps) -> list[str]:
    """Sentences on how large the misses are, and whose they are."""
    if not (missed := misses(steps)):
        return []
    size = miss_text(steps[missed[0]])
    owners = Counter(steps[number].blame for number in missed)
    cause = f"The cause is {_OWNERS[next(iter(owners))]}."
    if len(missed) == 1:
        question = steps[missed[0]].question
        subject = "the pick" if question is None or question.real_pick else "that candidate"
        return [sentence(f"at step {missed[0]}, " * (len(steps) > 1) + f"{subject} {size}"), cause]
    middle = len(missed) // 2
    typical = f" The median miss {miss_text(steps[missed[middle]])}." * (len(missed) > 2)
    if len(owners) > 1:
        parts = [
            f"in {counted(count, 'step')} it is {_OWNERS[blame]}" for blame, count in owners.most_common()
        ]
        cause = f"The cause varies: {'; '.join(parts)}."
    return [f"The worst miss, at step {missed[0]}, {size}.{typical}", cause]


def miss_text(step: StepAudit) -> str:
    """How far a pick is proved short, as the rest of a sentence about it."""
    if step.least_log_delta == math.inf:
        return "scores exactly 0, though another point scores more"
    size, is_factor = _miss_size(step)
    return f"falls short of the best score by {'a factor of ' * is_factor}at least {size}"


def miss_figure(step: StepAudit) -> tuple[str, str]:
    """The size of a miss as a number, and the words that go under it."""
    size, is_factor = _miss_size(step)
    return (
        (f"× {size}", "the best point scores at least this many times as much")
        if is_factor
        else (size, "or more below the best score")
    )


def _miss_size(step: StepAudit) -> tuple[str, bool]:
    """A lower bound: a difference of scores, a percentage of the best score, or a factor."""
    if (logarithm := step.least_log_delta) is None:
        return at_least(step.least_delta or Fraction(0), 3), False
    if isinstance(logarithm, float):
        return "∞", True
    if logarithm > 1000:
        return f"exp({at_least(logarithm, 4)})", True
    with working_precision(64):
        if logarithm < _LOG_OF_A_FACTOR:
            return f"{at_least(100 * enclosure(-(-ball(logarithm)).expm1()).low, 2)}%", False
        return at_least(enclosure(ball(logarithm).exp()).low, 2), True


def advice(steps: Steps, order: Sequence[int]) -> list[str]:
    """The distinct remedies of the unhealthy steps, taken in `order`. A search astray comes first."""
    unhealthy = [steps[number].findings for number in order if not steps[number].healthy]
    astray = [each for code in ASTRAY for found in unhealthy for each in found if each.code == code]
    remedies: dict[str, str] = {}
    for finding in (*astray, *(found[0] for found in unhealthy if found)):
        remedies.setdefault(finding.code, finding.remedy)
    if len(remedies) > 1:
        remedies.pop(OPEN_PICK, None)  # it is about the proof, and would hide what is about the search
    return list(dict.fromkeys(filter(None, remedies.values())))
